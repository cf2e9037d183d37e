//! An actor's counters, and the events that go with them.

use std::{
    fmt::Display,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{ActorCell, event, reply_channel::ReplyTo, turn_id::TurnId};
use crate::{
    ErrorKind, TellError,
    sys::simulation::{self, Record},
    telemetry::{Count, IncidentKind, count, report},
};

/// An actor's counters at one moment, from [`ActorRef::stats`](crate::ActorRef::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    mailbox_depth: usize,
    handled: u64,
    dead_letters: u64,
    blocked_turns: u64,
    restarts: u64,
}

impl Stats {
    /// Accepted messages whose turn has not started.
    pub fn mailbox_depth(&self) -> usize {
        self.mailbox_depth
    }

    /// Turns that have ended, in any way.
    pub fn handled(&self) -> u64 {
        self.handled
    }

    /// Accepted messages, asks and tells alike, whose turn will never start.
    pub fn dead_letters(&self) -> u64 {
        self.dead_letters
    }

    /// Turns and hooks that held their thread for longer than the block threshold.
    pub fn blocked_turns(&self) -> u64 {
        self.blocked_turns
    }

    /// How often the actor's state was built anew.
    pub fn restarts(&self) -> u64 {
        self.restarts
    }

    /// Adds a worker's counters to its pool's. They share one mailbox.
    pub(crate) fn with_worker(self, worker: Self) -> Self {
        Self {
            mailbox_depth: self.mailbox_depth,
            handled: self.handled + worker.handled,
            dead_letters: self.dead_letters + worker.dead_letters,
            blocked_turns: self.blocked_turns + worker.blocked_turns,
            restarts: self.restarts + worker.restarts,
        }
    }
}

/// The counters of two actors together.
pub fn sum_stats(one: Stats, other: Stats) -> Stats {
    Stats { mailbox_depth: one.mailbox_depth + other.mailbox_depth, ..one.with_worker(other) }
}

#[derive(Default)]
pub(super) struct Counters {
    dead_letters: AtomicU64,
    blocked_turns: AtomicU64,
    last_blocked: AtomicU64,
    restarts: AtomicU64,
    /// Counted only for a hosted actor.
    begun: AtomicU64,
}

impl ActorCell {
    pub(crate) fn stats(&self) -> Stats {
        let counters = self.cold.get().map(|cold| &cold.counters);
        let read =
            |pick: fn(&Counters) -> &AtomicU64| counters.map_or(0, |all| pick(all).load(Relaxed));
        Stats {
            mailbox_depth: self.mailbox().depth(),
            handled: self.handled.load(Relaxed),
            dead_letters: read(|all| &all.dead_letters),
            blocked_turns: read(|all| &all.blocked_turns),
            restarts: read(|all| &all.restarts),
        }
    }

    pub(crate) fn handled(&self) -> u64 {
        self.handled.load(Relaxed)
    }

    /// Tells a simulation that a turn begins.
    #[inline(always)]
    pub(crate) fn record_turn(&self, handler: &'static str) {
        if let Some(simulator) = simulation::current() {
            simulator.on_turn(self.type_name(), self.name(), handler);
        }
    }

    pub(crate) fn count_restart(&self) {
        self.cold().counters.restarts.fetch_add(1, Relaxed);
        count(Count::Restart, self.type_name(), "");
    }

    #[inline]
    pub(crate) fn count_handled(&self) {
        self.handled.store(self.handled.load(Relaxed) + 1, Relaxed);
    }

    /// Call as soon as a turn has its message, so that a host does not take the actor for idle.
    #[inline]
    pub(crate) fn count_begun(&self) {
        if self.host().is_some() {
            let begun = &self.cold().counters.begun;
            begun.store(begun.load(Relaxed) + 1, Relaxed);
        }
    }

    /// The messages of a hosted actor that are queued or in a turn.
    pub(crate) fn unfinished_messages(&self) -> usize {
        let (queued, begun) = (self.mailbox().depth(), self.cold().counters.begun.load(Relaxed));
        queued + begun.saturating_sub(self.handled.load(Relaxed)) as usize
    }

    pub(crate) fn count_dead_letter(&self, handler: &'static str, reply: &ReplyTo, why: ErrorKind) {
        let total = self.add_dead_letter(handler);
        event!(warn, self, handler, call = ?reply, %why, total, "dead letter");
        self.report(IncidentKind::DeadLetter, handler, &why);
        let kind = if reply.is_ask() { Record::Other } else { Record::Loss };
        simulation::record(kind, || format!("`{handler}` on {} never runs: {why}", self.label()));
    }

    /// A feed's call to another actor was refused, and there is no caller to hear of it.
    pub(crate) fn count_lost_tell(&self, error: &TellError) {
        let total = self.add_dead_letter("feed");
        event!(warn, self, error = error.to_string(), total, "a feed could not tell another actor");
        self.report(IncidentKind::DeadLetter, "feed", error);
    }

    pub(crate) fn report(&self, kind: IncidentKind, handler: &'static str, cause: &dyn Display) {
        report(kind, self.type_name(), handler, &|| {
            (self.name().map(Into::into), cause.to_string())
        });
    }

    fn add_dead_letter(&self, handler: &'static str) -> u64 {
        count(Count::DeadLetter, self.type_name(), handler);
        self.cold().counters.dead_letters.fetch_add(1, Relaxed) + 1
    }

    /// A turn that blocks in several of its polls counts once.
    pub(crate) fn count_block(&self, turn_id: TurnId) {
        let counters = &self.cold().counters;
        if counters.last_blocked.swap(turn_id.bits(), Relaxed) != turn_id.bits() {
            counters.blocked_turns.fetch_add(1, Relaxed);
            count(Count::BlockedTurn, self.type_name(), self.name_of(turn_id));
        }
    }

    /// Whether the watchdog has caught the work that runs now.
    pub(crate) fn was_caught_blocking(&self) -> bool {
        let last = |cold: &super::ColdState| cold.counters.last_blocked.load(Relaxed);
        self.cold.get().is_some_and(|cold| last(cold) == self.turn_id().bits())
    }
}
