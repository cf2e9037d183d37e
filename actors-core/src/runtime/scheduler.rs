//! Picks an actor's next turn, from its mailbox or its feeds, and decides when it yields its thread.
//!
//! The mailbox and the feeds alternate, so neither starves the other. A call that cannot start yet stays
//! first in its source. That happens at `max_in_flight`, during a run of interleaved turns, and while the
//! incarnation is stopping.

use std::{
    cell::Cell,
    collections::VecDeque,
    task::{self, Poll},
};

use futures::future::BoxFuture;
use tokio::task::coop;

use super::{
    batch::Batch,
    feeds::{FeedCall, FeedSource, Feeds},
    guarded::Interruption,
    hooks::log_failure,
    overlap::ReentrantTurns,
    pool_worker::PoolWorker,
    turn_hooks::{OverlapLimit, TurnHooks},
};
use crate::{
    Context,
    cell::{ActorCell, Work, reply_channel::ReplyTo},
    config::Mode,
    dispatch::{ActorInbox, Envelope, Handlers},
    error::discard,
    mailbox::{Park, Popped},
    sys::{clock, tokio_internals::wake_after_others},
};

pub(super) struct Scheduler<A: Handlers> {
    pub(super) inbox: ActorInbox<A>,
    pub(super) batch: Batch,
    /// `None` as long as the actor only takes one message at a time from a mailbox of its own.
    pub(super) extras: Option<Box<Extras<A>>>,
}

/// What only some actors need: those with a pool, a host, feeds or overlapping turns.
pub(super) struct Extras<A: Handlers> {
    pub(super) worker: Option<PoolWorker>,
    pub(super) hooks: Option<Box<dyn TurnHooks<A>>>,
    feeds: Option<Feeds<A>>,
    /// A feed's call that could not start yet.
    due: Option<FeedCall<A>>,
    /// Of the turn that has been picked, if a feed made it. An overlapping turn takes it along.
    pub(super) source: Option<FeedSource>,
    pub(super) mailbox_goes_next: bool,
    /// The host has a turn of its own, and whether that comes before the next from the mailbox or a feed.
    pub(super) host_has_turn: bool,
    pub(super) host_goes_next: bool,
    /// The host is not ready for the mailbox's first message.
    pub(super) is_held_by_host: bool,
    pub(super) reentrants: Option<ReentrantTurns<A>>,
    /// Failures of overlapping turns and feeds, which are handled between exclusive turns.
    pub(super) failures: VecDeque<Interruption>,
    /// The incarnation takes no more from the mailbox.
    pub(super) stopping: bool,
    /// Ready when a stopping actor has waited long enough for its open replies.
    stop_timer: Option<BoxFuture<'static, ()>>,
    /// Only the turns in progress still keep the incarnation from ending.
    drained: bool,
}

impl<A: Handlers> Extras<A> {
    fn new(worker: Option<PoolWorker>) -> Self {
        Self {
            worker,
            hooks: None,
            feeds: None,
            due: None,
            source: None,
            mailbox_goes_next: false,
            host_has_turn: false,
            host_goes_next: false,
            is_held_by_host: false,
            reentrants: None,
            failures: VecDeque::new(),
            stopping: false,
            stop_timer: None,
            drained: false,
        }
    }

    pub(super) fn overlap_limit(&self) -> OverlapLimit {
        match &self.hooks {
            Some(hooks) => hooks.overlap_limit(),
            None if self.drained => OverlapLimit::EndFeeds,
            None => OverlapLimit::Open,
        }
    }

    /// Feeds and the mailbox take turns, and one whose call cannot start yet keeps its place.
    fn pick(
        &mut self,
        inbox: &mut ActorInbox<A>,
        cx: &Context<A>,
        task: &task::Context<'_>,
        wanted: &impl Fn(Mode) -> bool,
    ) -> Pick<A> {
        // A call that only waits for `max_in_flight` loses nothing if an exclusive turn goes by.
        let may_pass = wanted(Mode::Sync);
        if !self.mailbox_goes_next {
            return match self.take_due(cx, wanted) {
                Some(Pick::Unwanted) if may_pass => self.take_message(inbox, task, wanted),
                Some(pick) => pick,
                None => self.take_message(inbox, task, wanted),
            };
        }
        let pick = self.take_message(inbox, task, wanted);
        self.mailbox_goes_next = matches!(pick, Pick::Unwanted);
        match pick {
            Pick::Unwanted if may_pass => self.take_due(cx, wanted).unwrap_or(pick),
            Pick::Asleep | Pick::Drained if self.due.is_some() => Pick::Again,
            pick => pick,
        }
    }

    fn take_message(
        &mut self,
        inbox: &mut ActorInbox<A>,
        task: &task::Context<'_>,
        wanted: &impl Fn(Mode) -> bool,
    ) -> Pick<A> {
        if self.stopping {
            return Pick::Drained;
        }
        let is_held = Cell::new(false);
        let popped = inbox.pop_if(|envelope| {
            let is_wanted = wanted(envelope.handler().mode);
            if is_wanted && let Some((attachment, _)) = envelope.header.attachment() {
                let hooks = self.hooks.as_ref();
                is_held.set(hooks.is_some_and(|hooks| !hooks.may_take(attachment, task.waker())));
            }
            is_wanted && !is_held.get()
        });
        self.is_held_by_host = is_held.get();
        match popped {
            Popped::Item(envelope) => Pick::Turn(envelope),
            Popped::Unwanted => Pick::Unwanted,
            Popped::Nothing => {
                if let Some(worker) = &mut self.worker {
                    worker.mark_idle(task.waker());
                }
                inbox.park().into()
            }
        }
    }

    fn take_due(&mut self, cx: &Context<A>, wanted: &impl Fn(Mode) -> bool) -> Option<Pick<A>> {
        if self.due.is_none() && cx.cell.is_feed_ready() {
            match self.feeds.get_or_insert_with(|| Feeds::new(&cx.cell)).next(&cx.cell) {
                Ok(due) => self.due = due,
                Err(failure) => {
                    self.failures.push_back(Interruption::Failed(failure));
                    return Some(Pick::Again);
                }
            }
        }
        let due = self.due.take()?;
        let mode = A::HANDLERS[A::handler_index(&due.message)].mode;
        // Such a feed could keep some turn running for ever.
        let overlap_limit = if mode.overlaps() { self.overlap_limit() } else { OverlapLimit::Open };
        let (is_last, is_item) = (overlap_limit >= OverlapLimit::EndFeeds, due.is_item());
        let is_paused = overlap_limit == OverlapLimit::PauseTimers && !is_item;
        if is_last && !is_item {
            due.cancel_feed();
        }
        if due.is_cancelled() || (is_paused && matches!(due.source, FeedSource::Interval { .. })) {
            due.discard(&cx.cell);
            return Some(Pick::Again);
        }
        if is_paused || !wanted(mode) {
            self.due = Some(due);
            return Some(Pick::Unwanted);
        }
        if is_last {
            due.cancel_feed();
        }
        due.source.note_activity();
        (self.source, self.mailbox_goes_next) = (Some(due.source), true);
        Some(Pick::Turn(Envelope::new(due.message, ReplyTo::default())))
    }
}

pub(super) enum Pick<A: Handlers> {
    Turn(Envelope<A>),
    /// The next turn cannot start yet.
    Unwanted,
    /// Nothing yet, but nobody will wake the task for what is coming.
    Again,
    Asleep,
    /// Nothing more will come from the mailbox.
    Drained,
}

impl<A: Handlers> From<Park> for Pick<A> {
    #[inline]
    fn from(park: Park) -> Self {
        match park {
            Park::Asleep => Self::Asleep,
            Park::Busy => Self::Again,
            Park::Drained => Self::Drained,
        }
    }
}

impl<A: Handlers> Scheduler<A> {
    pub(super) fn new(inbox: ActorInbox<A>) -> Self {
        Self { inbox, batch: Batch::default(), extras: None }
    }

    pub(super) fn extras(&mut self) -> &mut Extras<A> {
        self.extras.get_or_insert_with(|| Box::new(Extras::new(None)))
    }

    pub(super) fn worker(&mut self) -> Option<&mut PoolWorker> {
        self.extras.as_mut()?.worker.as_mut()
    }

    pub(super) fn take_worker(&mut self) -> Option<PoolWorker> {
        self.extras.as_mut()?.worker.take()
    }

    /// Takes a unit of the batch and of Tokio's budget. If either is spent, the task is woken later.
    #[inline]
    pub(super) fn poll_fair_share(
        &mut self,
        cell: &ActorCell,
        task: &mut task::Context<'_>,
    ) -> Poll<coop::RestoreOnPending> {
        if self.batch.admit(cell.settings()) {
            return coop::poll_proceed(task);
        }
        wake_after_others(task);
        Poll::Pending
    }

    /// The next turn, if its mode is `wanted`.
    pub(super) fn pick(
        &mut self,
        cx: &Context<A>,
        task: &task::Context<'_>,
        wanted: impl Fn(Mode) -> bool,
    ) -> Pick<A> {
        let Self { inbox, extras, .. } = self;
        let extras = extras.get_or_insert_with(|| Box::new(Extras::new(None)));
        let pick = extras.pick(inbox, cx, task, &wanted);
        if !matches!(pick, Pick::Asleep | Pick::Again) {
            self.mark_busy();
        }
        pick
    }

    /// Whether no turn is under way or queued, and the incarnation would take another.
    pub(super) fn is_idle(&self) -> bool {
        self.inbox.mailbox().is_idle()
            && self
                .extras
                .as_ref()
                .is_none_or(|extras| extras.reentrant_turns() == 0 && !extras.stopping)
    }

    /// Lets other workers of the pool, if any, take from the mailbox.
    pub(super) fn mark_busy(&mut self) {
        if let Some(worker) = self.extras.as_mut().and_then(|extras| extras.worker.as_mut()) {
            worker.mark_busy(&mut self.inbox);
        }
    }

    /// Whether a feed may have a call that [`Self::pick`] has not seen.
    pub(super) fn has_feed_call(&self, cell: &ActorCell) -> bool {
        // A drained actor drops a timer's call that waits, and so gets to the next.
        let is_held = |extras: &Extras<A>| {
            extras.due.as_ref().is_some_and(|due| due.is_item() || !extras.drained)
        };
        cell.is_feed_ready() && !self.extras.as_deref().is_some_and(is_held)
    }

    /// For an incarnation that takes no more messages. Ready when its open replies are sent or
    /// `stop_timeout` has passed, and its reentrant turns have ended.
    pub(super) fn poll_drained(
        &mut self,
        cell: &ActorCell,
        task: &mut task::Context<'_>,
    ) -> Poll<()> {
        if self.extras.as_ref().is_none_or(|extras| !extras.drained) {
            task::ready!(self.poll_replies(cell, task));
        }
        let Some(extras) = &mut self.extras else { return Poll::Ready(()) };
        extras.drained = true;
        if extras.reentrant_turns() > 0 { Poll::Pending } else { Poll::Ready(()) }
    }

    fn poll_replies(&mut self, cell: &ActorCell, task: &mut task::Context<'_>) -> Poll<()> {
        if cell.cold_if_any().is_none_or(|cold| cold.replies.poll_drained(task.waker()).is_ready())
        {
            return Poll::Ready(());
        }
        let timer = self
            .extras()
            .stop_timer
            .get_or_insert_with(|| Box::pin(clock::sleep(cell.settings().stop_timeout)));
        timer.as_mut().poll(task)
    }

    /// Ends the feeds and overlapping turns of this incarnation.
    pub(super) fn clear(&mut self, cell: &ActorCell) {
        cell.begin(Work::DROP);
        self.mark_busy();
        if let Some(extras) = &mut self.extras {
            let fresh = Extras::new(extras.worker.take());
            let mut ended = std::mem::replace(&mut **extras, fresh);
            for failure in ended.failures.drain(..).filter_map(Interruption::into_failure) {
                log_failure(cell, &failure);
            }
            if let Some(due) = ended.due.take() {
                due.discard(cell);
            }
            discard(ended);
        }
        if let Some(cold) = cell.cold_if_any() {
            let unseen = std::mem::take(&mut *cold.new_feeds.lock());
            drop(unseen);
            cold.tasks.reopen();
        }
    }
}
