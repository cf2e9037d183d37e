//! Groups in the PostgreSQL store: their tables, their transactions and their locks.

use std::sync::Arc;

use actors_grains::{
    PostgresStore, Store,
    store::{
        Write,
        groups::{Change, Expected, Group, GroupStore, NewMessage, RecordChange},
    },
};
use futures::future::{join_all, try_join_all};

use crate::{grain, groups::one_of_each, postgres::Schema, put, record, refused};

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn silos_may_race_to_add_the_tables_to_the_first_layout() {
    let schema = Schema::new().await;
    schema.run(include_str!("../../postgres.sql")).await;
    let stores = try_join_all((0..12).map(|_| PostgresStore::connect(&schema.url))).await.unwrap();
    for (store, key) in stores.iter().zip(0..) {
        assert_eq!(store.groups().unwrap().commit(&[one_of_each(key)]).await.unwrap(), [true]);
    }
    assert_eq!(schema.admin.query("TABLE actors_groups_layout", &[]).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn foreign_or_newer_tables_are_refused_and_left_alone() {
    let schema = Schema::new().await;
    schema.run("CREATE TABLE actors_rows (x int)").await;
    refused(PostgresStore::connect(&schema.url).await, &["actors_rows", "already exists"]);
    schema.run("DROP TABLE actors_rows").await;
    schema.store().await;
    schema.run("UPDATE actors_groups_layout SET version = 2; DROP TABLE actors_rows").await;
    refused(PostgresStore::connect(&schema.url).await, &["groups layout 2 is newer"]);
    let sql = "SELECT version, to_regclass('actors_rows') IS NULL FROM actors_groups_layout";
    let left = schema.admin.query_one(sql, &[]).await.unwrap();
    assert_eq!((left.get(0), left.get(1)), (2, true));
}

/// Otherwise a new activation could create the record, and then miss the rows and receipts of the old one.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_write_waits_for_a_group_that_found_no_record() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    schema.run("BEGIN; LOCK actors_messages").await;
    let waiting = async |count| while schema.sessions("wait_event_type = 'Lock'").await < count {};
    let write = async {
        waiting(1).await;
        let writes = [put(1, None, 2)];
        let mut write = store.write(&writes);
        tokio::select! {
            _ = &mut write => panic!("the write went ahead of the group"),
            () = waiting(2) => schema.run("COMMIT").await,
        }
        write.await
    };
    let groups = [one_of_each(1)];
    let (made, written) = tokio::join!(store.commit(&groups), write);
    assert_eq!([made.unwrap(), written.unwrap()], [[true]; 2]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_commit_that_fails_at_its_last_statement_leaves_nothing() {
    let schema = Schema::new().await;
    let store = schema.store().await;
    schema.run("ALTER TABLE actors_delayed ADD CONSTRAINT never CHECK (false)").await;
    refused(store.commit(&[one_of_each(1)]).await, &["never"]);
    let sql = "SELECT FROM actors_records UNION ALL SELECT FROM actors_fences UNION ALL
        SELECT FROM actors_receipts UNION ALL SELECT FROM actors_rows UNION ALL SELECT FROM actors_messages";
    assert_eq!(schema.admin.execute(sql, &[]).await.unwrap(), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_large_batch_is_split_between_groups_and_a_huge_group_is_refused() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&format!("{}&sslmode=disable", schema.url)).await.unwrap();
    let body: Arc<[u8]> = vec![7; 16 << 20].into();
    let large = |key, expected, count| {
        let sends = vec![NewMessage::new(grain(key), 1, body.clone()); count];
        Group::new(vec![Change::new(grain(key), expected, 1)], sends)
    };
    let (stale, none) = (Expected::Record(9), Expected::NoRecord);
    let batch = [large(0, none, 1), large(1, stale, 5), large(2, none, 1)];
    assert_eq!(store.commit(&batch).await.unwrap(), [true, false, true]);
    refused(store.commit(&[large(3, none, 32)]).await, &["512 MiB"]);
    assert_eq!(store.inboxes(None, 9).await.unwrap(), [(grain(0), 1), (grain(2), 1)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn overlapping_calls_of_every_kind_never_deadlock() {
    let schema = Schema::new().await;
    let store = &schema.store().await;
    join_all((0..8).map(|seed| async move {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..25 {
            let mut keys = Vec::from_iter(0..24);
            random.shuffle(&mut keys);
            let grains = Vec::from_iter(keys[..12].iter().copied().map(grain));
            let mut groups = vec![Group::default(); 8];
            for (&key, inbox) in keys.iter().zip(store.messages(&grains, &[], 2).await.unwrap()) {
                let Group { mut changes, sends, .. } = one_of_each(key);
                let change = &mut changes[0];
                change.expected = [Expected::Record(1), Expected::Fence(1), Expected::NoRecord]
                    [random.usize(..3)];
                let records =
                    [RecordChange::Keep, RecordChange::Delete, RecordChange::Put(1, [].into())];
                change.record = random.choice(records).unwrap();
                change.consumed.extend(inbox.iter().map(|message| message.id));
                (change.clears_tables, change.fence_expires) = (random.bool(), random.i64(0..20));
                let group = &mut groups[random.usize(..8)];
                group.changes.extend(changes);
                group.sends.extend(sends);
            }
            store.commit(&groups).await.unwrap();
            let writes = grains.iter().map(|grain| {
                Write::new(
                    grain.clone(),
                    random.bool().then_some(1),
                    record(1).filter(|_| random.bool()),
                )
            });
            store.write(&Vec::from_iter(writes)).await.unwrap();
            store.claim(&grains, 1).await.unwrap();
            store.move_due(5, 9).await.unwrap();
            store.purge(10, 9).await.unwrap();
        }
    }))
    .await;
}
