//! The stores, each against the conformance suite and its own faults.

mod conformance;
#[cfg(feature = "sqlite")]
mod limits;
#[cfg(all(feature = "postgres", unix))]
mod pgbouncer;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_connecting;
#[cfg(feature = "postgres")]
mod postgres_failover;
#[cfg(feature = "postgres")]
mod postgres_groups;
#[cfg(feature = "postgres")]
mod postgres_limits;
#[cfg(feature = "postgres")]
mod postgres_logins;
#[cfg(all(feature = "postgres", unix))]
mod postgres_pooler;
#[cfg(feature = "postgres")]
mod postgres_schemas;
#[cfg(all(feature = "postgres", unix))]
mod postgres_strings;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod samples;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "sqlite")]
mod sqlite_backups;
#[cfg(feature = "sqlite")]
mod threads;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
use actors_grains::store::groups::{Change, Expected, Group, NewMessage, Receipt, Row};
use actors_grains::store::{GrainId, Record, Write};

fn grain(key: u8) -> GrainId {
    GrainId::new("account", [key])
}

fn record(revision: i64) -> Option<Record> {
    Some(Record::new(revision, 1, revision.to_be_bytes()))
}

fn put(key: u8, expected: Option<i64>, revision: i64) -> Write {
    Write::new(grain(key), expected, record(revision))
}

/// Leaves the grain a fence of revision 1, a receipt, a row, a message and a delayed message.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
fn one_of_each(key: u8) -> Group {
    let mut change = Change::new(grain(key), Expected::NoRecord, 1);
    change.receipts.insert(vec![1], Receipt::new(9, *b"answer"));
    let table = change.tables.entry("lines".into()).or_default();
    table.rows.insert(vec![1], Some(Row::new([1], 1, *b"line")));
    let mut sends = vec![NewMessage::new(grain(key), 5, *b"body"); 2];
    sends[1].is_delayed = true;
    Group::new(vec![change], sends)
}

/// The error's text, which must hold each of `parts`.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
#[track_caller]
fn refused<T>(outcome: Result<T, actors_grains::StoreError>, parts: &[&str]) -> String {
    let Err(error) = outcome else { panic!("it succeeded, but should fail with {parts:?}") };
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} is not in: {text}");
    text
}
