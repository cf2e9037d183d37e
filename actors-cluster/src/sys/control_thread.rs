//! The control thread, which talks to the membership backend. It runs no user code, so none can starve a heartbeat.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

use super::simulation;

/// One for the process, started at its first use. In a simulation, where handlers take no time, it is the
/// silo's own runtime.
pub(crate) fn runtime() -> Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        let builder = builder.worker_threads(1).thread_name("actors-control").enable_all();
        builder.build().expect("the system can start one more thread")
    });
    if simulation::is_active() { Handle::current() } else { RUNTIME.handle().clone() }
}
