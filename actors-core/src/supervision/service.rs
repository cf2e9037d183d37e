//! A child that is no actor, but runs actors of its own: a silo.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{
    child::{ChildEntry, ChildKind},
    supervisor::Supervisor,
};
use crate::{ActorId, config::RestartMode, dispatch::CellRef, error::BoxError};

/// What a supervisor stops in its turn, and never restarts. It keeps to a deadline of its own.
pub trait Service: Send + Sync + 'static {
    /// What reports call it.
    fn type_name(&self) -> &'static str;
    /// The actors that its stop waits for.
    fn actors(&self) -> Vec<CellRef>;
    /// Whether it has stopped.
    fn has_ended(&self) -> bool;
    /// Stops it in order.
    fn stop(&self) -> BoxFuture<'static, ServiceEnd>;
    /// Stops it without waiting for its actors.
    fn kill(&self) -> BoxFuture<'static, ServiceEnd>;
}

/// How a [`Service`] ended.
#[derive(Debug)]
pub struct ServiceEnd {
    /// Whether some of its actors were killed.
    pub was_killed: bool,
    /// Those of all its actors, over its whole life.
    pub dead_letters: u64,
    /// Why it did not end cleanly.
    pub errors: Vec<BoxError>,
}

/// Makes `service` the supervisor's last child. False if the supervisor is stopping.
pub fn adopt_service(supervisor: &Supervisor, service: impl Service) -> bool {
    let child = ChildKind::Service(ActorId::new(), Box::new(service));
    let entry = ChildEntry::new(supervisor.shared(), child, RestartMode::Temporary, Vec::new());
    supervisor.add_child(Arc::new(entry))
}
