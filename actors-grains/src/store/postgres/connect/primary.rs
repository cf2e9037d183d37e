//! Finds the server that takes writes, and keeps only connections to it.
//!
//! The driver would try hosts and their addresses one by one, with no limit on a handshake. A dead
//! primary would then use up each caller's timeout before its successor was asked.

use std::{fmt, future::poll_fn, net::IpAddr, time::Duration};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout_at},
};
use tokio_postgres::{
    AsyncMessage, Client, Config, Connection,
    config::{Host, SslMode, SslNegotiation},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{
    error::{Failure, causes},
    options::Server,
    password::Password,
    tls::Connector,
    transaction::Begin,
};
use crate::{
    sys::{first_to_succeed, lookup_host},
    telemetry::log_silo,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMED_OUT: &str = "timed out while connecting";

pub(super) struct Primary {
    pub(super) servers: Vec<Server>,
    /// Names no host.
    pub(super) config: Config,
    pub(super) tls: Connector,
    pub(super) password: Option<Password>,
    pub(super) begin: Begin,
}

pub(super) struct Session {
    pub(super) client: Client,
    pub(super) last_used: Instant,
    _driver: AbortOnDropHandle<()>,
}

/// Both methods leave the session in a new transaction.
impl Manager for Primary {
    type Type = Session;
    type Error = Failure;

    async fn create(&self) -> Result<Session, Failure> {
        match &self.password {
            Some(password) => password.log_in(|password| self.find(Some(password))).await,
            None => self.find(None).await,
        }
    }

    /// This is also the test before each use: a write that meets a dead connection cannot be sent
    /// again.
    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<Failure> {
        self.begin.run(&session.client).await.map_err(|error| RecycleError::Backend(error.into()))
    }
}

impl Primary {
    async fn find(&self, password: Option<String>) -> Result<Session, Failure> {
        let (mut config, tls) = (self.config.clone(), self.tls.current().await);
        if let Some(password) = password {
            config.password(password);
        }
        let attempt = async |server| {
            self.reach(server, &config, &tls).await.map_err(|failure| match self.servers.len() {
                1 => failure,
                _ => Failure { text: format!("{server}: {}", failure.text), ..failure },
            })
        };
        first_to_succeed(self.servers.iter().map(attempt).collect()).await.map_err(Failure::of_all)
    }

    async fn reach(
        &self,
        server: &Server,
        config: &Config,
        tls: &MakeRustlsConnect,
    ) -> Result<Session, Failure> {
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let deadline = Instant::now() + limit;
        let addresses: Vec<_> = match (&server.host, server.address) {
            (Host::Tcp(name), None) => {
                let found = timeout_at(deadline, lookup_host(name)).await;
                found.map_err(|_| TIMED_OUT)??.into_iter().map(Some).collect()
            }
            (_, address) => vec![address],
        };
        let attempt = async |address| {
            let session = timeout_at(deadline, open(server, address, config.clone(), tls.clone()));
            let session = session.await.map_err(|_| TIMED_OUT)??;
            // Under no deadline but the call's, since a busy pooler makes this wait.
            self.begin.run(&session.client).await?;
            Ok(session)
        };
        let outcome = first_to_succeed(addresses.into_iter().map(attempt).collect()).await;
        outcome.map_err(Failure::of_all)
    }
}

impl fmt::Display for Primary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.servers.iter().map(ToString::to_string).collect();
        write!(f, "{}/{}", hosts.join(","), self.config.get_dbname().unwrap_or_default())
    }
}

async fn open(
    server: &Server,
    address: Option<IpAddr>,
    mut config: Config,
    tls: MakeRustlsConnect,
) -> Result<Session, Failure> {
    match &server.host {
        Host::Tcp(name) => config.host(name),
        #[cfg(unix)]
        Host::Unix(folder) => config.host_path(folder),
    };
    // As in libpq, the TLS options do not apply to a socket.
    if !server.is_tcp() {
        config.ssl_mode(SslMode::Disable).ssl_negotiation(SslNegotiation::Postgres);
    }
    if let Some(address) = address {
        config.hostaddr(address);
    }
    let (client, connection) = config.port(server.port).connect(tls).await?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(drive(connection)));
    Ok(Session { client, last_used: Instant::now(), _driver })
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
            Some(Ok(AsyncMessage::Notice(notice)))
                if notice.routine() == Some("SyncRepWaitForLSN") =>
            {
                break notice.message().to_owned();
            }
            Some(Ok(_)) => {}
            Some(Err(error)) => break causes(&error),
            None => return,
        }
    };
    log_silo!(warn, reason, "a connection to PostgreSQL ended");
}
