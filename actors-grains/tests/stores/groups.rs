//! What the tests of groups in SQLite and in PostgreSQL share.

use actors_grains::store::groups::{Change, Expected, Group, GroupStore, NewMessage, Receipt, Row};

use crate::grain;

/// Leaves the grain a fence of revision 1, a receipt, a row, a message and a delayed message.
pub(crate) fn one_of_each(key: u8) -> Group {
    let mut change = Change::new(grain(key), Expected::NoRecord, 1);
    change.receipts.insert(vec![1], Receipt::new(9, *b"answer"));
    let table = change.tables.entry("lines".into()).or_default();
    table.rows.insert(vec![1], Some(Row::new([1], 1, *b"line")));
    let mut sends = vec![NewMessage::new(grain(key), 5, *b"body"); 2];
    sends[1].is_delayed = true;
    Group::new(vec![change], sends)
}

/// Clears tables of 1 to 6 rows, beside one row that stays. A store's own tables show what is left.
pub(crate) async fn purge_in_steps(store: &dyn GroupStore, rows_left: impl AsyncFn() -> i64) {
    let mut filled = Change::new(grain(1), Expected::NoRecord, 1);
    let mut cleared = filled.clone();
    cleared.clears_tables = true;
    for length in 1..=6 {
        let rows = (0..length).map(|key| (vec![key], Some(Row::new([key], 1, []))));
        filled.tables.entry(length.to_string()).or_default().rows.extend(rows);
    }
    store.commit(&[Group::new(vec![filled], Vec::new()), one_of_each(2)]).await.unwrap();
    store.commit(&[Group::new(vec![cleared], Vec::new())]).await.unwrap();
    let mut left = rows_left().await;
    assert_eq!(left, 22, "clearing must leave the rows to the purge");
    for _ in 0..14 {
        let next = store.purge(0, 3).await.unwrap();
        let before = std::mem::replace(&mut left, rows_left().await);
        assert!(before - left <= 3 && (left == 1 || next == Some(0)), "{before}, {left}, {next:?}");
    }
    assert_eq!((left, store.purge(0, 3).await.unwrap()), (1, Some(9)));
}
