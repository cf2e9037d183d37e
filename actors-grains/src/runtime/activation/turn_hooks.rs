//! What an activation does between its turns: stage its state, wait for the store, or passivate.
//!
//! To *stage* the state is to encode it and queue it for a commit (`persistence/pipeline.rs`). Encoding
//! costs more than most turns, so one staging covers as many turns as it can.
//!
//! With the default durability, `reply`, replies are held until their commit, and the state is staged:
//!
//! - before the task gives its thread back, unless a write is under way. That write's end wakes the
//!   task, which then comes here again, so no change is left dirty.
//! - before a turn that may await, since the state cannot be read until that turn ends. A large state
//!   skips this before a handler that is not expected to suspend.
//! - after `max_in_flight` turns that changed it. With that many replies held, the next turn waits.
//!
//! With checkpoints, only the reply to a reminder or to a call with an idempotency key is held. The state is
//! staged for that, for a message that was sent or consumed, or after `checkpoint_turns` turns or
//! `checkpoint_interval`. The next turn waits if it would put more than `checkpoint_turns` at risk.
//!
//! With either, the next turn waits while too many bytes of messages and rows are not committed.
//!
//! While a transaction has locked the grain, `locked.rs` decides instead, and nothing is staged.
//!
//! `G::__GRAIN` has the settings that only grains have, and `G::__SETTINGS` those of any actor.
//!
//! Next, `persistence/storage.rs` writes what is staged.

use std::{
    any::Any,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
};

use actors_core::__private::{
    host::{ActorHost, CellRef, Envelope, InFlight, NextStep, OverlapLimit, TurnHooks},
    macros::Mode,
};
use tokio::sync::oneshot;

use super::{
    ActivationShared, StateField,
    inbox::Inbox,
    locked::LockedTurns,
    passivation::{Passivation, Timer, start_timer},
};
use crate::{
    Grain, Stored,
    grain::Durability,
    persistence::{CommitPipeline, PipelineStatus},
};

pub(super) struct GrainTurnHooks<G: Grain> {
    pub(super) shared: Arc<ActivationShared<G>>,
    pub(super) cell_ref: CellRef,
    checkpoint: Checkpoint,
    passivation: Option<Box<Passivation>>,
    /// `None` until the first hint.
    inbox: Option<Box<Inbox<G>>>,
    /// `None` unless the grain is locked, or is about to be.
    pub(super) locked: Option<Box<LockedTurns<G>>>,
    /// The handler of the exclusive async turn that is running.
    running: Option<usize>,
    /// Set while the silo's permit has lapsed.
    permit_regained: Option<oneshot::Receiver<bool>>,
}

/// What a crash would lose, under checkpoints.
#[derive(Default)]
struct Checkpoint {
    /// While the state is dirty: the count of handled turns from before it changed, and the timer for its
    /// checkpoint.
    window: Option<(u64, Timer)>,
    /// The turns whose changes are staged but not committed.
    unconfirmed: u64,
}

impl<G: Grain> GrainTurnHooks<G> {
    pub(super) fn new(shared: Arc<ActivationShared<G>>, cell_ref: CellRef) -> Box<Self> {
        let (checkpoint, passivation, inbox, locked, running, permit_regained) = Default::default();
        Box::new(Self {
            shared,
            cell_ref,
            checkpoint,
            passivation,
            inbox,
            locked,
            running,
            permit_regained,
        })
    }

    fn holds_too_many(status: PipelineStatus) -> bool {
        status.held >= G::__SETTINGS.max_in_flight
    }

    /// Ready with whether the silo is still a member.
    #[inline]
    pub(super) fn poll_permit(&mut self, task: &mut Context<'_>) -> Poll<bool> {
        while let Some(permit) = self.shared.missing_permit() {
            let regained = self.permit_regained.get_or_insert_with(|| permit.regained());
            let regained = ready!(Pin::new(regained).poll(task));
            self.permit_regained = None;
            if regained != Ok(true) {
                return Poll::Ready(false);
            }
        }
        Poll::Ready(true)
    }

    /// Ready with false if a commit has failed. Pending while the next turn must wait for the store.
    #[inline]
    fn poll_pipeline(&mut self, state: &mut G, task: &mut Context<'_>) -> Poll<bool> {
        let Some((pipeline, stored)) = self.shared.pipeline_and_state(state) else {
            return Poll::Ready(true);
        };
        if pipeline.is_clean() {
            self.checkpoint = Checkpoint::default();
            return Poll::Ready(true);
        }
        let dirty_turns = pipeline.dirty_turns.end_turn();
        let status = pipeline.status();
        if status.has_failed {
            return Poll::Ready(false);
        }
        let must_wait = match G::__GRAIN.durability {
            _ if status.has_too_many_effects => {
                Stored::stage(stored, pipeline);
                true
            }
            Durability::Reply => {
                // Bounds what a panic undoes.
                if dirty_turns >= G::__SETTINGS.max_in_flight as u64 {
                    Stored::stage(stored, pipeline);
                }
                Self::holds_too_many(status)
            }
            Durability::Checkpoint => self.checkpoint(&Arc::clone(pipeline), stored, status, task),
        };
        if must_wait { Poll::Pending } else { Poll::Ready(true) }
    }

    /// Stages the state if it is time, and says whether one more turn would overrun the window.
    fn checkpoint(
        &mut self,
        pipeline: &Arc<CommitPipeline>,
        stored: StateField<'_, G>,
        status: PipelineStatus,
        task: &mut Context<'_>,
    ) -> bool {
        let (most, handled) = (G::__GRAIN.checkpoint_turns.into(), self.cell_ref.stats().handled());
        let Checkpoint { window, unconfirmed } = &mut self.checkpoint;
        if status.is_committed {
            *unconfirmed = 0;
        }
        if !pipeline.is_dirty() {
            *window = None;
            return *unconfirmed >= most;
        }
        let (before, timer) = window.get_or_insert_with(|| {
            (handled.saturating_sub(1), start_timer(G::__GRAIN.checkpoint_interval, task))
        });
        let mut turns = handled - *before;
        // A held reply waits for this commit, and a shutdown's deadline may come before the passivation.
        let cannot_wait = status.held_on_dirty > 0
            || (status.has_dirty_messages && status.is_committed)
            || self.shared.grain_type.is_passivating_all();
        if turns >= most || timer.is_elapsed() || cannot_wait {
            Stored::stage(stored, pipeline);
            *window = None;
            *unconfirmed += std::mem::take(&mut turns);
        }
        turns + *unconfirmed >= most
    }

    #[inline]
    fn note_running(&mut self, handler: Option<usize>) {
        self.running = handler;
        if let Some(pipeline) = self.shared.pipeline.get() {
            pipeline.note_running(handler);
        }
    }

    fn stage_for_replies(&self, state: &mut G, unless: impl FnOnce(&CommitPipeline) -> bool) {
        if G::__GRAIN.durability == Durability::Reply
            && let Some(pipeline) = self.shared.pipeline.get()
            && pipeline.is_dirty()
            && !unless(pipeline)
        {
            Stored::stage(G::__stored(state).as_deref(), pipeline);
        }
    }

    pub(super) fn inbox(&mut self) -> &mut Inbox<G> {
        self.inbox.get_or_insert_with(|| Inbox::new(Arc::clone(&self.shared)))
    }

    /// What follows, if the incarnation goes on.
    #[inline(never)]
    fn poll_inbox(&mut self, state: &mut G, task: &mut Context<'_>) -> NextStep {
        let inbox = self.inbox();
        let next = inbox.poll(task);
        if inbox.must_stage() {
            self.shared.stage(state);
        }
        next
    }

    #[inline]
    pub(super) fn has_inbox_work(&self) -> bool {
        (self.shared.has_hint() || self.inbox.as_ref().is_some_and(|inbox| !inbox.is_idle()))
            && self.shared.grain_type.delivers_messages()
    }
}

impl<G: Grain> TurnHooks<G> for GrainTurnHooks<G> {
    fn poll_turn(
        &mut self,
        state: &mut G,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> Poll<NextStep> {
        self.note_running(None);
        if (self.locked.is_some() || self.shared.has_lock_requests())
            && let Some(next) = ready!(self.poll_lock(state, in_flight, task))
        {
            return Poll::Ready(next);
        }
        let has_inbox = self.inbox.is_some() || self.shared.has_hint();
        let next = if has_inbox { self.poll_inbox(state, task) } else { NextStep::Turn };
        let mut goes_on = ready!(self.poll_pipeline(state, task)) && ready!(self.poll_permit(task));
        if goes_on && self.shared.is_stopping() {
            if self.has_inbox_work() {
                self.shared.change_requests(|requests| requests.idle_since = None);
            }
            let passivation = self.passivation.get_or_insert_default();
            goes_on = !passivation.may_begin(&self.shared, &self.cell_ref, in_flight, task);
        }
        Poll::Ready(if goes_on { next } else { NextStep::End })
    }

    fn own_turn(&mut self) -> Option<Envelope<G>> {
        let call = self.locked.as_mut().and_then(|locked| locked.call.take());
        call.or_else(|| self.inbox.as_mut()?.next_turn())
    }

    fn may_take(&self, attachment: &dyn Any, task: &Waker) -> bool {
        self.shared.has_read_receipt(attachment, task)
    }

    fn attached_turn(&mut self, envelope: Envelope<G>) -> Option<Envelope<G>> {
        self.shared.begin_keyed_turn(envelope)
    }

    /// The `Err` consumes a durable message before `#[on_error]` runs, which may stage the state.
    fn after_error(&mut self) {
        if let Some(pipeline) = self.shared.pipeline.get().filter(|it| it.is_in_whole_turn()) {
            pipeline.end_whole_turn(true);
        }
    }

    /// Which overlapping turns may still start, while a passivation or a lock waits for the others.
    fn overlap_limit(&self) -> OverlapLimit {
        let limit = self.passivation.as_ref().map_or(OverlapLimit::Open, |it| it.overlap_limit);
        let is_paused = self.locked.as_ref().is_some_and(|locked| locked.awaits_reentrant_turns);
        if is_paused && limit < OverlapLimit::PauseAll { OverlapLimit::PauseAll } else { limit }
    }

    /// Whether more interleaved turns may start before `poll_turn` runs again.
    fn may_skip_poll(&self) -> bool {
        let Self { shared, cell_ref, passivation, checkpoint, inbox, .. } = self;
        let status = shared.busy_pipeline().map(|pipeline| pipeline.status());
        let needs_poll = || {
            passivation.as_deref().unwrap_or(&Passivation::default()).needs_poll(shared, cell_ref)
        };
        !(shared.is_stopping() && needs_poll())
            && shared.missing_permit().is_none()
            && shared.lock.get().is_none_or(|lock| !shared.is_locked() && !lock.is_due(cell_ref))
            && (!self.has_inbox_work() || inbox.as_ref().is_some_and(|it| it.gives_way(cell_ref)))
            && status.is_none_or(|status| {
                let has_effects_to_stage = status.has_dirty_messages || status.has_too_many_effects;
                !status.has_failed && !Self::holds_too_many(status) && !has_effects_to_stage
            })
            && checkpoint.window.as_ref().is_none_or(|(_, timer)| !timer.is_elapsed())
    }

    /// Stages the state before a turn that keeps it across awaits. Otherwise held replies would wait for
    /// that turn, and it might be waiting for one of their callers.
    fn before_long_turn(&mut self, state: &mut G, handler: Option<usize>) {
        if handler.is_some_and(|handler| !G::HANDLERS[handler].may_await) {
            return;
        }
        self.note_running(handler);
        if let Some(inbox) =
            self.inbox.as_mut().filter(|inbox| handler.is_none() && !inbox.is_idle())
        {
            inbox.give_way(self.cell_ref.end_position());
        }
        // A reentrant turn may end beside this one, with a reply that waits only for what is staged.
        let may_defer = || G::HANDLERS.iter().all(|handler| handler.mode != Mode::Reentrant);
        let suspensions = &self.shared.grain_type.suspensions;
        let unlikely_to_suspend =
            handler.filter(|handler| !suspensions.is_likely(*handler) && may_defer());
        self.stage_for_replies(state, |pipeline| {
            unlikely_to_suspend.is_some_and(|handler| pipeline.is_worth_deferring(handler))
        });
    }

    fn after_suspension(&mut self) {
        if let Some(handler) = self.running.take() {
            self.shared.grain_type.suspensions.note(handler);
        }
    }

    /// Earlier turns' changes are kept, unless the turn that failed has changed the state too.
    fn after_failure(&mut self, state: &mut G) {
        if let Some((pipeline, stored)) = self.shared.pipeline_and_state(state)
            && !pipeline.dirty_turns.may_be_half_changed()
        {
            Stored::stage(stored, pipeline);
        }
    }

    /// Stages the state before the task returns `Pending`, unless a write is under way. The end of that
    /// write wakes the task, so the state is encoded only once for each write.
    fn before_yield(&mut self, state: &mut G) {
        self.stage_for_replies(state, |pipeline| pipeline.status().is_writing);
    }
}
