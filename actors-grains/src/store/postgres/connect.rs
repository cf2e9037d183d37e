//! From a connection string to statements on a database's tables. It knows nothing of grains.

mod error;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod layout;
mod options;
mod password;
mod pool;
mod primary;
mod settings;
mod slots;
mod tls;
mod transaction;
mod value;

use std::fmt;

use actors_core::__private::host::BoxError;
use futures::future::{join, join_all};
use tokio_postgres::{Row, types::ToSql};

pub use self::{layout::Layout, settings::Settings, value::Value};
use self::{options::Options, pool::Pool, primary::Primary, tls::Connector};

/// One layout's tables, and the connections to their server.
pub struct Database {
    pool: Pool,
    /// Quoted.
    schema: String,
}

impl Database {
    /// Connects, and creates the tables if they are missing. Each transaction begins with `setup`,
    /// which may set only what is local to it.
    pub async fn connect(
        settings: Settings,
        layout: &Layout,
        setup: &str,
    ) -> Result<Self, BoxError> {
        let size = settings.size()?;
        let Options { servers, config, tls, locals } = Options::parse(&settings.connection)
            .map_err(|cause| format!("invalid PostgreSQL connection string: {cause}"))?;
        let primary = Primary {
            servers,
            config,
            tls: Connector::new(tls).await?,
            password: settings.password.map(password::Password::new),
            begin: transaction::Begin::new(&locals, setup),
        };
        let pool = Pool::new(primary, size)?;
        let schema = pool.run(async |client| layout.prepare(client).await).await?;
        Ok(Self { pool, schema })
    }

    /// The hosts, ports and database, and never the password.
    pub fn server(&self) -> &str {
        self.pool.server()
    }

    /// Runs one statement as a transaction of its own, and gives its rows once that has committed.
    ///
    /// `sql` writes `{schema}.` before each table, so that no later change of the search path, or
    /// of what is on it, can lead to another's tables.
    pub async fn query<T>(
        &self,
        sql: &str,
        values: &[&dyn Value],
        read: fn(&Row) -> Result<T, BoxError>,
    ) -> Result<Vec<T>, BoxError> {
        self.transaction(&[(sql, values)], read).await
    }

    /// As [`Self::query`], for several statements in one transaction. It gives the rows of them all.
    ///
    /// Their values must be small enough for the driver to send, or the others would be committed alone.
    pub(crate) async fn transaction<T>(
        &self,
        statements: &[(&str, &[&dyn Value])],
        read: fn(&Row) -> Result<T, BoxError>,
    ) -> Result<Vec<T>, BoxError> {
        let statements = Vec::from_iter(statements.iter().map(|&(sql, values)| {
            let typed =
                values.iter().map(|&value| (value as &(dyn ToSql + Sync), value.sql_type()));
            (sql.replace("{schema}", &self.schema), Vec::from_iter(typed))
        }));
        let transaction = self.pool.run(async |client| {
            // Sent together and in this order, so that no lock is held for a round trip. The statements
            // have no names, since a pooler may give the next transaction another session.
            let queries = Vec::from_iter(
                statements.iter().map(|(sql, values)| client.query_typed(sql, values)),
            );
            let (rows, committed) = join(join_all(queries), client.batch_execute("COMMIT")).await;
            let rows = rows.into_iter().collect::<Result<Vec<_>, _>>()?;
            committed?;
            rows.iter().flatten().map(read).collect()
        });
        transaction.await
    }

    /// Adds a second layout in the same schema. Says whether the role may use its `tables`, if they exist.
    pub(crate) async fn add(
        &self,
        layout: &Layout,
        tables: &[&str],
    ) -> Result<Option<bool>, BoxError> {
        self.pool
            .run(async |client| layout.prepare_beside(client, &self.schema, tables).await)
            .await
    }

    pub(crate) fn close(&self) {
        self.pool.close();
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("server", &self.server()).finish_non_exhaustive()
    }
}
