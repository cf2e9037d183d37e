//! For tests that mix a paused clock with real sockets and threads.

use std::{sync::mpsc, time::Duration};

/// Keeps a paused clock from running ahead while `future` waits for something real.
pub(crate) async fn frozen<T>(future: impl Future<Output = T>) -> T {
    // Tokio does not move the clock while its blocking pool is busy.
    let (_hold, released) = mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || released.recv_timeout(Duration::from_secs(60)));
    future.await
}
