//! What an activation does between its turns: seal its state, wait for the store, or leave.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use actors_core::__private::{Pulse, Steward};
use tokio::{
    sync::oneshot,
    task::unconstrained,
    time::{Sleep, sleep},
};

use super::{Home, Leave};
use crate::{
    Grain, Stored,
    grain::Durability,
    site::Phase,
    state::{Journal, Standing},
};

pub(super) struct Minder<G: Grain> {
    home: Arc<Home<G>>,
    pulse: Pulse,
    /// Under checkpoints: the turns handled before the first unsealed change, and when it is due.
    window: Option<(u64, Pin<Box<Sleep>>)>,
    /// Under checkpoints: the turns whose changes are sealed but not committed.
    unconfirmed: u64,
    /// Ends a passivation's wait for open replies and reentrant turns.
    patience: Option<Pin<Box<Sleep>>>,
    /// While the silo has no permit.
    suspension: Option<oneshot::Receiver<bool>>,
}

/// A timer that wakes the task, so that it can be looked at without being polled.
fn alarm(after: Duration, task: &mut Context<'_>) -> Pin<Box<Sleep>> {
    let mut timer = Box::pin(sleep(after));
    if pin!(unconstrained(timer.as_mut())).poll(task).is_ready() {
        task.waker().wake_by_ref();
    }
    timer
}

impl<G: Grain> Minder<G> {
    pub(super) fn new(home: Arc<Home<G>>, pulse: Pulse) -> Box<Self> {
        Box::new(Self {
            home,
            pulse,
            window: None,
            unconfirmed: 0,
            patience: None,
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
        let standing = journal.standing();
        if standing.has_failed {
            return Poll::Ready(false);
        }
        let must_wait = match G::__GRAIN.durability {
            Durability::Reply => Self::holds_too_many(standing),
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
            (u64::from(G::__GRAIN.checkpoint_turns), self.pulse.stats().handled());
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
        let is_wanted =
            standing.held_on_dirty > 0 || self.home.kind.site.has_reached(Phase::Closing);
        if turns >= most || timer.is_elapsed() || is_wanted {
            Stored::seal(stored, journal);
            self.window = None;
            self.unconfirmed += std::mem::take(&mut turns);
        }
        turns + self.unconfirmed >= most
    }

    fn is_due_to_leave(&self) -> bool {
        match self.home.request() {
            Some(Leave::Now) => true,
            Some(Leave::After(mark)) => self.pulse.queued_before(mark) <= 0,
            Some(Leave::IfIdle(_)) | None => false,
        }
    }

    #[cold]
    fn leaves(&mut self, owes: &dyn Fn() -> bool, task: &mut Context<'_>) -> bool {
        if let Some(Leave::IfIdle(last_call)) = self.home.request() {
            if self.home.last_call() == last_call && !self.pulse.has_mail() && !owes() {
                return true;
            }
            self.home.withdraw_request(|leave| matches!(leave, Leave::IfIdle(_)));
        }
        let is_closing = self.home.kind.site.has_reached(Phase::Closing);
        if !(self.is_due_to_leave() || (is_closing && !self.pulse.has_mail())) {
            return false;
        }
        if self.home.kind.site.has_reached(Phase::Hurrying) && self.pulse.load() == 0 {
            return true;
        }
        // Other turns go on meanwhile, as those may be what gives the answers.
        !owes()
            || self
                .patience
                .get_or_insert_with(|| alarm(self.pulse.stop_timeout(), task))
                .is_elapsed()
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

impl<G: Grain> Steward<G> for Minder<G> {
    fn poll_turn(
        &mut self,
        state: &mut G,
        owes: &dyn Fn() -> bool,
        task: &mut Context<'_>,
    ) -> Poll<bool> {
        let is_good = ready!(self.poll_journal(state, task)) && ready!(self.poll_permit(task));
        let may_leave = self.home.is_leaving() || self.home.kind.site.has_reached(Phase::Closing);
        Poll::Ready(is_good && !(may_leave && self.leaves(owes, task)))
    }

    fn can_wait(&self) -> bool {
        let standing =
            self.home.journal.as_ref().filter(|it| !it.is_clean()).map(|it| it.standing());
        !self.is_due_to_leave()
            && self.home.permit.as_ref().is_none_or(|permit| permit.holds())
            && standing.is_none_or(|it| !it.has_failed && !Self::holds_too_many(it))
            && self.window.as_ref().is_none_or(|(_, timer)| !timer.is_elapsed())
    }

    /// No answer may wait for this turn, which could be waiting for that answer's caller.
    fn before_long_turn(&mut self, state: &mut G) {
        self.seal_for_replies(state, |_| false);
    }

    /// The end of a write wakes the task, so the state need not be encoded more than once for each.
    fn before_pause(&mut self, state: &mut G) {
        self.seal_for_replies(state, |journal| journal.standing().is_writing);
    }
}
