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

use super::{Home, requests::Leave};
use crate::{Grain, site::Phase};

/// A timer that wakes the task, so that it can be looked at without being polled.
pub(super) type Alarm = Pin<Box<Sleep>>;

pub(super) fn alarm(after: Duration, task: &mut Context<'_>) -> Alarm {
    let mut timer = Box::pin(sleep(after));
    if pin!(unconstrained(timer.as_mut())).poll(task).is_ready() {
        task.waker().wake_by_ref();
    }
    timer
}

#[derive(Default)]
pub(super) struct Leaving {
    pub(super) overlap_limit: OverlapLimit,
    /// Ends an idle state's wait for its turns. It then stays.
    pause: Option<Alarm>,
    /// Ends a stop's wait for turns and replies.
    send_mode: Option<Alarm>,
    /// Ends the holding of mail, which a turn may be waiting for in a way that we cannot see.
    hold: Option<Alarm>,
    /// Mail after this goes to another silo.
    hand_over: Option<Position>,
}

impl Leaving {
    /// Whether the mail that had to be handled first has been.
    fn is_past_its_mail<G: Grain>(&self, home: &Home<G>, cell_ref: &CellRef) -> bool {
        let is_past = |mark| cell_ref.queued_before(mark) <= 0;
        self.hand_over.is_some_and(is_past)
            || match home.request() {
                Some(Leave::Now) => true,
                Some(Leave::After(mark)) => is_past(mark),
                Some(Leave::IfIdle(_)) | None => false,
            }
    }

    /// Whether [`Self::leaves`] has something to do, although there is mail.
    pub(super) fn is_due_for_a_look<G: Grain>(&self, home: &Home<G>, cell_ref: &CellRef) -> bool {
        self.is_past_its_mail(home, cell_ref)
            || (self.hand_over.is_none() && home.kind.hands_over())
    }

    #[cold]
    pub(super) fn leaves<G: Grain>(
        &mut self,
        home: &Home<G>,
        cell_ref: &CellRef,
        unfinished: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> bool {
        let site = &home.kind.site;
        self.overlap_limit = OverlapLimit::Open;
        if self.hand_over.is_none() && home.kind.hands_over() {
            self.hand_over = Some(cell_ref.end_position());
        }
        let is_past_its_mail = self.is_past_its_mail(home, cell_ref);
        if !is_past_its_mail && (!site.has_reached(Phase::Closing) || cell_ref.has_messages()) {
            return self.leaves_idle(home, cell_ref, unfinished, task);
        }
        let InFlight { turns, replies } = unfinished();
        let hurries =
            site.has_reached(Phase::Hurrying) || site.step_down_has_reached(Phase::Hurrying);
        let waits_for_replies = replies && !hurries;
        if !turns && (!replies || (!waits_for_replies && !cell_ref.has_messages())) {
            return true;
        }
        let limit = cell_ref.stop_timeout();
        if !waits_for_replies {
            let holds = is_past_its_mail
                && !home.is_asked_by_far_turns()
                && !self.hold.get_or_insert_with(|| alarm(limit / 3, task)).is_elapsed();
            self.overlap_limit =
                if holds { OverlapLimit::HoldMessages } else { OverlapLimit::EndFeeds };
        }
        self.send_mode.get_or_insert_with(|| alarm(limit, task)).is_elapsed()
    }

    /// No turn or reply is ever dropped for idleness.
    fn leaves_idle<G: Grain>(
        &mut self,
        home: &Home<G>,
        cell_ref: &CellRef,
        unfinished: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> bool {
        let Some(Leave::IfIdle(last_call)) = home.request() else { return false };
        let InFlight { turns, replies } = unfinished();
        if home.last_call() == last_call && !cell_ref.has_messages() && !replies {
            if !turns {
                return true;
            }
            if !self.pause.get_or_insert_with(|| alarm(cell_ref.stop_timeout(), task)).is_elapsed()
            {
                self.overlap_limit = OverlapLimit::PauseTimers;
                return false;
            }
        }
        self.pause = None;
        home.change_requests(|requests| requests.idle_since = None);
        false
    }
}
