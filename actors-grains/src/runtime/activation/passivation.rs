//! Whether a state leaves now, and what may still start while it waits to.
//!
//! A state that is to leave first waits for its reentrant turns and open replies. Other turns go on
//! meanwhile, as those may be what gives the answers, but no new overlapping ones may put the end off.

use std::{
    pin::{Pin, pin},
    task::Context,
    time::Duration,
};

use actors_core::__private::host::{CellRef, InFlight, OverlapLimit, Position};
use tokio::{
    task::unconstrained,
    time::{Sleep, sleep},
};

use super::{ActivationShared, requests::PassivationRequest};
use crate::{Grain, runtime::silo_shared::Phase};

/// A timer that wakes the task, so that it can be looked at without being polled.
pub(super) type Timer = Pin<Box<Sleep>>;

pub(super) fn start_timer(after: Duration, task: &mut Context<'_>) -> Timer {
    let mut timer = Box::pin(sleep(after));
    if pin!(unconstrained(timer.as_mut())).poll(task).is_ready() {
        task.waker().wake_by_ref();
    }
    timer
}

#[derive(Default)]
pub(super) struct Passivation {
    pub(super) overlap_limit: OverlapLimit,
    /// Ends an idle state's wait for its turns. It then stays.
    idle_deadline: Option<Timer>,
    /// Ends a stop's wait for turns and replies.
    stop_deadline: Option<Timer>,
    /// Ends the holding of mail, which a turn may be waiting for in a way that we cannot see.
    hold_deadline: Option<Timer>,
    /// Mail after this goes to another silo.
    hand_off: Option<Position>,
}

impl Passivation {
    /// Whether the mail that had to be handled first has been.
    fn is_past_its_messages<G: Grain>(
        &self,
        shared: &ActivationShared<G>,
        cell_ref: &CellRef,
    ) -> bool {
        let is_past = |position| cell_ref.queued_before(position) <= 0;
        self.hand_off.is_some_and(is_past)
            || match shared.passivation_request() {
                Some(PassivationRequest::Now) => true,
                Some(PassivationRequest::After(position)) => is_past(position),
                Some(PassivationRequest::IfIdle(_)) | None => false,
            }
    }

    /// Whether [`Self::is_ready`] has something to do, although there is mail.
    pub(super) fn needs_poll<G: Grain>(
        &self,
        shared: &ActivationShared<G>,
        cell_ref: &CellRef,
    ) -> bool {
        self.is_past_its_messages(shared, cell_ref)
            || (self.hand_off.is_none() && shared.grain_type.hands_off())
    }

    #[cold]
    pub(super) fn is_ready<G: Grain>(
        &mut self,
        shared: &ActivationShared<G>,
        cell_ref: &CellRef,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> bool {
        let silo = &shared.grain_type.silo;
        self.overlap_limit = OverlapLimit::Open;
        if self.hand_off.is_none() && shared.grain_type.hands_off() {
            self.hand_off = Some(cell_ref.end_position());
        }
        let is_past_its_messages = self.is_past_its_messages(shared, cell_ref);
        if !is_past_its_messages
            && (!silo.has_reached(Phase::Passivating) || cell_ref.has_messages())
        {
            return self.is_ready_if_idle(shared, cell_ref, in_flight, task);
        }
        let InFlight { turns, replies } = in_flight();
        let is_forced =
            silo.has_reached(Phase::Forcing) || silo.step_down_has_reached(Phase::Forcing);
        let waits_for_replies = replies && !is_forced;
        if !turns && (!replies || (!waits_for_replies && !cell_ref.has_messages())) {
            return true;
        }
        let limit = cell_ref.stop_timeout();
        if !waits_for_replies {
            let holds = is_past_its_messages
                && !shared.is_asked_by_remote_turns()
                && !self
                    .hold_deadline
                    .get_or_insert_with(|| start_timer(limit / 3, task))
                    .is_elapsed();
            self.overlap_limit =
                if holds { OverlapLimit::HoldMessages } else { OverlapLimit::EndFeeds };
        }
        self.stop_deadline.get_or_insert_with(|| start_timer(limit, task)).is_elapsed()
    }

    /// No turn or reply is ever dropped for idleness.
    fn is_ready_if_idle<G: Grain>(
        &mut self,
        shared: &ActivationShared<G>,
        cell_ref: &CellRef,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> bool {
        let Some(PassivationRequest::IfIdle(last_call)) = shared.passivation_request() else {
            return false;
        };
        let InFlight { turns, replies } = in_flight();
        if shared.last_call() == last_call && !cell_ref.has_messages() && !replies {
            if !turns {
                return true;
            }
            if !self
                .idle_deadline
                .get_or_insert_with(|| start_timer(cell_ref.stop_timeout(), task))
                .is_elapsed()
            {
                self.overlap_limit = OverlapLimit::PauseTimers;
                return false;
            }
        }
        self.idle_deadline = None;
        shared.change_requests(|requests| requests.idle_since = None);
        false
    }
}
