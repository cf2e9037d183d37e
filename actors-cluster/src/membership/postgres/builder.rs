//! The choices that a connection string cannot hold.

use std::error::Error;

use actors_grains::__private::{PostgresDatabase, PostgresLayout, PostgresSettings};

use super::PostgresMembership;
use crate::{MembershipError, membership::on_control_thread::on_control_thread};

const CONNECTIONS: usize = 2;
const LAYOUT: PostgresLayout = PostgresLayout {
    name: "membership layout",
    version: 1,
    table: "actors_cluster_layout",
    lock: *b"a.member",
    sql: include_str!("../../../postgres.sql"),
};

/// A silo that is cut off between a statement and the `COMMIT` sent with it holds the cluster's row,
/// and must lose it well before the others' permits run out.
const SETUP: &str = "SET LOCAL idle_in_transaction_session_timeout = '2s'";

/// The settings for connecting to PostgreSQL. Made by [`PostgresMembership::builder`].
///
/// ```no_run
/// # async fn example() -> Result<(), actors_cluster::MembershipError> {
/// let url = "postgres://bank@db.example.com/bank";
/// let membership = actors_cluster::PostgresMembership::builder(url)
///     .password(|| async { std::fs::read_to_string("/run/secrets/password") })
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresMembershipBuilder(PostgresSettings);

impl PostgresMembershipBuilder {
    pub(super) fn new(connection: &str) -> Self {
        Self(PostgresSettings::new(connection, CONNECTIONS))
    }

    /// Sets the size of the connection pool, from 1 to 1024. The default is 2.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.0.max_connections = count;
        self
    }

    /// Asks `callback` for the password of each new connection, as
    /// [the store's builder](actors_grains::PostgresStoreBuilder::password) does.
    ///
    /// It does not run on the thread that sends heartbeats, so it may block.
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
    /// As [`PostgresMembership::connect`], and if the pool's size is out of range or the callback
    /// fails.
    ///
    /// # Cancel safety
    ///
    /// Either all of the tables are created or none is.
    pub async fn connect(self) -> Result<PostgresMembership, MembershipError> {
        let database = on_control_thread(PostgresDatabase::connect(self.0, &LAYOUT, SETUP)).await?;
        Ok(PostgresMembership { database: database.into() })
    }
}
