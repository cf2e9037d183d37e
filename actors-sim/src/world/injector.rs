//! The fault injector: which faults happen at random, and when.
//!
//! Each seed leaves some kinds out and has rates of its own, since one kind can hide what another would show. Most
//! faults follow a turn within a few milliseconds, when there is work to lose. They begin often and grow rarer, so
//! that a short test meets some and a long one still gets on.

use fastrand::Rng;

use super::{Fate, State, Target};
use crate::{Faults, history::Millis};

const LONGEST_FAULT: Millis = 25_000;
/// The most faults that last at one time.
const MOST_AT_ONCE: usize = 2;
/// Faults grow no rarer than one in so many turns, or in so many changes of the store.
const LONGEST_ODDS: u32 = 200;
/// Reads, heartbeats and sweeps are many, and fail this many times less often.
const BACKGROUND_FACTOR: u32 = 5;

pub(super) struct Injector {
    of_hosts: Vec<Faults>,
    of_calls: Vec<Faults>,
    is_on: bool,
    /// Counts the times that it was switched on, so that an earlier timer ends.
    round: u64,
    turn_odds: u32,
    call_odds: u32,
    /// When the faults under way end.
    ends: Vec<Millis>,
}

impl Injector {
    pub(super) fn new(faults: Faults, random: &mut Rng) -> Self {
        let mut kinds = Vec::from_iter(faults.kinds().filter(|_| random.u8(..3) > 0));
        if kinds.is_empty() {
            kinds.extend(faults.kinds());
        }
        let of_calls = Faults::SLOW_STORE | Faults::STORE_REFUSAL | Faults::LOST_STORE_REPLY;
        let (of_calls, of_hosts) = kinds.into_iter().partition(|kind| of_calls.contains(*kind));
        let [turn_odds, call_odds] = [(); 2].map(|()| 3 << random.u32(..5));
        Self { of_hosts, of_calls, is_on: false, round: 0, turn_odds, call_odds, ends: Vec::new() }
    }
}

fn lengthen(odds: &mut u32) {
    *odds = (*odds + *odds / 4 + 1).min(LONGEST_ODDS);
}

impl State {
    pub(crate) fn start_injecting(&mut self) {
        (self.injector.is_on, self.injector.round) = (true, self.injector.round + 1);
        self.set_timer(self.injector.round);
    }

    pub(crate) fn stop_injecting(&mut self) {
        self.injector.is_on = false;
        self.injector.ends.clear();
    }

    /// Faults also come while nothing is going on.
    fn set_timer(&mut self, round: u64) {
        let delay = self.random.u64(1..=LONGEST_FAULT);
        self.after(delay, move |state| {
            if state.injector.is_on && state.injector.round == round {
                let silo = state.any_silo();
                state.cause_fault(silo);
                state.set_timer(round);
            }
        });
    }

    pub(crate) fn after_turn(&mut self, host: usize) {
        if self.injector.is_on && self.random.u32(..self.injector.turn_odds) == 0 {
            lengthen(&mut self.injector.turn_odds);
            let is_elsewhere = host == self.test() || self.random.u8(..4) == 0;
            let silo = if is_elsewhere { self.any_silo() } else { host };
            let delay = self.random.u64(..8);
            self.after(delay, move |state| state.cause_fault(silo));
        }
    }

    pub(super) fn draw_clock_rate(&mut self) -> u64 {
        let drifts = self.injector.of_hosts.contains(&Faults::CLOCK_SKEW);
        if drifts { self.random.u64(970..=1030) } else { 1000 }
    }

    pub(super) fn draw_fate(&mut self, changes_grains: bool) -> Fate {
        let odds = self.injector.call_odds * if changes_grains { 1 } else { BACKGROUND_FACTOR };
        if !self.injector.is_on || self.random.u32(..odds) > 0 {
            return Fate::Served;
        }
        if changes_grains {
            lengthen(&mut self.injector.call_odds);
        }
        let span = self.draw_span();
        match (self.random.choice(&self.injector.of_calls).copied(), self.random.bool()) {
            (None, _) => Fate::Served,
            (Some(Faults::SLOW_STORE), true) => Fate::SlowRequest(span),
            (Some(Faults::SLOW_STORE), false) => Fate::SlowReply(span),
            (Some(Faults::STORE_REFUSAL), _) => Fate::Refused,
            (Some(_), true) => Fate::ReplyLost,
            (Some(_), false) => Fate::ServedAfterError(span),
        }
    }

    fn any_silo(&mut self) -> usize {
        // Not a `usize`, whose draws differ between machines.
        self.random.u32(..self.test() as u32) as usize
    }

    /// Shorter than a heartbeat, about one, or long enough for an eviction.
    fn draw_span(&mut self) -> Millis {
        let longest = [100, 3000, LONGEST_FAULT][usize::from(self.random.u8(..3))];
        self.random.u64(1..=longest)
    }

    fn cause_fault(&mut self, silo: usize) {
        let now = self.now;
        self.injector.ends.retain(|end| *end > now);
        let may_cause = self.injector.is_on && self.injector.ends.len() < MOST_AT_ONCE;
        let kind = self.random.choice(&self.injector.of_hosts).copied();
        let Some(kind) = kind.filter(|_| may_cause) else { return };
        let span = self.draw_span();
        match kind {
            Faults::PASSIVATION => return self.passivate(silo),
            Faults::CLOCK_SKEW => return self.cause_skew(silo, span),
            Faults::CRASH if self.random.bool() => self.crash(silo, Some(span)),
            Faults::CRASH => self.lose_machine(silo, span),
            Faults::LEAVE => self.leave(silo, Some(span)),
            Faults::PAUSE => self.pause(silo, span),
            _ => self.cause_partition(silo, span),
        }
        self.injector.ends.push(now + span);
    }

    fn cause_skew(&mut self, silo: usize, span: Millis) {
        let most = [500, 10_000, 300_000][usize::from(self.random.u8(..3))];
        let skew = self.random.i64(-most..=most);
        self.skew(silo, skew);
        self.after(span, move |state| {
            if state.hosts[silo].skew == skew {
                state.hosts[silo].skew = 0;
            }
        });
    }

    fn cause_partition(&mut self, silo: usize, span: Millis) {
        let other = self.any_silo();
        match self.random.u8(..8) {
            0 if other != silo => self.block(other, Target::Host(silo), span),
            1 if self.test() > 1 => {
                let is_with_it = other != silo && self.test() > 2;
                self.partition(&[silo, other][..1 + usize::from(is_with_it)], span);
            }
            2 => self.block(self.test(), Target::Host(silo), span),
            3 => self.isolate(silo, span),
            4 => self.block(silo, Target::Store, span),
            5 => self.block(silo, Target::Membership, span),
            6 => {
                let database = if self.random.bool() { Target::Store } else { Target::Membership };
                self.outage(database, span);
            }
            _ => self.break_connections(silo),
        }
    }
}
