//! Where and when a message was sent. It travels in the message's reply channel, so that a message
//! which nobody observes is no larger for it.

use std::{sync::OnceLock, task::Waker};

use tokio::time::Instant;
use tracing::Span;

use super::{METRICS, TRACES, wants};
use crate::{
    answer::{AnyChannel, Progress, ReplyTo},
    error::Fault,
    sync::Mutex,
    vitals::Activity,
};

/// One message in this many is timed.
const SAMPLING: u32 = 16;
/// A longer trace context does not travel.
const LONGEST_CONTEXT: usize = 1024;

pub(crate) struct Origin {
    pub(super) span: Span,
    /// The caller's trace context, if the caller is in another process.
    pub(super) remote: Option<Box<str>>,
    /// Set if the message is timed.
    pub(super) sent: Option<Instant>,
}

/// Carries a span's context between processes as text.
pub trait Propagator: Send + Sync + 'static {
    /// The context of `span`, if it has one.
    fn describe(&self, span: &Span) -> Option<String>;
    /// Makes `span`, which is new, a child of `context` or links it to that.
    fn adopt(&self, span: &Span, context: &str, as_child: bool);
}

pub(super) static PROPAGATOR: OnceLock<Box<dyn Propagator>> = OnceLock::new();

/// Only the first counts.
pub fn set_propagator(propagator: impl Propagator) {
    PROPAGATOR.get_or_init(|| Box::new(propagator));
}

impl ReplyTo {
    /// Notes that the message is sent now, from the current span or from a `remote` one.
    #[inline]
    pub fn observed(self, remote: Option<&str>) -> Self {
        if super::is_on() { self.with_origin(remote) } else { self }
    }

    #[inline(never)]
    fn with_origin(self, remote: Option<&str>) -> Self {
        let span = if wants(TRACES) && remote.is_none() { Span::current() } else { Span::none() };
        let remote = remote
            .filter(|remote| wants(TRACES) && (1..=LONGEST_CONTEXT).contains(&remote.len()))
            .map(Box::from);
        let sent = (wants(METRICS) && fastrand::u32(..SAMPLING) == 0).then(Instant::now);
        if span.is_none() && remote.is_none() && sent.is_none() {
            return self;
        }
        let origin = Box::new(Origin { span, remote, sent });
        match self.channel() {
            Some(channel) => channel.replace_origin(Some(origin)),
            None => return Self::over(Told(Mutex::new(Some(origin)))),
        };
        self
    }

    /// Takes the origin out, and leaves a tell with no channel.
    pub(crate) fn take_origin(&mut self) -> Option<Box<Origin>> {
        let channel = self.channel()?;
        let origin = channel.replace_origin(None);
        if !channel.has_asker() {
            *self = Self::default();
        }
        origin
    }

    /// The caller's trace context, for a message that leaves this process.
    pub fn take_trace(&mut self) -> Option<String> {
        if !super::is_on() && self.channel().is_none_or(AnyChannel::has_asker) {
            return None;
        }
        let origin = self.take_origin()?;
        PROPAGATOR.get()?.describe(&origin.span).filter(|it| it.len() <= LONGEST_CONTEXT)
    }
}

/// The channel of a tell that has an origin.
struct Told(Mutex<Option<Box<Origin>>>);

impl AnyChannel for Told {
    fn has_asker(&self) -> bool {
        false
    }

    fn replace_origin(&self, origin: Option<Box<Origin>>) -> Option<Box<Origin>> {
        std::mem::replace(&mut self.0.lock(), origin)
    }

    fn begin(&self, _: Activity, _: bool) -> bool {
        true
    }

    fn release(&self, _: Option<Fault>) {}

    fn unanswered(&self) -> Option<Progress> {
        None
    }

    fn mark(&self, _: Progress) -> bool {
        true
    }

    fn wake_on_abandon(&self, _: &Waker) {}

    fn is_from_a_turn(&self) -> bool {
        false
    }
}

#[cfg(all(test, not(actors_loom)))]
mod tests {
    use std::{cell::Cell, sync::atomic::Ordering::Relaxed};

    use super::*;
    use crate::observe::{INTEREST, prepare};

    thread_local!(static LENGTH: Cell<usize> = const { Cell::new(0) });

    struct Wordy;

    impl Propagator for Wordy {
        fn describe(&self, _: &Span) -> Option<String> {
            Some("x".repeat(LENGTH.get()))
        }

        fn adopt(&self, _: &Span, _: &str, _: bool) {}
    }

    #[test]
    fn a_trace_context_of_1024_bytes_is_the_longest_to_leave_or_arrive() {
        prepare();
        INTEREST.fetch_or(TRACES, Relaxed);
        set_propagator(Wordy);
        for (length, travels) in [(1024, true), (1025, false)] {
            LENGTH.set(length);
            let mut arrived = ReplyTo::default().observed(Some(&"x".repeat(length)));
            assert_eq!(arrived.take_origin().is_some(), travels);
            let mut leaving = ReplyTo::default().observed(Some("x"));
            assert_eq!(leaving.take_trace().is_some(), travels);
        }
    }
}
