//! The stores, each against the conformance suite and its own faults.

mod conformance;
#[cfg(feature = "sqlite")]
mod copies;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod groups;
#[cfg(feature = "sqlite")]
mod limits;
#[cfg(all(feature = "postgres", unix))]
mod pgbouncer;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_connecting;
#[cfg(feature = "postgres")]
mod postgres_costs;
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

/// The error's text, which must hold each of `parts`.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
#[track_caller]
fn refused<T>(outcome: Result<T, actors_grains::StoreError>, parts: &[&str]) -> String {
    let Err(error) = outcome else { panic!("it succeeded, but should fail with {parts:?}") };
    let text = error.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} is not in: {text}");
    text
}
