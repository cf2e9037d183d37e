//! The choices that a connection string cannot hold.

use std::error::Error;

use super::{
    PostgresStore,
    connect::{Database, Layout, Settings},
    sql,
};
use crate::StoreError;

const CONNECTIONS: usize = 8;
const LAYOUT: Layout = Layout {
    name: "layout",
    version: 1,
    table: "actors_layout",
    lock: *b"a.grains",
    sql: include_str!("../../../postgres.sql"),
};

const GROUPS_LAYOUT: Layout = Layout {
    name: "groups layout",
    version: 1,
    table: "actors_groups_layout",
    lock: *b"a.grains",
    sql: include_str!("../../../postgres-groups.sql"),
};
const GROUPS_TABLES: &[&str] = &[
    "actors_fences",
    "actors_messages",
    "actors_delayed",
    "actors_receipts",
    "actors_tables",
    "actors_cleared",
    "actors_rows",
];

/// How a store reaches PostgreSQL. Made by [`PostgresStore::builder`].
///
/// ```no_run
/// # async fn example() -> Result<(), actors_grains::StoreError> {
/// let store = actors_grains::PostgresStore::builder("postgres://bank@db.example.com/bank")
///     .max_connections(4)
///     .password(|| async { std::fs::read_to_string("/run/secrets/password") })
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresStoreBuilder(Settings);

impl PostgresStoreBuilder {
    pub(super) fn new(connection: &str) -> Self {
        Self(Settings::new(connection, CONNECTIONS))
    }

    /// The most connections that are open at once, from 1 to 1024: 8 unless set.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.0.max_connections = count;
        self
    }

    /// Asks `callback` for the password of each new connection, in place of the string's.
    ///
    /// Connections that are opened together share one call. While the callback is slow or fails,
    /// its last password is tried. It runs on a thread and a Tokio runtime apart from the program's,
    /// so it may block, and it has 30 s. Its error is logged, and so must hold no secret.
    pub fn password<F, E>(mut self, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        self.0.set_password(callback);
        self
    }

    /// Connects, and creates the tables if they are missing.
    ///
    /// # Errors
    ///
    /// As [`PostgresStore::connect`], and if the pool's size is out of range or the callback fails.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime with I/O and time enabled.
    ///
    /// # Cancel safety
    ///
    /// Either all of the tables are created or none is.
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        let database = Database::connect(self.0, &LAYOUT, sql::SETUP).await;
        let database = database.map_err(StoreError::new)?;
        // A role that was given only the first layout's tables must still be able to connect.
        let may_use = database.add(&GROUPS_LAYOUT, GROUPS_TABLES).await.map_err(StoreError::new)?;
        Ok(PostgresStore {
            database,
            has_groups: may_use == Some(true),
            has_forbidden_groups: may_use == Some(false),
        })
    }
}
