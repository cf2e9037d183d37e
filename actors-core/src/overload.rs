//! Load shedding: refusing asks that could not be answered in time, before they are queued.
//!
//! A queued ask runs even if its caller has timed out, so a queue that is longer than the callers'
//! timeout serves nobody. A [`Shedder`] is shown the queue by arriving asks, and has two states:
//!
//! - *Watching.* It refuses nothing. An ask is *late* if the queue has been long for a while, and
//!   even the best recent pace would not reach the ask within its timeout. It is also late if most
//!   recent answers found their caller gone, as under a timeout that we cannot see. The first few late
//!   asks are let in, so that only a stream of them starts the shedding.
//! - *Shedding.* An ask is refused unless the worst recent pace reaches it in half of its timeout,
//!   which leaves room for the turn itself and for chance. Asks with a much longer timeout than the
//!   late ones are still only watched. It ends when the queue has run dry, or after a timeout's
//!   length without a refusal.
//!
//! It is a plain state machine that is handed the time, and serves any queue that is taken in order.

mod pace;

use std::time::Duration;

use tokio::time::Instant;

pub use self::pace::QueueState;
use self::pace::{Forecast, Pace};
use crate::{
    ErrorKind,
    error::Fault,
    observe::{Count, count},
};

/// At most this many late asks are let in before the shedding starts.
const TOLERATED: u32 = 8;
/// A queue that is in no danger is looked at once in this many messages, or more seldom.
pub(crate) const LOOK_INTERVAL: u64 = 8;

/// Decides which asks may join one queue.
#[derive(Debug, Default)]
pub struct Shedder {
    pace: Pace,
    late_asks: u32,
    shedding: Option<Shedding>,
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
}

/// An ask that wants to join the queue.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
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

impl Shedder {
    /// Looks at the queue, and decides about one ask.
    ///
    /// # Errors
    ///
    /// If the ask must be refused.
    pub fn admit(
        &mut self,
        now: Instant,
        queue: QueueState,
        ask: Arrival,
    ) -> Result<(), Overloaded> {
        let Arrival { timeout, is_follow_up } = ask;
        self.shedding.take_if(|shedding| shedding.until <= now);
        self.alert_until.take_if(|until| *until <= now);
        if !self.pace.observe(now, queue, timeout, self.shedding.is_some()) {
            (self.late_asks, self.shedding, self.alert_until) = (0, None, None);
        }
        let Some(forecast) = self.pace.forecast(now, timeout) else { return Ok(()) };
        if forecast.longest > timeout / 4 || forecast.is_wasteful {
            self.alert_until = self.alert_until.max(Some(now + timeout));
        }
        let is_covered =
            self.shedding.as_ref().is_some_and(|shedding| timeout <= shedding.timeout * 2);
        if !is_covered && !self.starts_shedding(&forecast, timeout) {
            return Ok(());
        }

        let longest_wait = Duration::MAX;
        let shedding =
            self.shedding.get_or_insert(Shedding { timeout, longest_wait, until: now + timeout });
        if !is_covered {
            shedding.timeout = timeout;
        }
        if forecast.is_wasteful {
            shedding.longest_wait = shedding.longest_wait.min(forecast.shortest / 4);
        }
        if forecast.is_wasteful || !is_covered {
            self.pace.forget_abandoned();
        }
        let allowed = shedding.longest_wait.min(timeout / 2);
        let allowed = if is_follow_up { allowed + allowed / 2 } else { allowed };
        if queue.waiting == 0 || forecast.longest <= allowed {
            return Ok(());
        }
        shedding.until = now + shedding.timeout;
        Err(Overloaded { waiting: queue.waiting, wait: forecast.longest, timeout })
    }

    fn starts_shedding(&mut self, forecast: &Forecast, timeout: Duration) -> bool {
        let is_late = (forecast.is_lasting && forecast.shortest > timeout) || forecast.is_wasteful;
        if !is_late {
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
    pub fn look_interval(&self) -> u64 {
        if self.shedding.is_some() || self.alert_until.is_some() {
            0
        } else {
            LOOK_INTERVAL.max(self.pace.waiting() / 4)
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
    ) -> Fault {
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
        Fault::not_run(ErrorKind::Full).because(format!(
            "overloaded: {waiting} are waiting in {queue}, about {wait:.1?} of work, \
             and the call's timeout is {timeout:.1?}"
        ))
    }
}
