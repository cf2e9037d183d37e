//! Where and when a message was sent. It travels in the message's reply channel, so that a message
//! which nobody observes is no larger for it.

use std::{
    any::Any,
    fmt::Debug,
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    task::Waker,
};

use tokio::time::Instant;
use tracing::Span;

use super::{
    CALLERS, INTEREST, METRICS, SUBSCRIBER, TRACES, call_chain::CallChain, caller::Caller, wants,
};
use crate::{
    cell::{
        TurnId,
        reply_channel::{AnyChannel, Progress, ReplyTo},
    },
    error::CallError,
    sys::sync::Mutex,
};

/// One message in this many is timed.
const SAMPLING: u32 = 16;
/// A longer trace context does not travel.
const LONGEST_CONTEXT: usize = 1024;

#[derive(Default)]
pub(crate) struct CallMetadata {
    pub(super) caller: Option<Arc<Caller>>,
    /// Set if `caller` does not give the trace: it is in another process, or a filter hides it.
    pub(super) parent: Option<Box<dyn TraceParent>>,
    /// Set if the message is timed.
    pub(super) sent: Option<Instant>,
    pub(crate) call_chain: Option<CallChain>,
}

/// Carries a span's context between processes as text.
pub trait Propagator: Send + Sync + 'static {
    /// The context of `span`, if it has one.
    fn describe(&self, span: &Span) -> Option<String>;
    /// The reverse of that.
    fn parse(&self, context: &str) -> Option<Box<dyn TraceParent>>;
    /// This thread's context, unless `span`, the current one, has its own.
    fn outer_context(&self, span: &Span) -> Option<Box<dyn TraceParent>>;
}

/// A place in a trace.
pub trait TraceParent: Debug + Send + Sync {
    /// As [`Propagator::describe`].
    fn describe(&self) -> String;
    /// Makes `span`, which is new, a child of this or links it to this.
    fn set_as_parent(&self, span: &Span, as_child: bool);
    /// Makes it this thread's context until the guard is dropped.
    fn attach(&self) -> Box<dyn Any>;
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
        let wanted = TRACES | METRICS | if self.is_ask() { SUBSCRIBER } else { 0 };
        if wants(wanted) { self.with_origin(remote) } else { self }
    }

    #[inline(never)]
    fn with_origin(self, remote: Option<&str>) -> Self {
        let (caller, parent) = match remote {
            _ if !wants(if self.is_ask() { TRACES | SUBSCRIBER } else { TRACES }) => (None, None),
            Some(remote) => {
                let travels = (1..=LONGEST_CONTEXT).contains(&remote.len());
                (None, PROPAGATOR.get().filter(|_| travels).and_then(|it| it.parse(remote)))
            }
            None => {
                let span = Span::current();
                let parent = PROPAGATOR.get().and_then(|it| it.outer_context(&span));
                (Caller::of(span), parent)
            }
        };
        let sent = (wants(METRICS) && fastrand::u32(..SAMPLING) == 0).then(Instant::now);
        if caller.is_some() || parent.is_some() {
            if !wants(CALLERS) {
                INTEREST.fetch_or(CALLERS, Relaxed);
            }
        } else if sent.is_none() {
            return self;
        }
        self.carrying(Box::new(CallMetadata { caller, parent, sent, call_chain: None }))
    }

    /// Notes how the message came about, for the host of the actor that gets it.
    pub fn with_call_chain(mut self, call_chain: CallChain) -> Self {
        let mut metadata = self.take_origin().unwrap_or_default();
        metadata.call_chain = Some(call_chain);
        self.carrying(metadata)
    }

    fn carrying(self, metadata: Box<CallMetadata>) -> Self {
        match self.channel() {
            Some(channel) => channel.replace_origin(Some(metadata)),
            None => return Self::over(Told(Mutex::new(Some(metadata)))),
        };
        self
    }

    /// Takes the origin out, and leaves a tell with no channel.
    pub(crate) fn take_origin(&mut self) -> Option<Box<CallMetadata>> {
        let channel = self.channel()?;
        let metadata = channel.replace_origin(None);
        if !channel.has_asker() {
            *self = Self::default();
        }
        metadata
    }

    /// The caller's trace context, for a message that leaves this process.
    pub fn take_trace(&mut self) -> Option<String> {
        if !super::is_on() && self.channel().is_none_or(AnyChannel::has_asker) {
            return None;
        }
        let metadata = self.take_origin()?;
        let context = match metadata.parent {
            Some(parent) => parent.describe(),
            None => PROPAGATOR.get()?.describe(&metadata.caller?.span)?,
        };
        Some(context).filter(|it| it.len() <= LONGEST_CONTEXT)
    }
}

/// The channel of a tell that has an origin.
struct Told(Mutex<Option<Box<CallMetadata>>>);

impl AnyChannel for Told {
    fn has_asker(&self) -> bool {
        false
    }

    fn replace_origin(&self, metadata: Option<Box<CallMetadata>>) -> Option<Box<CallMetadata>> {
        std::mem::replace(&mut self.0.lock(), metadata)
    }

    fn begin(&self, _: TurnId, _: bool) -> bool {
        true
    }

    fn release(&self, _: Option<CallError>) {}

    fn unanswered(&self) -> Option<Progress> {
        None
    }

    fn advance(&self, _: Progress) -> bool {
        true
    }

    fn wake_on_abandon(&self, _: &Waker) {}

    fn is_from_a_turn(&self) -> bool {
        false
    }
}

#[cfg(all(test, not(actors_loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::telemetry::prepare;

    thread_local!(static LENGTH: Cell<usize> = const { Cell::new(0) });

    #[derive(Debug)]
    struct Wordy;

    impl Propagator for Wordy {
        fn describe(&self, _: &Span) -> Option<String> {
            None
        }

        fn parse(&self, _: &str) -> Option<Box<dyn TraceParent>> {
            Some(Box::new(Self))
        }

        fn outer_context(&self, _: &Span) -> Option<Box<dyn TraceParent>> {
            None
        }
    }

    impl TraceParent for Wordy {
        fn describe(&self) -> String {
            "x".repeat(LENGTH.get())
        }

        fn set_as_parent(&self, _: &Span, _: bool) {}

        fn attach(&self) -> Box<dyn Any> {
            Box::new(())
        }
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
            let mut stopping = ReplyTo::default().observed(Some("x"));
            assert_eq!(stopping.take_trace().is_some(), travels);
        }
    }
}
