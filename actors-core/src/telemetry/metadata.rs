//! What a call carries besides its arguments: its trace, when it was sent, and what a host has added.

use std::{
    any::Any,
    fmt::Debug,
    sync::{Arc, OnceLock, Weak, atomic::Ordering::Relaxed},
};

use tokio::time::Instant;
use tracing::Span;

use super::{
    CALLERS, INTEREST, METRICS, SUBSCRIBER, TRACES, call_chain::CallChain, caller::Caller, wants,
};
use crate::sys::{clock, random};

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
    /// Only the host of the actor that gets the call can read it.
    pub(crate) attachment: Option<Box<dyn Any + Send + Sync>>,
    /// Where the message goes if it does not run.
    pub(crate) return_slot: Option<Weak<dyn Any + Send + Sync>>,
}

impl CallMetadata {
    /// Whether anybody wants to know where a call comes from.
    #[inline]
    pub(crate) fn is_wanted(is_ask: bool) -> bool {
        wants(TRACES | METRICS | if is_ask { SUBSCRIBER } else { 0 })
    }

    /// That of a call that is sent now, from the current span or a `remote` one. `None` if it is empty.
    pub(crate) fn capture(is_ask: bool, remote: Option<&str>) -> Option<Self> {
        let propagator = PROPAGATOR.get();
        let (caller, parent) = match remote {
            _ if !wants(if is_ask { TRACES | SUBSCRIBER } else { TRACES }) => (None, None),
            Some(remote) if !(1..=LONGEST_CONTEXT).contains(&remote.len()) => (None, None),
            Some(remote) => (None, propagator.and_then(|propagator| propagator.parse(remote))),
            None => {
                let span = Span::current();
                let parent = propagator.and_then(|propagator| propagator.outer_context(&span));
                (Caller::of(span), parent)
            }
        };
        let sent = (wants(METRICS) && random::is_sampled(SAMPLING)).then(clock::now);
        let is_traced = caller.is_some() || parent.is_some();
        if is_traced && !wants(CALLERS) {
            INTEREST.fetch_or(CALLERS, Relaxed);
        }
        (is_traced || sent.is_some()).then_some(Self { caller, parent, sent, ..Self::default() })
    }

    /// The caller's trace context, for a call that leaves this process.
    pub(crate) fn into_trace(self) -> Option<String> {
        let context = match self.parent {
            Some(parent) => parent.describe(),
            None => PROPAGATOR.get()?.describe(&self.caller?.span)?,
        };
        Some(context).filter(|context| context.len() <= LONGEST_CONTEXT)
    }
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

#[cfg(not(actors_loom))]
#[cfg(test)]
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
            let arrived = CallMetadata::capture(false, Some(&"x".repeat(length)));
            assert_eq!(arrived.is_some(), travels);
            let leaving = CallMetadata::capture(false, Some("x")).unwrap();
            assert_eq!(leaving.into_trace().is_some(), travels);
        }
    }
}
