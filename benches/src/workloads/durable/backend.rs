//! The two databases, and connections to them that go past our stores.

use std::{
    fs,
    path::{Path, PathBuf},
};

use actors_grains::{PostgresStore, SqliteStore, Store};
use rusqlite::Connection;
use tokio_postgres::{Client, NoTls};

pub(super) trait Backend: Clone + Send + Sync + 'static {
    const NAME: &str;
    /// Whether several silos can use it.
    const IS_SHARED: bool;

    type Store: Store;

    fn open(&self, kind: &str) -> impl Future<Output = Self::Store> + Send;

    /// An empty database, so that a contender's rows lengthen no other's indexes.
    fn create(&self, name: &str) -> impl Future<Output = Self> + Send;
}

/// A folder, with a file for each kind of record, because a store locks its file.
#[derive(Clone)]
pub(super) struct Sqlite(pub(super) PathBuf);

impl Backend for Sqlite {
    const NAME: &str = "sqlite";
    const IS_SHARED: bool = false;

    type Store = SqliteStore;

    async fn open(&self, kind: &str) -> SqliteStore {
        SqliteStore::open(self.0.join(kind)).await.expect("the file opens")
    }

    async fn create(&self, name: &str) -> Self {
        let folder = self.0.join(name);
        fs::create_dir(&folder).expect("the folder is new");
        Self(folder)
    }
}

/// With the store's journal mode and sync level.
pub(super) fn connect_to_sqlite(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(file)?;
    let mode: String = connection.query_row("PRAGMA journal_mode = WAL", [], |it| it.get(0))?;
    assert_eq!(mode, "wal");
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

/// A URL that ends with the name of a database.
#[derive(Clone)]
pub(super) struct Postgres(pub(super) String);

impl Postgres {
    pub(super) async fn connect(&self) -> Client {
        let connected = tokio_postgres::connect(&self.0, NoTls).await;
        let (client, connection) = connected.expect("the server answers");
        tokio::spawn(connection);
        client
    }
}

impl Backend for Postgres {
    const NAME: &str = "postgres";
    const IS_SHARED: bool = true;

    type Store = PostgresStore;

    async fn open(&self, _: &str) -> PostgresStore {
        PostgresStore::connect(&self.0).await.expect("the server answers")
    }

    async fn create(&self, name: &str) -> Self {
        let (client, name) = (self.connect().await, format!("bench_{}", name.replace('-', "_")));
        for command in ["DROP DATABASE IF EXISTS", "CREATE DATABASE"] {
            let command = format!("{command} {name}");
            client.batch_execute(&command).await.expect("the role may create databases");
        }
        let (server, _) = self.0.rsplit_once('/').expect("the URL names a database");
        Self(format!("{server}/{name}"))
    }
}
