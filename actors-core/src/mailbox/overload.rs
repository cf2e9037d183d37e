//! Load shedding: refusing asks that could not be answered in time, before they are queued.
//!
//! A queued ask runs even if its caller has timed out, so a queue that is longer than the callers'
//! timeout serves nobody. A [`Shedder`] is shown the queue by arriving asks, and has two states:
//!
//! - *Watching.* It refuses nothing. An ask is *late* if the queue has been long for a while, and
//!   even the best recent service rate would not reach the ask within its timeout. It is also late if most
//!   recent replies found their caller gone, as under a timeout that we cannot see. The first few late
//!   asks are let in, so that only a stream of them starts the shedding.
//! - *Shedding.* An ask is refused unless the worst recent service rate reaches it in half of its timeout,
//!   which leaves room for the turn itself and for chance. Asks with a longer timeout than the
//!   late ones are still only watched. It ends when the queue has run dry, or after a timeout's
//!   length without a refusal or without progress. The rate is [remembered](history) for a while.
//!
//! It is a plain state machine that is handed the time, and serves any queue that is taken in order.

mod history;
mod service_rate;

use std::time::Duration;

use tokio::time::Instant;

pub use self::service_rate::QueueState;
use self::{
    history::History,
    service_rate::{Forecast, ServiceRate},
};
use crate::{
    ErrorKind,
    error::CallError,
    telemetry::{Count, count},
};

/// At most this many late asks are let in before the shedding starts.
const TOLERATED: u32 = 8;
/// A queue that is in no danger is checked once in this many messages, or more seldom.
pub(crate) const CHECK_INTERVAL: u64 = 8;

/// Decides which asks may join one queue.
#[derive(Debug, Default)]
pub struct Shedder {
    rate: ServiceRate,
    late_asks: u32,
    shedding: Option<Shedding>,
    history: Option<History>,
    /// Whether only replies whose callers have gone may start the shedding.
    needs_proof: bool,
    /// Until when the queue counts as in danger.
    alert_until: Option<Instant>,
}

#[derive(Debug)]
struct Shedding {
    /// The longest timeout of the asks that were late.
    timeout: Duration,
    /// Lowered whenever callers turn out to wait for less than their timeout.
    longest_wait: Duration,
    until: Instant,
    /// The queue's count when `until` was last put off.
    served: u64,
}

/// An ask that wants to join the queue.
#[derive(Clone, Copy, Debug)]
pub struct IncomingAsk {
    /// How long its caller waits.
    pub timeout: Duration,
    /// Whether it is a step of work that was let in earlier, which a refusal would waste.
    pub is_follow_up: bool,
}

/// An ask was refused.
#[derive(Clone, Copy, Debug)]
pub struct Overloaded {
    waiting: u64,
    wait: Duration,
    timeout: Duration,
}

/// The shedders of one mailbox.
#[derive(Debug)]
pub(crate) struct Shedders {
    pub(crate) of_queued: Shedder,
    /// Overlapping turns may be queueing for something that we cannot see, such as a connection. They
    /// may as well be waiting for events, and then their number says nothing about a new one's wait.
    pub(crate) of_unfinished: Shedder,
}

impl Default for Shedders {
    fn default() -> Self {
        let of_unfinished = Shedder { needs_proof: true, ..Shedder::default() };
        Self { of_queued: Shedder::default(), of_unfinished }
    }
}

/// Whether an ask is no more patient than the `late` ones. Deadlines that have travelled differ a little.
fn is_like(timeout: Duration, late: Duration) -> bool {
    timeout <= late + late / 8
}

impl Shedder {
    /// Samples the queue, and decides about one ask.
    ///
    /// # Errors
    ///
    /// If the ask must be refused.
    pub fn admit(
        &mut self,
        now: Instant,
        queue: QueueState,
        ask: IncomingAsk,
    ) -> Result<(), Overloaded> {
        let IncomingAsk { timeout, is_follow_up } = ask;
        self.shedding.take_if(|shedding| shedding.until <= now);
        self.alert_until.take_if(|until| *until <= now);
        self.history.take_if(|history| history.is_over(now));
        if !self.rate.observe(now, queue, timeout, self.shedding.is_some()) {
            (self.late_asks, self.shedding, self.alert_until) = (0, None, None);
            if let Some(history) = &mut self.history {
                history.note_empty(queue);
            }
        }
        let overloaded = |wait| Overloaded { waiting: queue.waiting, wait, timeout };
        let history = self.history.as_mut().filter(|history| is_like(timeout, history.timeout));
        let Some(forecast) = self.rate.forecast(now, timeout, self.needs_proof) else {
            let wait = history.and_then(|history| history.refuses(now, queue.waiting, timeout));
            return wait.map(overloaded).map_or(Ok(()), Err);
        };
        let is_back = history.is_some() && forecast.shortest > timeout;
        if forecast.is_wasteful || (forecast.longest > timeout / 4 && !self.needs_proof) {
            self.alert_until = self.alert_until.max(Some(now + timeout));
        }
        let is_covered =
            self.shedding.as_ref().is_some_and(|shedding| is_like(timeout, shedding.timeout));
        if !is_covered && !is_back && !self.starts_shedding(&forecast, timeout) {
            return Ok(());
        }

        let shedding = self.shedding.get_or_insert(Shedding {
            timeout,
            longest_wait: Duration::MAX,
            until: now + timeout,
            served: queue.served,
        });
        if !is_covered {
            shedding.timeout = timeout;
        }
        if forecast.is_wasteful {
            shedding.longest_wait = shedding.longest_wait.min(forecast.shortest / 4);
        }
        if forecast.is_wasteful || !is_covered {
            self.rate.forget_abandoned();
        }
        let allowed = shedding.longest_wait.min(timeout / 2);
        let allowed = if is_follow_up { allowed + allowed / 2 } else { allowed };
        if queue.waiting == 0 || forecast.longest <= allowed {
            return Ok(());
        }
        if std::mem::replace(&mut shedding.served, queue.served) != queue.served {
            shedding.until = now + shedding.timeout;
        }
        if !self.needs_proof {
            self.history = Some(History::new(now, queue, shedding.timeout, forecast.one_turn));
        }
        Err(overloaded(forecast.longest))
    }

    fn starts_shedding(&mut self, forecast: &Forecast, timeout: Duration) -> bool {
        let will_be_late = forecast.is_lasting && forecast.shortest > timeout && !self.needs_proof;
        if !will_be_late && !forecast.is_wasteful {
            return false;
        }
        self.late_asks += 1;
        // The turns of those that were let in are wasted, so slow turns get fewer.
        let wasted = forecast.one_turn.saturating_mul(self.late_asks - 1);
        let starts = self.late_asks > TOLERATED || wasted > timeout / 16;
        if starts {
            self.late_asks = 0;
        }
        starts
    }

    /// How many messages may join the queue unseen. Zero while it is in danger.
    pub fn check_interval(&self) -> u64 {
        if self.shedding.is_some() || self.alert_until.is_some() || self.history.is_some() {
            0
        } else {
            CHECK_INTERVAL.max(self.rate.waiting() / 4)
        }
    }
}

impl Overloaded {
    /// Counts and logs the refusal. `queue` is what the ask would have waited in, such as "its mailbox".
    #[cold]
    pub fn report(
        self,
        queue: &str,
        actor: &'static str,
        name: Option<&str>,
        handler: &'static str,
    ) -> CallError {
        let Self { waiting, wait, timeout } = self;
        count(Count::Shed, actor, handler);
        crate::__log_limited!(
            warn,
            "actors_core",
            actor,
            actor,
            name,
            handler,
            queue,
            waiting,
            "overloaded; refusing asks"
        );
        CallError::not_run(ErrorKind::Full).because(format!(
            "overloaded: {waiting} are waiting in {queue}, about {wait:.1?} of work, \
             and the call's timeout is {timeout:.1?}"
        ))
    }
}
