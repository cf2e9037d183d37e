//! What an activation does between its turns: seal its state, wait for the store, or leave.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use actors_core::__private::host::{CellRef, InFlight, OverlapLimit, TurnHooks};
use tokio::sync::oneshot;

use super::{
    Home,
    leaving::{Alarm, Leaving, alarm},
};
use crate::{
    Grain, Stored,
    grain::Durability,
    state::{Journal, Standing},
};

pub(super) struct Minder<G: Grain> {
    home: Arc<Home<G>>,
    cell_ref: CellRef,
    /// Under checkpoints: the turns handled before the first unsealed change, and when it is due.
    window: Option<(u64, Alarm)>,
    /// Under checkpoints: the turns whose changes are sealed but not committed.
    unconfirmed: u64,
    leaving: Option<Box<Leaving>>,
    /// The handler of the exclusive async turn that is running.
    running: Option<usize>,
    /// While the silo has no permit.
    suspension: Option<oneshot::Receiver<bool>>,
}

impl<G: Grain> Minder<G> {
    pub(super) fn new(home: Arc<Home<G>>, cell_ref: CellRef) -> Box<Self> {
        Box::new(Self {
            home,
            cell_ref,
            window: None,
            unconfirmed: 0,
            leaving: None,
            running: None,
            suspension: None,
        })
    }

    fn holds_too_many(standing: Standing) -> bool {
        standing.held >= G::__SETTINGS.max_in_flight
    }

    /// Ready with whether the silo is still a member.
    #[inline]
    fn poll_permit(&mut self, task: &mut Context<'_>) -> Poll<bool> {
        while let Some(permit) = self.home.permit.as_ref().filter(|permit| !permit.holds()) {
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
    fn poll_journal(&mut self, state: &mut G, task: &mut Context<'_>) -> Poll<bool> {
        let (Some(journal), Some(stored)) = (&self.home.journal, G::__stored(state)) else {
            return Poll::Ready(true);
        };
        Stored::adopt(stored, journal);
        if journal.is_clean() {
            (self.window, self.unconfirmed) = (None, 0);
            return Poll::Ready(true);
        }
        let unsealed_turns = journal.dirt.end_turn();
        let standing = journal.standing();
        if standing.has_failed {
            return Poll::Ready(false);
        }
        let must_wait = match G::__GRAIN.durability {
            Durability::Reply => {
                // Bounds what a panic undoes.
                if unsealed_turns >= G::__SETTINGS.max_in_flight as u64 {
                    Stored::seal(stored, journal);
                }
                Self::holds_too_many(standing)
            }
            Durability::Checkpoint => self.checkpoint(&Arc::clone(journal), stored, standing, task),
        };
        if must_wait { Poll::Pending } else { Poll::Ready(true) }
    }

    /// Seals the state if it is time, and says whether one more turn would overrun the window.
    fn checkpoint(
        &mut self,
        journal: &Arc<Journal>,
        stored: &Stored<G::State>,
        standing: Standing,
        task: &mut Context<'_>,
    ) -> bool {
        let (most, handled) =
            (u64::from(G::__GRAIN.checkpoint_turns), self.cell_ref.stats().handled());
        if standing.is_committed {
            self.unconfirmed = 0;
        }
        if !journal.is_dirty() {
            self.window = None;
            return self.unconfirmed >= most;
        }
        let (before, timer) = self.window.get_or_insert_with(|| {
            (handled.saturating_sub(1), alarm(G::__GRAIN.checkpoint_interval, task))
        });
        let mut turns = handled - *before;
        // A shutdown's deadline may come before this grain's passivation does.
        let is_wanted = standing.held_on_dirty > 0 || self.home.kind.is_closing();
        if turns >= most || timer.is_elapsed() || is_wanted {
            Stored::seal(stored, journal);
            self.window = None;
            self.unconfirmed += std::mem::take(&mut turns);
        }
        turns + self.unconfirmed >= most
    }

    #[inline]
    fn note_running(&mut self, handler: Option<usize>) {
        self.running = handler;
        self.home.journal.iter().for_each(|journal| journal.note_running(handler));
    }

    fn may_leave(&self) -> bool {
        self.home.is_stopping() || self.home.kind.is_closing()
    }

    fn seal_for_replies(&self, state: &mut G, unless: impl FnOnce(&Journal) -> bool) {
        if G::__GRAIN.durability == Durability::Reply
            && let (Some(journal), Some(stored)) = (&self.home.journal, G::__stored(state))
            && journal.is_dirty()
            && !unless(journal)
        {
            Stored::seal(stored, journal);
        }
    }
}

impl<G: Grain> TurnHooks<G> for Minder<G> {
    fn poll_turn(
        &mut self,
        state: &mut G,
        unfinished: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> Poll<bool> {
        self.note_running(None);
        let is_good = ready!(self.poll_journal(state, task)) && ready!(self.poll_permit(task));
        let leaves = is_good
            && self.may_leave()
            && self.leaving.get_or_insert_default().leaves(
                &self.home,
                &self.cell_ref,
                unfinished,
                task,
            );
        Poll::Ready(is_good && !leaves)
    }

    fn overlap_limit(&self) -> OverlapLimit {
        self.leaving.as_ref().map_or(OverlapLimit::Open, |leaving| leaving.overlap_limit)
    }

    fn can_wait(&self) -> bool {
        let standing =
            self.home.journal.as_ref().filter(|it| !it.is_clean()).map(|it| it.standing());
        let is_due_to_leave = || {
            let unseen = Leaving::default();
            let leaving = self.leaving.as_deref().unwrap_or(&unseen);
            !self.cell_ref.has_messages() || leaving.is_due_for_a_look(&self.home, &self.cell_ref)
        };
        !(self.may_leave() && is_due_to_leave())
            && self.home.permit.as_ref().is_none_or(|permit| permit.holds())
            && standing.is_none_or(|it| !it.has_failed && !Self::holds_too_many(it))
            && self.window.as_ref().is_none_or(|(_, timer)| !timer.is_elapsed())
    }

    /// No answer may wait for this turn, which could be waiting for that answer's caller.
    fn before_long_turn(&mut self, state: &mut G, handler: Option<usize>) {
        if handler.is_some_and(|handler| !G::HANDLERS[handler].may_await) {
            return;
        }
        self.note_running(handler);
        let quick = handler.filter(|handler| !self.home.kind.suspensions.expect(*handler));
        self.seal_for_replies(state, |journal| {
            quick.is_some_and(|it| journal.is_worth_putting_off(it))
        });
    }

    fn after_suspension(&mut self) {
        self.running.take().inspect(|handler| self.home.kind.suspensions.note(*handler));
    }

    /// A turn that has not touched the state has left it as good as it was.
    fn after_failure(&mut self, state: &mut G) {
        if let (Some(journal), Some(stored)) = (&self.home.journal, G::__stored(state)) {
            Stored::adopt(stored, journal);
            if !journal.dirt.is_suspect() {
                Stored::seal(stored, journal);
            }
        }
    }

    /// The end of a write wakes the task, so the state need not be encoded more than once for each.
    fn before_pause(&mut self, state: &mut G) {
        self.seal_for_replies(state, |journal| journal.standing().is_writing);
    }
}
