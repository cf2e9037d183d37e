//! Listing a supervisor's children.

use std::fmt;

use super::{child::ChildKind, supervisor::Supervisor};
use crate::{ActorId, error::Label};

/// One child in [`Supervisor::children`].
#[derive(Clone, Debug)]
pub struct ChildInfo {
    id: ActorId,
    label: Label,
    children: Vec<ChildInfo>,
}

impl Supervisor {
    /// The children that have not ended, in the order in which they were added.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Audit;
    /// # #[handlers] impl Audit {}
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let root = Supervisor::new(Strategy::OneForOne);
    /// let audit = root.adopt(Audit.spawn());
    /// let children = root.children();
    /// assert_eq!((children[0].actor(), children[0].id()), ("Audit", audit.id()));
    /// # }
    /// ```
    pub fn children(&self) -> Vec<ChildInfo> {
        let describe = |child: &ChildKind| {
            let (id, label) = child.identity();
            let children = match child {
                ChildKind::Supervisor(inner) => inner.children(),
                ChildKind::Actor { .. } | ChildKind::Service(..) => Vec::new(),
            };
            ChildInfo { id, label, children }
        };
        let entries = self.shared().entries();
        entries
            .iter()
            .map(|it| &it.child)
            .filter(|child| !child.has_ended())
            .map(describe)
            .collect()
    }
}

impl ChildInfo {
    /// Its id. For a supervisor or a group, that is the id that a [`Snapshot`](crate::Snapshot) shows.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The name of its type: the actor's, or `Supervisor`, `Group` or `Silo`.
    pub fn actor(&self) -> &str {
        &self.label.actor
    }

    /// Its [name](crate::Options::name), if it has one.
    pub fn name(&self) -> Option<&str> {
        self.label.name.as_deref()
    }

    /// The children of a supervisor, or the members of a group.
    pub fn children(&self) -> &[ChildInfo] {
        &self.children
    }
}

impl fmt::Display for ChildInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label, self.id)
    }
}
