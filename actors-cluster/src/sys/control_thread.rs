//! The control thread, which talks to the membership backend. It runs no user code, so none can starve a heartbeat.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// One for the process, started at its first use.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        let builder = builder.worker_threads(1).thread_name("actors-control").enable_all();
        builder.build().expect("the system can start one more thread")
    });
    &RUNTIME
}
