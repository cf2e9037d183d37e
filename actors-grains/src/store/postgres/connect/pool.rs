//! Lends connections, each inside a new transaction, and waits for one if the server is full.

use std::time::Duration;

use actors_core::__private::host::BoxError;
use deadpool::{
    Runtime,
    managed::{self, Object, PoolError, QueueMode, WeakPool},
};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep, timeout},
};
use tokio_postgres::Client;
use tokio_util::task::AbortOnDropHandle;

use super::{error::causes, primary::Primary, slots::Slots};
use crate::telemetry::log_silo;

/// A connection whose test before use takes longer is replaced.
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause before a pool with no connection asks a full server again.
const RETRY: Duration = Duration::from_millis(250);
/// A connection that is idle this long, or up to a quarter more, is closed unless it is the last.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const CLOSED: &str = "it has been closed by this program";

pub(super) struct Pool {
    connections: managed::Pool<Primary>,
    slots: Slots,
    server: String,
    _closes_idle: AbortOnDropHandle<()>,
}

impl Pool {
    pub(super) fn new(primary: Primary, size: usize) -> Result<Self, BoxError> {
        let server = primary.to_string();
        let connections = managed::Pool::builder(primary)
            .max_size(size)
            // So that spare connections become idle.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .recycle_timeout(Some(CHECK_TIMEOUT))
            .build()?;
        let _closes_idle = AbortOnDropHandle::new(tokio::spawn(close_idle(connections.weak())));
        Ok(Self { connections, slots: Slots::new(size), server, _closes_idle })
    }

    pub(super) fn server(&self) -> &str {
        &self.server
    }

    /// `call` must end the transaction if it succeeds. The error's text names the server and every
    /// cause.
    pub(super) async fn run<T>(
        &self,
        call: impl AsyncFnOnce(&Client) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let mut refusal = None;
        let attempt = async {
            let mut checkout = self.check_out(&mut refusal).await?;
            let connection = checkout.connection.as_mut().expect("it was just lent");
            let value = call(&connection.client).await?;
            connection.last_used = Instant::now();
            if self.connections.status().size <= self.slots.limit() {
                drop(checkout.connection.take());
            }
            Ok::<_, BoxError>(value)
        };
        let cause = match (timeout(CALL_TIMEOUT, attempt).await, refusal) {
            (Ok(Ok(value)), _) => return Ok(value),
            (Ok(Err(error)), _) => causes(&*error),
            (Err(_), Some(refusal)) => format!("no connection in {CALL_TIMEOUT:?}: {refusal}"),
            (Err(_), None) => format!("no answer in {CALL_TIMEOUT:?}"),
        };
        Err(format!("PostgreSQL at {}: {cause}", self.server).into())
    }

    /// While it waits for room, `refusal` holds what the server said.
    async fn check_out(&self, refusal: &mut Option<String>) -> Result<Checkout, BoxError> {
        loop {
            let _slot = self.slots.take().await.map_err(|_| CLOSED)?;
            let reason = match self.connections.get().await {
                Ok(connection) => {
                    *refusal = None;
                    return Ok(Checkout { connection: Some(connection), _slot });
                }
                Err(PoolError::Backend(failure)) if failure.is_full => failure.text,
                Err(PoolError::Backend(failure)) => return Err(failure.text.into()),
                Err(PoolError::Closed) => return Err(CLOSED.into()),
                Err(other) => return Err(format!("{other:?}").into()),
            };
            let (server, open) = (self.server(), self.connections.status().size);
            log_silo!(
                warn,
                server,
                open,
                reason,
                "PostgreSQL is full, so calls wait for a connection"
            );
            *refusal = Some(reason);
            self.slots.shrink(open);
            if open == 0 {
                sleep(RETRY).await;
            }
        }
    }

    pub(super) fn close(&self) {
        self.slots.close();
        self.connections.close();
    }
}

/// Closes a connection that was not given back, since it may still be in its transaction.
struct Checkout {
    connection: Option<Object<Primary>>,
    _slot: OwnedSemaphorePermit,
}

impl Drop for Checkout {
    fn drop(&mut self) {
        drop(self.connection.take().map(Object::take));
    }
}

/// Frees the server's room for other clients. One connection is kept, lest they take all of it.
async fn close_idle(connections: WeakPool<Primary>) {
    loop {
        sleep(IDLE_TIMEOUT / 4).await;
        let Some(connections) = connections.upgrade() else { return };
        let mut open = connections.status().size;
        connections.retain(|connection, _| {
            let is_spare = open > 1 && connection.last_used.elapsed() >= IDLE_TIMEOUT;
            open -= usize::from(is_spare);
            !is_spare
        });
    }
}
