//! When to restart, whom, and after how long. Plain state machines, which are handed the time and
//! the randomness.

use std::{collections::VecDeque, ops::RangeInclusive, time::Duration};

use tokio::time::Instant;

use crate::{
    StopReason,
    sys::{clock, random},
};

/// Which children a [`Supervisor`](crate::Supervisor) restarts when one has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Only that child.
    OneForOne,
    /// Every child.
    OneForAll,
    /// That child, and those started after it.
    RestForOne,
}

impl Strategy {
    /// The positions, in the order of their start, of the children that restart with the child at `ended`.
    pub(crate) fn affected(self, ended: u64) -> RangeInclusive<u64> {
        match self {
            Self::OneForOne => ended..=ended,
            Self::OneForAll => 0..=u64::MAX,
            Self::RestForOne => ended..=u64::MAX,
        }
    }
}

/// Which ends of an incarnation lead to a restart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RestartMode {
    Permanent,
    Transient,
    Temporary,
}

impl RestartMode {
    pub(crate) fn restarts_after(self, reason: &StopReason) -> bool {
        match (self, reason) {
            (Self::Temporary, _) | (_, StopReason::RuntimeShutdown) => false,
            (Self::Transient, StopReason::Normal | StopReason::StopFailed(_)) => false,
            (Self::Permanent | Self::Transient, _) => true,
        }
    }
}

/// At most `restarts` in any `window`.
#[derive(Clone, Debug)]
pub(crate) struct RateLimit {
    restarts: u32,
    window: Duration,
    recent: VecDeque<Instant>,
}

impl RateLimit {
    pub(crate) fn new(restarts: u32, window: Duration) -> Self {
        Self { restarts, window, recent: VecDeque::new() }
    }

    pub(crate) fn unused(&self) -> Self {
        Self::new(self.restarts, self.window)
    }

    /// Counts a restart, unless it would be one too many.
    pub(crate) fn admit(&mut self, now: Instant) -> bool {
        while self.recent.front().is_some_and(|then| now.duration_since(*then) >= self.window) {
            self.recent.pop_front();
        }
        let admitted = self.recent.len() < self.restarts as usize;
        if admitted {
            self.recent.push_back(now);
        }
        admitted
    }

    pub(crate) fn reset(&mut self) {
        self.recent.clear();
    }
}

/// One child's back-off and limit.
#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) shortest: Duration,
    pub(crate) longest: Duration,
    pub(crate) limit: Option<RateLimit>,
    /// The last delay before its jitter, and when it ended.
    last: Option<(Duration, Option<Instant>)>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            shortest: Duration::from_millis(10),
            longest: Duration::from_secs(5),
            limit: Some(RateLimit::new(5, Duration::from_secs(60))),
            last: None,
        }
    }
}

impl Policy {
    /// How far a delay may be moved either way, so that actors that fail together drift apart.
    const JITTER: f64 = 0.2;

    /// The delay before the next start, or `None` past the limit. `random` is from 0 to 1.
    ///
    /// The delay doubles each time. It goes back to `shortest` once an incarnation has `started` and then
    /// run for as long as `longest`.
    pub(crate) fn next_delay(
        &mut self,
        now: Instant,
        started: bool,
        random: f64,
    ) -> Option<Duration> {
        if !self.limit.as_mut().is_none_or(|limit| limit.admit(now)) {
            return None;
        }
        let recovered = |since: Instant| started && now.duration_since(since) >= self.longest;
        let nominal = match self.last {
            Some((last, since)) if !since.is_some_and(recovered) => {
                last.saturating_mul(2).max(Duration::from_millis(1)).min(self.longest)
            }
            _ => self.shortest,
        };
        let factor = 1.0 + Self::JITTER * (2.0 * random - 1.0);
        let jittered = Duration::try_from_secs_f64(nominal.as_secs_f64() * factor);
        let delay = jittered.unwrap_or(nominal).clamp(self.shortest, self.longest);
        self.last = Some((nominal, now.checked_add(delay)));
        Some(delay)
    }

    /// As [`Self::next_delay`], for an incarnation that has just ended. `Restarting` means that a sibling
    /// failed, which does not count against this child's limit.
    pub(crate) fn delay_after(&mut self, reason: &StopReason) -> Option<Duration> {
        if matches!(reason, StopReason::Restarting) {
            return Some(self.shortest);
        }
        let started = !matches!(reason, StopReason::StartFailed(_));
        self.next_delay(clock::now(), started, random::fraction())
    }

    pub(crate) fn reset(&mut self) {
        if let Some(limit) = &mut self.limit {
            limit.reset();
        }
        self.last = None;
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::{Duration, Instant, Policy, RateLimit};

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn policy(shortest: Duration, longest: Duration) -> Policy {
        Policy { shortest, longest, limit: None, last: None }
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_restart_is_refused_exactly_when_its_window_is_full(
            restarts in 0..6_u32,
            window in 1..2000_u64,
            gaps in vec(0..700_u64, 1..60),
        ) {
            let (start, mut limit) = (Instant::now(), RateLimit::new(restarts, ms(window)));
            let (mut now, mut admitted) = (0, Vec::new());
            for gap in gaps {
                now += gap;
                let in_window = admitted.iter().filter(|then| now - **then < window).count();
                let expected = in_window < restarts as usize;
                prop_assert_eq!(limit.admit(start + ms(now)), expected);
                admitted.extend(expected.then_some(now));
            }
        }

        #[test]
        fn delays_double_within_their_jitter_and_bounds(
            shortest in 1..500_u64,
            more in 0..60_000_u64,
            randoms in vec(0.0..1.0_f64, 1..80),
        ) {
            let longest = shortest + more;
            let (mut policy, mut now) = (policy(ms(shortest), ms(longest)), Instant::now());
            let mut nominal = shortest;
            for random in randoms {
                let delay = policy.next_delay(now, false, random).unwrap();
                prop_assert!((ms(shortest)..=ms(longest)).contains(&delay));
                prop_assert!(delay.abs_diff(ms(nominal)) <= ms(nominal) / 5 + Duration::from_micros(1));
                nominal = (nominal * 2).min(longest);
                now += delay;
            }
        }

        #[test]
        fn only_a_state_that_started_and_lasted_resets_the_delay(up in 0..2000_u64, started: bool) {
            let (mut policy, now) = (policy(ms(100), ms(1000)), Instant::now());
            let first = policy.next_delay(now, true, 0.5).unwrap();
            let second = policy.next_delay(now + first + ms(up), started, 0.5).unwrap();
            prop_assert_eq!(second, ms(if started && up >= 1000 { 100 } else { 200 }));
        }
    }

    #[test]
    fn the_longest_durations_do_not_overflow() {
        let mut policy = policy(Duration::MAX, Duration::MAX);
        for random in [0.0, 1.0, 0.5] {
            assert_eq!(policy.next_delay(Instant::now(), true, random), Some(Duration::MAX));
        }
    }
}
