//! Threads for work that blocks, apart from the blocking pool of the user's runtime.
//!
//! Every thread of that pool may be waiting for a call, which then must not need one more.

use std::{
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    sync::LazyLock,
    time::Duration,
};

use actors_core::__private::platform::hold_paused_clock;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::oneshot,
};

/// So many that name lookups which hang leave some for SQLite. Each is started only when needed.
const MOST_THREADS: usize = 4096;
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// Used only for its blocking pool.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(MOST_THREADS).thread_keep_alive(KEEP_ALIVE);
    builder.thread_name("actors-io").build().expect("a runtime without drivers needs no resource")
});

/// Runs `job` on one of the threads, to its end even if the future is dropped.
///
/// # Errors
///
/// If it panics.
pub async fn run_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let ((done, outcome), hold) = (oneshot::channel(), hold_paused_clock(&Handle::current()));
    POOL.spawn_blocking(move || {
        // Dropped in reverse, so the caller is woken before the clock is let go, even in a panic.
        let _hold = hold;
        let done = done;
        let _abandoned = done.send(job());
    });
    outcome.await.map_err(|_| io::Error::other("its thread panicked"))
}

/// The addresses of `host:port`, as Tokio's `lookup_host` gives them.
///
/// # Errors
///
/// If the name cannot be resolved.
pub async fn lookup_address(address: &str) -> io::Result<Vec<SocketAddr>> {
    match address.parse() {
        Ok(address) => Ok(vec![address]),
        Err(_) => resolve(address.to_owned()).await,
    }
}

#[cfg_attr(not(feature = "postgres-no-provider"), allow(dead_code))]
pub(crate) async fn lookup_host(host: &str) -> io::Result<Vec<IpAddr>> {
    match host.parse() {
        Ok(address) => Ok(vec![address]),
        Err(_) => Ok(resolve((host.to_owned(), 0)).await?.iter().map(SocketAddr::ip).collect()),
    }
}

async fn resolve(name: impl ToSocketAddrs + Send + 'static) -> io::Result<Vec<SocketAddr>> {
    run_blocking(move || name.to_socket_addrs().map(Iterator::collect)).await?
}
