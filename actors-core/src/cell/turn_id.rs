//! What an actor is doing now, in one word that other threads can sample.

use std::{num::NonZeroU64, sync::atomic::Ordering::Relaxed};

use super::ActorCell;
use crate::config::Mode;

/// A piece of a user's code that an actor runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Work(u32);

impl Work {
    const PLACES: [&str; 8] =
        ["idle", "feed", "on_start", "on_stop", "on_error", "factory", "child", "drop"];
    pub(crate) const IDLE: Self = Self(0);
    pub(crate) const FEED: Self = Self(1);
    pub(crate) const ON_START: Self = Self(2);
    pub(crate) const ON_STOP: Self = Self(3);
    pub(crate) const ON_ERROR: Self = Self(4);
    pub(crate) const FACTORY: Self = Self(5);
    pub(crate) const CHILDREN: Self = Self(6);
    pub(crate) const DROP: Self = Self(7);

    #[inline]
    pub(crate) fn handler(index: usize) -> Self {
        Self((Self::PLACES.len() + index) as u32)
    }
}

/// One turn: a [`Work`] in the low half, above a bit that is always set, and a serial number in the
/// high half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TurnId(NonZeroU64);

impl TurnId {
    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(NonZeroU64::MIN | bits)
    }

    #[inline]
    pub(super) fn bits(self) -> u64 {
        self.0.get()
    }

    pub(crate) fn work(self) -> Work {
        Work(self.bits() as u32 >> 1)
    }

    fn handler(self) -> Option<usize> {
        (self.work().0 as usize).checked_sub(Work::PLACES.len())
    }
}

impl ActorCell {
    /// Plain stores: other threads only compare samples, and no memory depends on them.
    #[inline]
    pub(crate) fn begin(&self, work: Work) -> TurnId {
        let serial = self.serial.load(Relaxed).wrapping_add(1);
        self.serial.store(serial, Relaxed);
        let turn_id = TurnId::from_bits(u64::from(serial) << 32 | u64::from(work.0) << 1);
        self.resume(turn_id);
        turn_id
    }

    /// Goes back to a turn that has begun.
    #[inline]
    pub(crate) fn resume(&self, turn_id: TurnId) {
        self.turn_id.store(turn_id.bits(), Relaxed);
    }

    #[inline]
    pub(crate) fn turn_id(&self) -> TurnId {
        TurnId::from_bits(self.turn_id.load(Relaxed))
    }

    /// The name of the handler or hook.
    pub(crate) fn name_of(&self, turn_id: TurnId) -> &'static str {
        match turn_id.handler() {
            Some(handler) => self.actor_type.handlers[handler].name,
            None => Work::PLACES[turn_id.work().0 as usize],
        }
    }

    /// `None` for work that is not a turn, and so keeps no caller waiting when it awaits.
    pub(crate) fn mode_of(&self, turn_id: TurnId) -> Option<Mode> {
        match (turn_id.handler(), turn_id.work()) {
            (Some(handler), _) => Some(self.actor_type.handlers[handler].mode),
            (None, Work::IDLE | Work::DROP | Work::FEED) => None,
            (None, _) => Some(Mode::Async),
        }
    }

    pub(crate) fn is_reminder(&self, turn_id: TurnId) -> bool {
        turn_id.handler().is_some_and(|handler| self.actor_type.handlers[handler].is_reminder)
    }

    pub(crate) fn opens_reply(&self, turn_id: TurnId) -> bool {
        turn_id.handler().is_some_and(|handler| self.actor_type.handlers[handler].opens_reply)
    }

    /// What a snapshot shows.
    pub(crate) fn running(&self) -> Option<&'static str> {
        let turn_id = self.turn_id();
        (turn_id.work() != Work::IDLE).then(|| self.name_of(turn_id))
    }

    /// The name of the handler or hook that runs now.
    pub(crate) fn current_handler(&self) -> &'static str {
        self.name_of(self.turn_id())
    }
}
