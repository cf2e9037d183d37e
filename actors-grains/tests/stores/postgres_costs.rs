//! No statement for groups costs more as a table grows.

use actors_grains::{
    PostgresStore, Store,
    store::groups::{Expected, GroupStore, RecordChange, RowRange},
};

use crate::{
    grain,
    groups::{one_of_each, purge_in_steps},
    postgres::Schema,
};

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn cleared_rows_are_all_purged_in_small_steps() {
    let (schema, sql) = (Schema::new().await, "SELECT count(*) FROM actors_rows");
    let rows_left = async || schema.admin.query_one(sql, &[]).await.unwrap().get(0);
    purge_in_steps(&schema.store().await, rows_left).await;
}

/// Twenty thousand rows in each table, nearly all of them in the way of the grains 1 and 2.
const FILL: &str = r"
CREATE TEMPORARY VIEW numbers AS SELECT n, int4send(n) AS bytes FROM generate_series(1, 20000) n;
INSERT INTO actors_records SELECT 'account', bytes, 1, 1, '' FROM numbers;
INSERT INTO actors_records VALUES ('account', '\x03', 1, 1, ''), ('account', '\x04', 1, 1, '');
INSERT INTO actors_fences SELECT 'account', bytes, 1, 1 FROM numbers;
INSERT INTO actors_messages (kind, key, time, body) SELECT 'account', '\x01', 1, '' FROM numbers;
INSERT INTO actors_delayed (kind, key, time, body) SELECT 'account', '\x01', 1, '' FROM numbers;
INSERT INTO actors_receipts SELECT 'account', '\x01', bytes, 1, '' FROM numbers;
INSERT INTO actors_tables VALUES ('account', '\x01', 'lines', -1);
INSERT INTO actors_tables (kind, key, name) SELECT 'account', bytes, 'lines' FROM numbers;
INSERT INTO actors_cleared (generation) SELECT 100000 + n FROM numbers;
INSERT INTO actors_rows SELECT -1, bytes, '', 1, '' FROM numbers";

/// Sends every statement, each for a few rows.
async fn use_everything(store: &PostgresStore) {
    let mut groups = [1, 2, 3, 4].map(one_of_each);
    assert_eq!(store.commit(&groups[..2]).await.unwrap(), [true; 2]);
    let inboxes = store.messages(&[grain(1), grain(2)], &[1], 9).await.unwrap();
    assert_eq!(store.inboxes(None, 9).await.unwrap().len(), 2);
    assert!(store.discard(&grain(2), inboxes[1][0].id).await.unwrap());
    store.receipt_keys(&[grain(1), grain(2)], 2).await.unwrap();
    store.receipts(&[(grain(1), vec![1]), (grain(2), vec![1])]).await.unwrap();
    let mut ranges = vec![RowRange::new(grain(1), "lines", vec![]..vec![9], 9); 2];
    ranges[1].is_reversed = true;
    store.rows(&ranges).await.unwrap();
    store.records("account", None, 9).await.unwrap();

    let [one, two, three, four] = groups.each_mut().map(|group| &mut group.changes[0]);
    (one.expected, one.clears_tables) = (Expected::Fence(1), true);
    one.consumed.push(inboxes[0][0].id);
    (two.expected, two.record) = (Expected::Fence(1), RecordChange::Put(1, [].into()));
    two.tables.get_mut("lines").unwrap().rows.insert(vec![1], None);
    (three.expected, four.expected) = (Expected::Record(1), Expected::Record(1));
    four.record = RecordChange::Delete;
    assert_eq!(store.commit(&groups).await.unwrap(), [true; 4]);
    store.move_due(5, 9).await.unwrap();
    store.purge(5, 9).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn no_statement_reads_much_of_a_table_whatever_its_statistics() {
    // The last is what a queue has after a vacuum that found it empty but could not shorten it.
    let empty = "UPDATE pg_class SET reltuples = 0, relpages = 999
                 WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'i')";
    let analyze = "ANALYZE actors_records, actors_fences, actors_messages, actors_delayed,
                   actors_receipts, actors_tables, actors_cleared, actors_rows";
    for statistics in ["", analyze, empty] {
        let schema = Schema::new().await;
        let store = PostgresStore::builder(&schema.url).max_connections(1).connect().await.unwrap();
        schema.run(&format!("{FILL}; {statistics}")).await;
        use_everything(&store).await;

        // A session reports its counts when it ends. The purge came last.
        store.close().await.unwrap();
        let sql = "SELECT relname::text, seq_tup_read + (
                SELECT sum(idx_tup_read)::int8 FROM pg_stat_user_indexes WHERE relid = t.relid
            ) FROM pg_stat_user_tables t
            WHERE schemaname = $1 AND idx_scan > 0 AND EXISTS (
                SELECT FROM pg_stat_user_tables WHERE relid = 'actors_rows'::regclass AND n_tup_del = 10
            )";
        let counts = loop {
            let counts = schema.admin.query(sql, &[&schema.name]).await.unwrap();
            if counts.len() >= 8 {
                break counts;
            }
        };
        for count in counts {
            let (table, rows_read): (&str, i64) = (count.get(0), count.get(1));
            assert!(rows_read < 200, "{rows_read} of {table}, after {statistics:?}");
        }
    }
}
