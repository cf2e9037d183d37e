//! `store::copy`, between each kind of store.

use actors_grains::{
    MemoryStore, SqliteStore, Store,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write, copy,
        groups::{Change, Expected, Group, NewMessage, Row},
    },
};
use futures::poll;

use crate::{grain, groups::one_of_each, put, refused};

/// Has more than a page of everything, by number or by size.
async fn filled() -> MemoryStore {
    let store = MemoryStore::new();
    let groups = store.groups().unwrap();
    groups.commit(&Vec::from_iter((0..100).map(one_of_each))).await.unwrap();
    let mut long = Change::new(grain(200), Expected::NoRecord, 1);
    for (name, count, size) in [("many", 2500_u16, 1), ("large", 5, 600_000)] {
        let row =
            |key: u16| (key.to_be_bytes().to_vec(), Some(Row::new([1], 2, vec![key as u8; size])));
        long.tables.entry(name.into()).or_default().rows.extend((0..count).map(row));
    }
    let message = |number: u16| {
        let mut message = NewMessage::new(grain(200), (number % 3).into(), number.to_be_bytes());
        message.is_delayed = number.is_multiple_of(2);
        message
    };
    groups.commit(&[Group::new(vec![long], (0..2500).map(message).collect())]).await.unwrap();
    for number in 0..1500_u16 {
        let grain = GrainId::new(["a", "鍵"][usize::from(number % 2)], number.to_le_bytes());
        let size = if number < 4 { 700_000 } else { 1 };
        store
            .write(&[Write::new(grain.clone(), None, Some(Record::new(1, 2, vec![3; size])))])
            .await
            .unwrap();
        store
            .change_reminders(&[ReminderChange::put(ReminderRecord::new(grain, "\0", 4, 5))])
            .await
            .unwrap();
    }
    store.write(&[put(0, None, 7)]).await.unwrap();
    store
}

async fn there_and_back(store: &dyn Store) {
    let (source, back) = (filled().await, MemoryStore::new());
    let copied = copy(&source, store).await.unwrap();
    assert_eq!(
        (copied.records, copied.reminders, copied.messages, copied.receipts, copied.rows),
        (1501, 1500, 2700, 100, 2605)
    );
    assert_eq!(copy(store, &back).await.unwrap(), copied);
    let inbox = back.groups().unwrap().messages(&[grain(200)], &[], 5000).await.unwrap().concat();
    let in_order = (1..2500_u16).step_by(2).map(|number| number.to_be_bytes().to_vec());
    assert!(inbox.iter().map(|message| message.body.to_vec()).eq(in_order));
    assert_eq!(back.read(&grain(0)).await.unwrap(), source.read(&grain(0)).await.unwrap());
    refused(copy(&source, store).await, &["not empty", "\"account\""]);
}

async fn sqlite() -> (SqliteStore, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (SqliteStore::open(folder.path().join("store.db")).await.unwrap(), folder)
}

#[tokio::test]
async fn everything_goes_to_sqlite_and_back() {
    there_and_back(&sqlite().await.0).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn everything_goes_to_postgres_and_back() {
    there_and_back(&crate::postgres::Schema::new().await.store().await).await;
}

#[tokio::test]
async fn a_target_with_only_a_reminder_is_refused_and_left_alone() {
    let target = MemoryStore::new();
    target
        .change_reminders(&[ReminderChange::put(ReminderRecord::new(grain(1), "", 1, 1))])
        .await
        .unwrap();
    refused(copy(&filled().await, &target).await, &["not empty"]);
    assert!(target.groups().unwrap().inboxes(None, 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_source_that_changes_meanwhile_fails_the_check() {
    let (source, (target, _folder)) = (MemoryStore::new(), sqlite().await);
    source.write(&[put(1, None, 1)]).await.unwrap();
    let mut copying = std::pin::pin!(copy(&source, &target));
    for revision in 1.. {
        source.write(&[put(1, Some(revision), revision + 1)]).await.unwrap();
        if let std::task::Poll::Ready(outcome) = poll!(&mut copying) {
            refused(outcome, &["differs", "Records", "still running"]);
            break;
        }
        tokio::task::yield_now().await;
    }
}
