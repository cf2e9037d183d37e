//! Passivation, in which a grain saves its state and leaves memory: who asks for it, and when it begins.
//!
//! # Protocol
//!
//! Anyone may ask. Only the activation's own task decides, when `turn_hooks.rs` calls
//! [`Passivation::may_begin`] between two turns.
//!
//! | Asked by | Recorded in | It begins |
//! |---|---|---|
//! | the sweeper (`runtime/sweeper.rs`) | `idle_since` | if no call has come since, nothing is in flight, and it is not kept active |
//! | `handle.stop()` | `stops` | after the messages that were queued before the stop |
//! | `cx.stop()` | `passivate_now` | after this turn |
//! | an operator (`repair.rs`) | `repairs` | after this turn |
//! | a shutdown or a step down | the silo's phase | once the mailbox is empty, or at the handoff |
//!
//! None begins while a transaction has locked the grain.
//!
//! Whoever asks from outside the task records the request first and wakes the task afterwards, so no
//! request is missed. A stop stays in force until the messages before it have been handled, even if the
//! grain reloads meanwhile. A repair stays until it is made. The other [`Requests`] end with their incarnation.
//!
//! Before it begins, the task waits for its reentrant turns and open replies, for at most the actor's
//! `stop_timeout`. Other turns go on meanwhile, as those may be what sends the replies. An idle grain whose
//! wait times out stays.
//!
//! So that the reentrant turns can end in time, an [`OverlapLimit`] restricts new ones. Each level is
//! stricter than the last: `PauseTimers` holds back the timers that would start one, `EndFeeds` cancels
//! such timers and streams, and `DeferMessages` also leaves such calls in the mailbox.
//!
//! Next, `lifecycle.rs` runs the stop hook and the last commit, and leaves the table.

use std::{
    collections::VecDeque,
    num::NonZeroU64,
    pin::{Pin, pin},
    sync::atomic::Ordering::SeqCst,
    task::Context,
    time::Duration,
};

use actors_core::{
    __private::host::{CellRef, InFlight, OverlapLimit, Position},
    StartError,
};
use tokio::{
    sync::oneshot,
    task::unconstrained,
    time::{Instant, Sleep, sleep},
};

use super::{ActivationShared, repair::Repairs};
use crate::{Grain, shutdown::Phase};

/// What has been asked of an activation, and who waits for its start.
#[derive(Default)]
pub(super) struct Requests {
    pub(super) passivate_now: bool,
    /// The incarnation's turns are over. Its stop hook and its last commit have limits of their own.
    pub(super) is_ending: bool,
    /// It is never empty.
    pub(super) repairs: Option<Box<Repairs>>,
    /// The last call, as of when the sweeper found the grain idle.
    pub(super) idle_since: Option<NonZeroU64>,
    /// From `cx.keep_active`. It is boxed because few grains have one.
    pub(super) kept_until: Option<Box<Instant>>,
    /// For each stop, the position after the last message that was queued when it was asked for.
    stops: VecDeque<Position>,
    stops_done: u64,
    pub(super) has_started: bool,
    pub(super) awaiting_start: Vec<oneshot::Sender<Result<(), StartError>>>,
}

#[derive(Clone, Copy)]
pub(super) enum PassivationRequest {
    /// If this is still the last call.
    IfIdle(u64),
    After(Position),
    Now,
}

impl Requests {
    /// The request that ends the incarnation soonest.
    pub(super) fn most_urgent(&self) -> Option<PassivationRequest> {
        let now = (self.passivate_now || self.repairs.is_some()).then_some(PassivationRequest::Now);
        let stop = self.stops.front().copied().map(PassivationRequest::After);
        now.or(stop).or(self.idle_since.map(|since| PassivationRequest::IfIdle(since.get())))
    }

    /// Asks for a stop after what is queued now, and gives its number.
    pub(super) fn add_stop(&mut self, cell_ref: &CellRef) -> u64 {
        let end = cell_ref.end_position();
        if self.stops.back() != Some(&end) {
            self.stops.push_back(end);
        }
        self.stops_done + self.stops.len() as u64
    }

    pub(super) fn is_done(&self, stop: u64) -> bool {
        stop <= self.stops_done
    }

    /// Says whether the grain has stopped itself.
    pub(super) fn begin_ending(&mut self) -> bool {
        (self.has_started, self.is_ending) = (false, true);
        self.passivate_now
    }

    /// Call when an incarnation has ended. It forgets the requests that are now satisfied.
    pub(super) fn next_incarnation(&mut self, cell_ref: &CellRef) {
        (self.passivate_now, self.idle_since, self.kept_until) = (false, None, None);
        self.is_ending = false;
        while self.stops.front().is_some_and(|stop| cell_ref.queued_before(*stop) <= 0) {
            self.stops.pop_front();
            self.stops_done += 1;
        }
    }
}

/// A timer that wakes the task, so that it can be read without being polled.
pub(super) type Timer = Pin<Box<Sleep>>;

pub(super) fn start_timer(after: Duration, task: &mut Context<'_>) -> Timer {
    let mut timer = Box::pin(sleep(after));
    if pin!(unconstrained(timer.as_mut())).poll(task).is_ready() {
        task.waker().wake_by_ref();
    }
    timer
}

/// Starts the timer if it is not running, and says whether it has run out.
fn has_expired(timer: &mut Option<Timer>, after: Duration, task: &mut Context<'_>) -> bool {
    timer.get_or_insert_with(|| start_timer(after, task)).is_elapsed()
}

/// One incarnation's wait for its passivation to begin.
#[derive(Default)]
pub(super) struct Passivation {
    /// Which overlapping turns may start meanwhile. [`Self::may_begin`] sets it.
    pub(super) overlap_limit: OverlapLimit,
    /// Ends an idle grain's wait for its turns. It then stays.
    idle_deadline: Option<Timer>,
    /// Ends a stop's wait for turns and replies.
    stop_deadline: Option<Timer>,
    /// Limits how long overlapping calls are left in the mailbox. A running turn may depend on one of them
    /// without our knowing.
    defer_deadline: Option<Timer>,
    /// Messages after this are forwarded to another silo.
    hand_off: Option<Position>,
}

impl Passivation {
    /// Whether the messages that had to be handled first have been.
    fn is_due<G: Grain>(&self, shared: &ActivationShared<G>, cell_ref: &CellRef) -> bool {
        let is_past = |position| cell_ref.queued_before(position) <= 0;
        self.hand_off.is_some_and(is_past)
            || match shared.request() {
                Some(PassivationRequest::Now) => true,
                Some(PassivationRequest::After(position)) => is_past(position),
                Some(PassivationRequest::IfIdle(_)) | None => false,
            }
    }

    /// Whether [`Self::may_begin`] has something to do.
    pub(super) fn needs_poll<G: Grain>(
        &self,
        shared: &ActivationShared<G>,
        cell: &CellRef,
    ) -> bool {
        let must_hand_off = || self.hand_off.is_none() && shared.grain_type.is_handing_off();
        !cell.has_messages() || self.is_due(shared, cell) || must_hand_off()
    }

    /// Whether the passivation begins now. If not, it sets which overlapping turns may start meanwhile.
    #[cold]
    pub(super) fn may_begin<G: Grain>(
        &mut self,
        shared: &ActivationShared<G>,
        cell_ref: &CellRef,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> bool {
        let (shutdown, limit) = (shared.shutdown(), cell_ref.stop_timeout());
        self.overlap_limit = OverlapLimit::Open;
        if self.hand_off.is_none() && shared.grain_type.is_handing_off() {
            self.hand_off = Some(cell_ref.end_position());
        }
        let (is_due, has_work) =
            (self.is_due(shared, cell_ref), || shared.has_queued_work(cell_ref));
        if !is_due && (!shutdown.has_reached(Phase::Passivating) || has_work()) {
            // Only idleness is left as a reason, and no turn or reply is ever dropped for that.
            let Some(PassivationRequest::IfIdle(last_call)) = shared.request() else {
                return false;
            };
            let InFlight { turns, replies } = in_flight();
            let is_idle = shared.last_call() == last_call
                && !has_work()
                && !replies
                && !shared.expects_tick()
                && !shared.is_kept(cell_ref);
            if is_idle && !turns {
                return true;
            } else if is_idle && !has_expired(&mut self.idle_deadline, limit, task) {
                self.overlap_limit = OverlapLimit::PauseTimers;
            } else {
                self.idle_deadline = None;
                shared.change_requests(|requests| requests.idle_since = None);
            }
            return false;
        }

        let InFlight { turns, replies } = in_flight();
        let is_forced =
            shutdown.has_reached(Phase::Forcing) || shutdown.step_down_has_reached(Phase::Forcing);
        let waits_for_replies = replies && !is_forced;
        if !turns && (!replies || (is_forced && !cell_ref.has_messages())) {
            return true;
        }
        if !waits_for_replies {
            // Only reentrant turns are left. Leave new overlapping calls in the mailbox so that those can end,
            // but for only a third of the time, and not if a turn may be waiting for one from another silo.
            let defers_calls = is_due
                && !shared.may_get_remote_callbacks.load(SeqCst)
                && !has_expired(&mut self.defer_deadline, limit / 3, task);
            self.overlap_limit =
                if defers_calls { OverlapLimit::DeferMessages } else { OverlapLimit::EndFeeds };
        }
        has_expired(&mut self.stop_deadline, limit, task) || shared.has_overdue_repair()
    }
}
