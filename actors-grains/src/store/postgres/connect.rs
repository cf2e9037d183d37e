//! From a connection string to a pool of live connections. It knows nothing of grains.

#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod options;
mod primary;
mod tls;

use std::{error::Error, fmt, time::Duration};

use actors_core::__private::BoxError;
use deadpool::{
    Runtime,
    managed::{self, Object, PoolError},
};
use deadpool_postgres::ClientWrapper;
use tokio_postgres::Config;

use self::{options::Options, primary::Primary};
use crate::threads::run_blocking;

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Set for the session even where the server agrees, so that reloading its settings changes nothing.
/// A commit that is `local` would not wait for a synchronous standby, and only a warning says that such a
/// wait was cancelled. One timeout ends statements whose caller has gone, and the other frees a layout's
/// lock if its holder freezes.
const SESSION: &str = "
SET client_min_messages = warning;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '10s';
SELECT set_config('synchronous_commit',
           coalesce(nullif(nullif(current_setting('synchronous_commit'), 'off'), 'local'), 'on'), false),
       set_config('statement_timeout',
           coalesce(nullif(current_setting('statement_timeout'), '0'), '30s'), false);
";

/// Connections to one database, opened as they are needed.
pub struct Pool {
    connections: managed::Pool<Primary>,
    server: String,
}

impl Pool {
    /// Reads `text` and the certificates that it calls for. Each new connection first runs `setup`.
    pub async fn new(text: &str, size: usize, setup: &'static str) -> Result<Self, BoxError> {
        let Options { servers, mut config, trust } = Options::parse(text)
            .map_err(|cause| format!("invalid PostgreSQL connection string: {cause}"))?;
        let tls = run_blocking(move || tls::connector(trust)).await??;
        fill_defaults(&mut config);
        let hosts: Vec<_> = servers.iter().map(ToString::to_string).collect();
        let server = format!("{}/{}", hosts.join(","), config.get_dbname().unwrap_or_default());
        let primary = Primary { servers, config, tls, setup: format!("{SESSION}{setup}") };
        let connections = managed::Pool::builder(primary)
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .recycle_timeout(Some(CHECK_TIMEOUT))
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
        call: impl AsyncFnOnce(&mut ClientWrapper) -> Result<T, BoxError>,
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
struct Loan(Option<Object<Primary>>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

fn fill_defaults(config: &mut Config) {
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

fn unavailable(error: PoolError<BoxError>) -> BoxError {
    match error {
        PoolError::Backend(error) => error,
        PoolError::Closed => "it has been closed by this program".into(),
        other => other.to_string().into(),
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
