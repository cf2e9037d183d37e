//! What a supervisor says when it has stopped.

use std::fmt;

use super::service::ServiceEnd;
use crate::{ActorId, Failure, error::Label};

/// How a supervisor and everything under it ended.
#[derive(Clone, Debug, Default)]
pub struct StopReport {
    pub(super) killed: Vec<KilledChild>,
    pub(super) dead_letters: u64,
    pub(super) failure: Option<Failure>,
    stop_failures: Vec<Failure>,
    /// The stop was still under way.
    is_early: bool,
}

impl StopReport {
    /// The children that were killed, at their deadline or by `kill()`, in that order. A silo is among
    /// them if it had to kill grains.
    pub fn killed(&self) -> &[KilledChild] {
        &self.killed
    }

    /// The dead letters of all its children, over their whole lives.
    pub fn dead_letters(&self) -> u64 {
        self.dead_letters
    }

    /// The failure that exceeded a restart limit, before or during the stop.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The failures that children ended with during the stop, in a turn or in `#[on_stop]`, and the errors
    /// of a silo's shutdown.
    pub fn stop_failures(&self) -> &[Failure] {
        &self.stop_failures
    }

    /// Whether the stop is over, and no child was killed, passed a restart limit or ended with a failure
    /// during it. Dead letters do not count, since they may be from long before.
    pub fn is_clean(&self) -> bool {
        self.killed.is_empty()
            && self.failure.is_none()
            && self.stop_failures.is_empty()
            && !self.is_early
    }

    /// For a caller that cannot wait for the stop, because the stop waits for it.
    pub(super) fn early() -> Self {
        Self { is_early: true, ..Self::default() }
    }

    pub(super) fn absorb(&mut self, inner: Self) {
        self.killed.extend(inner.killed);
        self.dead_letters += inner.dead_letters;
        self.failure = self.failure.take().or(inner.failure);
        self.stop_failures.extend(inner.stop_failures);
    }

    pub(super) fn add_service(&mut self, child: KilledChild, end: ServiceEnd) {
        self.killed.extend(end.was_killed.then_some(child));
        self.dead_letters += end.dead_letters;
        self.stop_failures
            .extend(end.errors.into_iter().map(|error| Failure::error("shutdown", error)));
    }

    pub(super) fn add_stop_failure(&mut self, (id, label): (ActorId, Label), failure: &Failure) {
        let text = format!("{label} {id}: {}", failure.message());
        self.stop_failures.push(Failure::error(failure.place(), text.into()));
    }
}

impl fmt::Display for StopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} killed, {} dead letters", self.killed.len(), self.dead_letters)?;
        self.killed.iter().try_for_each(|child| write!(f, "; killed {child}"))?;
        self.failure
            .iter()
            .chain(&self.stop_failures)
            .try_for_each(|failure| write!(f, "; {failure}"))
    }
}

/// A child in [`StopReport::killed`].
#[derive(Clone, Debug)]
pub struct KilledChild {
    pub(super) id: ActorId,
    pub(super) label: Label,
}

impl KilledChild {
    /// Its id.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The name of its type.
    pub fn actor(&self) -> &str {
        &self.label.actor
    }

    /// Its [name](crate::Options::name), if it had one.
    pub fn name(&self) -> Option<&str> {
        self.label.name.as_deref()
    }
}

impl fmt::Display for KilledChild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label, self.id)
    }
}
