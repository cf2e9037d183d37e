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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SupervisorKind {
    Supervisor(Strategy),
    Group,
}

impl SupervisorKind {
    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Supervisor(_) => "Supervisor",
            Self::Group => "Group",
        }
    }
}

/// What a snapshot shows of a supervisor or a group.
#[derive(Debug)]
pub(crate) struct SupervisorInfo {
    pub(crate) id: ActorId,
    pub(crate) kind: SupervisorKind,
    pub(crate) parent: Option<Parent>,
}

impl Parent {
    pub(crate) fn supervisor(kind: SupervisorKind, parent: Option<Self>) -> Self {
        Self::Supervisor(Arc::new(SupervisorInfo { id: ActorId::new(), kind, parent }))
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
