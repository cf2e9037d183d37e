//! What `#[handlers]` and `#[derive(Actor)]` record about a type and its methods.

use super::options::Settings;

/// Where a handler or hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Inline, on the actor's task.
    Sync,
    /// Awaited on the actor's task.
    Async,
    /// On Tokio's blocking pool.
    Blocking,
    /// Overlapping other interleaved turns, with `&self`.
    Interleaved,
    /// Overlapping any turn, with a [`This`](crate::This).
    Reentrant,
}

impl Mode {
    /// Whether other turns may run while one in this mode awaits.
    pub(crate) fn overlaps(self) -> bool {
        matches!(self, Self::Interleaved | Self::Reentrant)
    }
}

/// One method of a `#[handlers]` block.
#[derive(Clone, Copy, Debug)]
pub struct Handler {
    /// The method's name, without any `r#`.
    pub name: &'static str,
    /// Where it runs.
    pub mode: Mode,
    /// Whether a queued ask is skipped once its caller has gone.
    pub skip_abandoned: bool,
    /// Whether it takes a `Reply`.
    pub opens_reply: bool,
    /// Whether it is the `#[on_reminder]` hook, which no handle can call.
    pub is_reminder: bool,
    /// Whether it takes `&self`.
    pub is_read_only: bool,
    /// False for an async handler whose body has no await.
    pub may_await: bool,
}

impl Handler {
    /// Whether other turns may run before its caller has a reply.
    pub fn may_overlap(&self) -> bool {
        self.mode.overlaps() || self.opens_reply
    }

    /// Whether it acts differently once its caller has gone.
    pub fn sees_abandonment(&self) -> bool {
        self.skip_abandoned || self.opens_reply
    }
}

/// What all actors of one type share.
pub(crate) struct ActorType {
    pub(crate) name: &'static str,
    pub(crate) handlers: &'static [Handler],
    pub(crate) settings: Settings,
}
