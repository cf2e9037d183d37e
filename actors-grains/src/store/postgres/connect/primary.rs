//! Finds the server that takes writes, and keeps only connections to it.
//!
//! The driver would try hosts and their addresses one by one, with no limit on a handshake. A dead
//! primary would then use up each caller's patience before its successor was asked.

use std::{future::poll_fn, net::IpAddr, time::Duration};

use actors_core::__private::{BoxError, log_limited};
use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_postgres::{AsyncMessage, Client, Config, Connection, SimpleQueryMessage, config::Host};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{causes, options::Server};
use crate::{stagger::first_to_succeed, threads::lookup_host};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Primary {
    pub(super) servers: Vec<Server>,
    /// Names no host.
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) setup: String,
}

impl Manager for Primary {
    type Type = ClientWrapper;
    type Error = BoxError;

    async fn create(&self) -> Result<ClientWrapper, BoxError> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let attempt = async |server| {
            let outcome = timeout(limit, self.reach(server)).await;
            let outcome = outcome.unwrap_or_else(|_| Err("timed out while connecting".into()));
            outcome.map_err(|cause| match self.servers.len() {
                1 => cause,
                _ => format!("{server}: {cause}"),
            })
        };
        let outcome = first_to_succeed(self.servers.iter().map(attempt).collect()).await;
        outcome.map_err(|failures| failures.join("; ").into())
    }

    /// A round trip before each use: a write that meets a dead connection cannot be sent again.
    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<BoxError> {
        check_writable(client).await.map_err(RecycleError::Backend)
    }
}

impl Primary {
    async fn reach(&self, server: &Server) -> Result<ClientWrapper, String> {
        let addresses: Vec<_> = match (&server.host, server.address) {
            (Host::Tcp(name), None) => {
                let found = lookup_host(name).await;
                found.map_err(|error| error.to_string())?.into_iter().map(Some).collect()
            }
            (_, address) => vec![address],
        };
        let attempt = async |address| self.open(server, address).await.map_err(|it| causes(&*it));
        first_to_succeed(addresses.into_iter().map(attempt).collect()).await.map_err(|mut all| {
            all.dedup();
            all.join("; ")
        })
    }

    async fn open(
        &self,
        server: &Server,
        address: Option<IpAddr>,
    ) -> Result<ClientWrapper, BoxError> {
        let mut config = self.config.clone();
        match &server.host {
            Host::Tcp(name) => config.host(name),
            #[cfg(unix)]
            Host::Unix(folder) => config.host_path(folder),
        };
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let (client, connection) = config.port(server.port).connect(self.tls.clone()).await?;
        let client = ClientWrapper::new(client, tokio::spawn(drive(connection)));
        check_writable(&client).await?;
        client.batch_execute(&self.setup).await?;
        Ok(client)
    }
}

/// A standby would give stale reads and refuse writes for as long as its connection lasted.
async fn check_writable(client: &Client) -> Result<(), BoxError> {
    let answer = client.simple_query("SHOW transaction_read_only").await?;
    let says_off = |part| matches!(part, SimpleQueryMessage::Row(row) if row.get(0) == Some("off"));
    match answer.into_iter().any(says_off) {
        true => Ok(()),
        false => Err("it is a standby, or read-only".into()),
    }
}

/// A commit whose wait for a standby is cancelled only warns, and then reports success. Hanging up at
/// the warning turns that into an error.
async fn drive<S, T>(mut connection: Connection<S, T>)
where
    S: AsyncRead + AsyncWrite + Unpin,
    T: AsyncRead + AsyncWrite + Unpin,
{
    let reason = loop {
        match poll_fn(|task| connection.poll_message(task)).await {
            Some(Ok(AsyncMessage::Notice(it))) if it.routine() == Some("SyncRepWaitForLSN") => {
                break it.message().to_owned();
            }
            Some(Ok(_)) => {}
            Some(Err(error)) => break causes(&error),
            None => return,
        }
    };
    log_limited!(warn, "actors_grains", "", reason, "a connection to PostgreSQL ended");
}
