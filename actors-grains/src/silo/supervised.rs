//! A silo as the child of a supervisor.

use std::sync::atomic::Ordering::SeqCst;

use actors_core::{
    __private::host::{CellRef, Service, ServiceEnd, adopt_service},
    Supervisor,
};
use futures::{FutureExt, future::BoxFuture};

use super::{Silo, SiloBuilder, SiloError};

impl SiloBuilder {
    /// [Starts](Self::start) the silo as the next child of `supervisor`, so that it shuts down in its turn
    /// when that stops: after the children that are added later, and before the earlier ones.
    ///
    /// The supervisor keeps the silo running, and never restarts it. It waits as long as the silo's
    /// [`shutdown_timeout`](Self::shutdown_timeout) allows, whatever its own stop deadline. If the shutdown
    /// or a grain's `#[on_stop]` fails, that is among the [`stop_failures`](actors_core::StopReport::stop_failures) of the tree's report.
    ///
    /// ```
    /// # use actors_grains::prelude::*;
    /// # #[derive(Actor, Grain)] struct Cart { #[state] items: Stored<u32> }
    /// # #[handlers] impl Cart { fn add(&mut self) { *self.items += 1 } }
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let root = Supervisor::new(Strategy::OneForOne);
    /// let carts = Silo::builder().store(MemoryStore::new()).grain(|items, _cx| Cart { items });
    /// let silo = carts.start_under(&root).await?;
    /// silo.grain::<Cart>("ada").add().tell().await?;
    /// assert!(root.stop().await.is_clean());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `start`, or if the supervisor is stopping.
    ///
    /// # Panics
    ///
    /// As for `start`.
    ///
    /// # Cancel safety
    ///
    /// As for `start`.
    pub async fn start_under(self, supervisor: &Supervisor) -> Result<Silo, SiloError> {
        let silo = self.start().await?;
        if adopt_service(supervisor, Child(silo.clone())) {
            return Ok(silo);
        }
        silo.shutdown().await?;
        Err(SiloError::new("its supervisor is stopping"))
    }
}

struct Child(Silo);

impl Service for Child {
    fn type_name(&self) -> &'static str {
        "Silo"
    }

    fn actors(&self) -> Vec<CellRef> {
        self.0.0.catalog.cells()
    }

    fn has_ended(&self) -> bool {
        self.0.0.catalog.silo.shutdown.ended.is_cancelled()
    }

    fn stop(&self) -> BoxFuture<'static, ServiceEnd> {
        let silo = self.0.0.catalog.silo.clone();
        let describe = move |outcome: Result<(), SiloError>| {
            let hooks = silo.shutdown.failed_stop_hooks.lock().take().map(|(first, count)| {
                SiloError::new(format!("grains whose `#[on_stop]` failed: {count}, first {first}"))
            });
            ServiceEnd {
                was_killed: silo.shutdown.has_killed_grains.load(SeqCst),
                dead_letters: silo.shutdown.dead_letters.load(SeqCst),
                errors: outcome.err().into_iter().chain(hooks).map(Into::into).collect(),
            }
        };
        self.0.shutdown().map(describe).boxed()
    }

    fn kill(&self) -> BoxFuture<'static, ServiceEnd> {
        self.0.0.catalog.silo.shutdown.killed.cancel();
        self.stop()
    }
}
