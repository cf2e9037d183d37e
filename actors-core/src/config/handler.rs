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
    pub(crate) name: &'static str,
    pub(crate) mode: Mode,
    pub(crate) skip_abandoned: bool,
    pub(crate) opens_reply: bool,
    /// Whether it is the `#[on_reminder]` hook, which no handle can call.
    pub is_reminder: bool,
    /// Whether it takes `&self`.
    pub is_read_only: bool,
    /// False for an async handler whose body has no await.
    pub may_await: bool,
}

impl Handler {
    /// A handler with no markers.
    pub const fn new(name: &'static str, mode: Mode) -> Self {
        Self {
            name,
            mode,
            skip_abandoned: false,
            opens_reply: false,
            is_reminder: false,
            is_read_only: false,
            may_await: true,
        }
    }

    /// The method's name, without any `r#`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Marks it `#[on_reminder]`.
    pub const fn reminder(mut self) -> Self {
        self.is_reminder = true;
        self
    }

    /// Says that it takes `&self`.
    pub const fn read_only(mut self) -> Self {
        self.is_read_only = true;
        self
    }

    /// Says that its body has no await.
    pub const fn never_awaits(mut self) -> Self {
        self.may_await = false;
        self
    }

    /// Whether other turns may run before its caller has a reply.
    pub fn may_overlap(&self) -> bool {
        self.mode.overlaps() || self.opens_reply
    }

    /// Whether it acts differently once its caller has gone.
    pub fn sees_abandonment(&self) -> bool {
        self.skip_abandoned || self.opens_reply
    }

    /// Marks it `#[skip_abandoned]`.
    pub const fn skip_abandoned(mut self) -> Self {
        self.skip_abandoned = true;
        self
    }

    /// Says that it takes a `Reply`.
    pub const fn opens_reply(mut self) -> Self {
        self.opens_reply = true;
        self
    }
}

/// What all actors of one type share.
pub(crate) struct ActorType {
    pub(crate) name: &'static str,
    pub(crate) handlers: &'static [Handler],
    pub(crate) settings: Settings,
}
