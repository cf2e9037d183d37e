//! Events that an operator wants to read one by one, and not only see counted.

use std::fmt;

use super::metrics::tell_observers;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum IncidentKind {
    Failure,
    DeadLetter,
    BlockedTurn,
    Deadlock,
}

/// One such event. `actor` and `handler` are as for an [`Observer`](super::Observer).
#[allow(missing_docs)]
pub struct Incident<'a> {
    pub kind: IncidentKind,
    pub actor: &'static str,
    pub handler: &'static str,
    /// Gives the actor's name or the grain's key, and the cause. In a flood, an observer need not call it.
    pub describe: &'a dyn Fn() -> (Option<String>, String),
}

impl fmt::Debug for Incident<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {}::{}", self.kind, self.actor, self.handler)
    }
}

/// Tells every observer.
pub fn report(
    kind: IncidentKind,
    actor: &'static str,
    handler: &'static str,
    describe: &dyn Fn() -> (Option<String>, String),
) {
    tell_observers(|observer| observer.incident(&Incident { kind, actor, handler, describe }));
}
