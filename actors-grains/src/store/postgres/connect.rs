//! From a connection string to a pool of live connections. It knows nothing of grains.

mod options;
mod tls;

use std::{error::Error, fmt, time::Duration};

use actors_core::__private::BoxError;
use deadpool_postgres::{
    Client, Hook, HookError, Manager, ManagerConfig, PoolError, RecyclingMethod, Runtime,
};
use tokio_postgres::{Config, config::Host};

use self::options::Options;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Set for the session even where the server agrees, so that reloading its settings changes nothing.
/// The timeout ends statements whose caller has gone.
const SESSION: &str = "
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit',
           coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false),
       set_config('statement_timeout',
           coalesce(nullif(current_setting('statement_timeout'), '0'), '30s'), false);
";

/// Connections to one database, opened as they are needed.
pub struct Pool {
    connections: deadpool_postgres::Pool,
    server: String,
}

impl Pool {
    /// Reads `text` and the certificates that it calls for. Each new connection first runs `setup`.
    pub async fn new(text: &str, size: usize, setup: &'static str) -> Result<Self, BoxError> {
        let Options { mut config, trust } = Options::parse(text)
            .map_err(|cause| format!("invalid PostgreSQL connection string: {cause}"))?;
        let tls = tokio::task::spawn_blocking(move || tls::connector(trust)).await??;
        fill_defaults(&mut config);
        let server = describe(&config);
        // The driver's timeout is for each host, and leaves out the handshake.
        let each_host = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let all_hosts = each_host.saturating_mul(config.get_hosts().len() as u32);

        // A round trip before each use: a write that meets a dead connection cannot be sent again.
        let checked = ManagerConfig { recycling_method: RecyclingMethod::Verified };
        let connections =
            deadpool_postgres::Pool::builder(Manager::from_config(config, tls, checked))
                .max_size(size)
                .runtime(Runtime::Tokio1)
                .create_timeout(Some(all_hosts))
                .recycle_timeout(Some(CHECK_TIMEOUT))
                .post_create(Hook::async_fn(move |client, _| {
                    Box::pin(async move {
                        let sql = format!("{SESSION}{setup}");
                        client.batch_execute(&sql).await.map_err(HookError::Backend)
                    })
                }))
                .build()?;
        Ok(Self { connections, server })
    }

    /// The hosts, ports and database, and never the password.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Lends a connection to `call`. The error's text names the server and every cause.
    pub async fn run<T>(
        &self,
        call: impl AsyncFnOnce(&mut Client) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let attempt = async {
            let mut loan = Loan(Some(self.connections.get().await.map_err(unavailable)?));
            let outcome = call(loan.0.as_mut().expect("it was just lent")).await;
            drop(loan.0.take());
            outcome
        };
        let outcome = tokio::time::timeout(CALL_TIMEOUT, attempt).await;
        let outcome =
            outcome.unwrap_or_else(|_| Err(format!("no answer in {CALL_TIMEOUT:?}").into()));
        outcome
            .map_err(|error| format!("PostgreSQL at {}: {}", self.server, causes(&*error)).into())
    }

    pub(crate) fn close(&self) {
        self.connections.close();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("server", &self.server).finish_non_exhaustive()
    }
}

/// Closes a connection whose call was dropped, since a statement may still be running on it.
struct Loan(Option<Client>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Client::take));
    }
}

fn fill_defaults(config: &mut Config) {
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(15));
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(30));
    }
    if config.get_application_name().is_none() {
        config.application_name("actors");
    }
}

fn describe(config: &Config) -> String {
    let ports = config.get_ports();
    let hosts = config.get_hosts().iter().enumerate().map(|(index, host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    });
    format!("{}/{}", hosts.collect::<Vec<_>>().join(","), config.get_dbname().unwrap_or_default())
}

fn unavailable(error: PoolError) -> BoxError {
    match error {
        PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
            error.into()
        }
        PoolError::Timeout(_) => "timed out while connecting".into(),
        PoolError::Closed => "it has been closed by this program".into(),
        other => other.into(),
    }
}

/// The driver's own text is as short as "db error". The server's detail can quote rows, so it goes.
fn causes(error: &(dyn Error + 'static)) -> String {
    if let Some(refusal) = error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) {
        return format!("{} (SQLSTATE {})", refusal.message(), refusal.code().code());
    }
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
