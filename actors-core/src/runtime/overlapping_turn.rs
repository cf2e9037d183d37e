//! One overlapping turn, from its first poll to its reply.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{self, Poll, Wake, Waker},
};

use futures::{stream::FuturesUnordered, task::AtomicWaker};

use super::{
    feeds::FeedSource,
    guarded::{Interruption, run_guarded},
};
use crate::{
    cell::{ActorCell, TurnId},
    dispatch::{Overlapping, Turn},
    error::discard,
    sys::tokio_internals,
    telemetry::TurnSpan,
};

/// An overlapping turn, which answers its own caller. Dropping it fails the call.
pub(super) struct OverlappingTurn<'a> {
    future: Option<Overlapping<'a>>,
    turn: Turn,
    span: Option<Box<TurnSpan>>,
    cell: Arc<ActorCell>,
    source: Option<FeedSource>,
    /// Whether its mailbox counts it as overlapping.
    is_counted: bool,
    /// Its id, if its cell keeps its age.
    noted_as: Option<TurnId>,
    /// Until the second poll.
    first_wake: Option<Arc<FirstWake>>,
}

/// The waker of a turn's first poll, which comes before the set has given the turn one.
#[derive(Default)]
struct FirstWake {
    has_come: AtomicBool,
    set: AtomicWaker,
}

impl Wake for FirstWake {
    fn wake(self: Arc<Self>) {
        self.has_come.store(true, Ordering::Release);
        self.set.wake();
    }
}

impl<'a> OverlappingTurn<'a> {
    pub(super) fn new(
        cell: &Arc<ActorCell>,
        mut turn: Turn,
        source: Option<FeedSource>,
        start: impl FnOnce(&mut Turn) -> Overlapping<'a>,
    ) -> Self {
        Self {
            future: Some(start(&mut turn)),
            span: turn.span.take(),
            turn,
            cell: Arc::clone(cell),
            source,
            is_counted: false,
            noted_as: None,
            first_wake: None,
        }
    }

    /// Runs it up to its first await and leaves the rest to `others`, which must be polled next.
    ///
    /// The set would poll older turns first and may stop short of this one, which could then be
    /// overtaken by the next message, or dropped before its handler had started.
    pub(super) fn start_among(mut self, others: &FuturesUnordered<Self>) -> Option<Interruption> {
        let first_wake = Arc::<FirstWake>::default();
        let waker = Waker::from(Arc::clone(&first_wake));
        if let Poll::Ready(outcome) = self.advance(&mut task::Context::from_waker(&waker)) {
            return outcome.err();
        }
        self.first_wake = Some(first_wake);
        self.noted_as = self.turn.turn_id.filter(|turn| self.cell.note_overlapping(*turn));
        if self.source.is_none() {
            self.is_counted = true;
            self.cell.mailbox().count_overlapping(1);
        }
        others.push(self);
        None
    }

    fn advance(&mut self, task: &mut task::Context<'_>) -> Poll<Result<(), Interruption>> {
        let Self { future, turn, span, cell, .. } = self;
        let _entered = TurnSpan::enter(span);
        cell.resume(turn.turn_id.expect("the turn has begun"));
        let running = future.as_mut().expect("polled after its end");
        let outcome =
            match run_guarded(cell, || running.as_mut().poll(task).map(|finish| finish(turn))) {
                Ok(Poll::Pending) => {
                    cell.complete_overlapping_step(false);
                    cell.complete_step();
                    return Poll::Pending;
                }
                Ok(Poll::Ready(())) => {
                    cell.complete_overlapping_step(true);
                    Ok(())
                }
                Err(failure) => {
                    TurnSpan::fail(span);
                    Err(Interruption::Failed(failure))
                }
            };
        discard(future.take());
        Poll::Ready(turn.end_hosted(cell, outcome))
    }
}

impl Future for OverlappingTurn<'_> {
    type Output = Result<(), Interruption>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        // The set polls whatever is pushed, and that would cut a `yield_now` short.
        if let Some(first_wake) = &self.first_wake {
            first_wake.set.register(task.waker());
            if !first_wake.has_come.load(Ordering::Acquire) {
                return Poll::Pending;
            }
            self.first_wake = None;
        }
        let polled = self.advance(task);
        if polled.is_pending() {
            tokio_internals::wake_if_spent(task);
        }
        polled
    }
}

impl Drop for OverlappingTurn<'_> {
    fn drop(&mut self) {
        discard(self.future.take());
        self.turn.abandon(&self.cell);
        if let Some(turn) = self.noted_as {
            self.cell.end_overlapping(turn);
        }
        if self.is_counted {
            self.cell.mailbox().count_overlapping(-1);
        }
    }
}
