//! How the `sql-transaction` contenders reach their databases.

use std::{
    sync::{Mutex, mpsc},
    thread,
};

use rusqlite::Connection;
use tokio::sync::{Semaphore, oneshot};
use tokio_postgres::{Client, Statement, types::ToSql};

use super::backend::Postgres;

pub(super) const BASELINE: &str = "sql-transaction";
const CONNECTIONS: usize = 64;

/// Connections without TLS, each with one prepared statement.
pub(super) struct Pool {
    idle: Mutex<Vec<(Client, Statement)>>,
    /// One for each idle connection.
    permits: Semaphore,
}

impl Pool {
    pub(super) async fn open(database: &Postgres, setup: &str, statement: &str) -> Self {
        database.connect().await.batch_execute(setup).await.expect("the tables are created");
        let mut idle = Vec::new();
        for _ in 0..CONNECTIONS {
            let client = database.connect().await;
            let statement = client.prepare(statement).await;
            idle.push((client, statement.expect("the statement is valid")));
        }
        Self { idle: Mutex::new(idle), permits: Semaphore::new(CONNECTIONS) }
    }

    pub(super) async fn execute(
        &self,
        values: &[&(dyn ToSql + Sync)],
    ) -> Result<(), tokio_postgres::Error> {
        let idle = || self.idle.lock().expect("no holder panics");
        let _permit = self.permits.acquire().await.expect("the semaphore stays open");
        let (client, statement) = idle().pop().expect("a permit stands for a connection");
        let outcome = client.execute(&statement, values).await;
        idle().push((client, statement));
        outcome.map(drop)
    }
}

/// A connection that has a thread of its own, which does one job after another.
pub(super) struct OneConnection<J, T>(mpsc::Sender<(J, oneshot::Sender<T>)>);

impl<J: Send + 'static, T: Send + 'static> OneConnection<J, T> {
    pub(super) fn start(mut connection: Connection, work: fn(&mut Connection, J) -> T) -> Self {
        let (sender, jobs) = mpsc::channel::<(J, oneshot::Sender<T>)>();
        thread::spawn(move || {
            for (job, reply) in jobs {
                assert!(reply.send(work(&mut connection, job)).is_ok(), "the caller waits");
            }
        });
        Self(sender)
    }

    pub(super) async fn run(&self, job: J) -> T {
        let (reply, outcome) = oneshot::channel();
        assert!(self.0.send((job, reply)).is_ok(), "the thread is running");
        outcome.await.expect("the thread replies")
    }
}
