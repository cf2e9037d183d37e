//! What an activation does between its turns: seal its state, wait for the store, or leave.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use actors_core::__private::host::{CellRef, InFlight, OverlapLimit, TurnHooks};
use tokio::sync::oneshot;

use super::{
    ActivationShared,
    passivation::{Passivation, Timer, start_timer},
};
use crate::{
    Grain, Stored,
    grain::Durability,
    persistence::{CommitPipeline, PipelineStatus},
};

pub(super) struct GrainTurnHooks<G: Grain> {
    shared: Arc<ActivationShared<G>>,
    cell_ref: CellRef,
    /// Under checkpoints: the turns handled before the first unsealed change, and when it is due.
    window: Option<(u64, Timer)>,
    /// Under checkpoints: the turns whose changes are sealed but not committed.
    unconfirmed: u64,
    passivation: Option<Box<Passivation>>,
    /// The handler of the exclusive async turn that is running.
    running: Option<usize>,
    /// While the silo has no permit.
    suspension: Option<oneshot::Receiver<bool>>,
}

impl<G: Grain> GrainTurnHooks<G> {
    pub(super) fn new(shared: Arc<ActivationShared<G>>, cell_ref: CellRef) -> Box<Self> {
        Box::new(Self {
            shared,
            cell_ref,
            window: None,
            unconfirmed: 0,
            passivation: None,
            running: None,
            suspension: None,
        })
    }

    fn holds_too_many(status: PipelineStatus) -> bool {
        status.held >= G::__SETTINGS.max_in_flight
    }

    /// Ready with whether the silo is still a member.
    #[inline]
    fn poll_permit(&mut self, task: &mut Context<'_>) -> Poll<bool> {
        while let Some(permit) = self.shared.permit.as_ref().filter(|permit| !permit.holds()) {
            let regained = ready!(
                Pin::new(self.suspension.get_or_insert_with(|| permit.regained())).poll(task)
            );
            self.suspension = None;
            if regained != Ok(true) {
                return Poll::Ready(false);
            }
        }
        Poll::Ready(true)
    }

    /// Ready with whether the state is still good.
    #[inline]
    fn poll_pipeline(&mut self, state: &mut G, task: &mut Context<'_>) -> Poll<bool> {
        let (Some(pipeline), Some(stored)) = (&self.shared.pipeline, G::__stored(state)) else {
            return Poll::Ready(true);
        };
        Stored::attach(stored, pipeline);
        if pipeline.is_clean() {
            (self.window, self.unconfirmed) = (None, 0);
            return Poll::Ready(true);
        }
        let unstaged_turns = pipeline.dirty_turns.end_turn();
        let status = pipeline.status();
        if status.has_failed {
            return Poll::Ready(false);
        }
        let must_wait = match G::__GRAIN.durability {
            Durability::Reply => {
                // Bounds what a panic undoes.
                if unstaged_turns >= G::__SETTINGS.max_in_flight as u64 {
                    Stored::stage(stored, pipeline);
                }
                Self::holds_too_many(status)
            }
            Durability::Checkpoint => self.checkpoint(&Arc::clone(pipeline), stored, status, task),
        };
        if must_wait { Poll::Pending } else { Poll::Ready(true) }
    }

    /// Seals the state if it is time, and says whether one more turn would overrun the window.
    fn checkpoint(
        &mut self,
        pipeline: &Arc<CommitPipeline>,
        stored: &Stored<G::State>,
        status: PipelineStatus,
        task: &mut Context<'_>,
    ) -> bool {
        let (most, handled) =
            (u64::from(G::__GRAIN.checkpoint_turns), self.cell_ref.stats().handled());
        if status.is_committed {
            self.unconfirmed = 0;
        }
        if !pipeline.is_dirty() {
            self.window = None;
            return self.unconfirmed >= most;
        }
        let (before, timer) = self.window.get_or_insert_with(|| {
            (handled.saturating_sub(1), start_timer(G::__GRAIN.checkpoint_interval, task))
        });
        let mut turns = handled - *before;
        // A shutdown's deadline may come before this grain's passivation does.
        let is_wanted = status.held_on_dirty > 0 || self.shared.grain_type.is_passivating_all();
        if turns >= most || timer.is_elapsed() || is_wanted {
            Stored::stage(stored, pipeline);
            self.window = None;
            self.unconfirmed += std::mem::take(&mut turns);
        }
        turns + self.unconfirmed >= most
    }

    #[inline]
    fn note_running(&mut self, handler: Option<usize>) {
        self.running = handler;
        self.shared.pipeline.iter().for_each(|pipeline| pipeline.note_running(handler));
    }

    fn may_passivate(&self) -> bool {
        self.shared.is_stopping() || self.shared.grain_type.is_passivating_all()
    }

    fn stage_for_replies(&self, state: &mut G, unless: impl FnOnce(&CommitPipeline) -> bool) {
        if G::__GRAIN.durability == Durability::Reply
            && let (Some(pipeline), Some(stored)) = (&self.shared.pipeline, G::__stored(state))
            && pipeline.is_dirty()
            && !unless(pipeline)
        {
            Stored::stage(stored, pipeline);
        }
    }
}

impl<G: Grain> TurnHooks<G> for GrainTurnHooks<G> {
    fn poll_turn(
        &mut self,
        state: &mut G,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> Poll<bool> {
        self.note_running(None);
        let is_good = ready!(self.poll_pipeline(state, task)) && ready!(self.poll_permit(task));
        let is_ready = is_good
            && self.may_passivate()
            && self.passivation.get_or_insert_default().is_ready(
                &self.shared,
                &self.cell_ref,
                in_flight,
                task,
            );
        Poll::Ready(is_good && !is_ready)
    }

    fn overlap_limit(&self) -> OverlapLimit {
        self.passivation
            .as_ref()
            .map_or(OverlapLimit::Open, |passivation| passivation.overlap_limit)
    }

    fn can_wait(&self) -> bool {
        let status = self
            .shared
            .pipeline
            .as_ref()
            .filter(|pipeline| !pipeline.is_clean())
            .map(|pipeline| pipeline.status());
        let is_due_to_passivate = || {
            let unseen = Passivation::default();
            let passivation = self.passivation.as_deref().unwrap_or(&unseen);
            !self.cell_ref.has_messages() || passivation.needs_poll(&self.shared, &self.cell_ref)
        };
        !(self.may_passivate() && is_due_to_passivate())
            && self.shared.permit.as_ref().is_none_or(|permit| permit.holds())
            && status.is_none_or(|status| !status.has_failed && !Self::holds_too_many(status))
            && self.window.as_ref().is_none_or(|(_, timer)| !timer.is_elapsed())
    }

    /// No answer may wait for this turn, which could be waiting for that answer's caller.
    fn before_long_turn(&mut self, state: &mut G, handler: Option<usize>) {
        if handler.is_some_and(|handler| !G::HANDLERS[handler].may_await) {
            return;
        }
        self.note_running(handler);
        let quick = handler.filter(|handler| !self.shared.grain_type.suspensions.expect(*handler));
        self.stage_for_replies(state, |pipeline| {
            quick.is_some_and(|handler| pipeline.is_worth_deferring(handler))
        });
    }

    fn after_suspension(&mut self) {
        self.running.take().inspect(|handler| self.shared.grain_type.suspensions.note(*handler));
    }

    /// A turn that has not touched the state has left it as good as it was.
    fn after_failure(&mut self, state: &mut G) {
        if let (Some(pipeline), Some(stored)) = (&self.shared.pipeline, G::__stored(state)) {
            Stored::attach(stored, pipeline);
            if !pipeline.dirty_turns.may_be_half_changed() {
                Stored::stage(stored, pipeline);
            }
        }
    }

    /// The end of a write wakes the task, so the state need not be encoded more than once for each.
    fn before_pause(&mut self, state: &mut G) {
        self.stage_for_replies(state, |pipeline| pipeline.status().is_writing);
    }
}
