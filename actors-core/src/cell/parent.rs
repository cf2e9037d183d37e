//! An actor's place in a supervision tree.

use std::{any::Any, sync::Arc};

use futures::future::BoxFuture;

use super::ActorId;
use crate::Strategy;

/// What an actor or a supervisor belongs to.
#[derive(Clone, Debug)]
pub(crate) enum Parent {
    Actor(ActorId),
    Supervisor(Arc<SupervisorInfo>),
}

/// What a snapshot shows of a supervisor or a group.
#[derive(Debug)]
pub(crate) struct SupervisorInfo {
    pub(crate) id: ActorId,
    /// `None` for a group.
    pub(crate) strategy: Option<Strategy>,
    pub(crate) parent: Option<Parent>,
}

impl Parent {
    pub(crate) fn supervisor(strategy: Option<Strategy>, parent: Option<Self>) -> Self {
        Self::Supervisor(Arc::new(SupervisorInfo { id: ActorId::new(), strategy, parent }))
    }

    pub(crate) fn id(&self) -> ActorId {
        match self {
            Self::Actor(id) => *id,
            Self::Supervisor(supervisor) => supervisor.id,
        }
    }
}

/// The supervisor of the children that an actor has started with `cx.child`.
pub(crate) trait Children: Any + Send + Sync {
    fn stop(&self) -> BoxFuture<'static, ()>;
    fn kill(&self) -> BoxFuture<'static, ()>;
}
