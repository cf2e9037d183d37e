//! What an actor is doing now, in one word that other threads can sample.

use std::sync::atomic::Ordering::Relaxed;

use super::Vitals;

/// A piece of a user's code that an actor runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Work(u16);

impl Work {
    const PLACES: [&str; 4] = ["on_start", "on_stop", "on_error", "drop"];
    pub(crate) const ON_START: Self = Self(0);
    pub(crate) const ON_STOP: Self = Self(1);
    pub(crate) const ON_ERROR: Self = Self(2);
    pub(crate) const DROP: Self = Self(3);

    #[inline]
    pub(crate) fn handler(index: usize) -> Self {
        Self((Self::PLACES.len() + index) as u16)
    }
}

/// A [`Work`] and a serial number, so that two turns of one handler differ.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Activity(pub(super) u64);

impl Vitals {
    /// A plain store: the watchdog only compares samples, and no memory depends on them.
    #[inline]
    pub(crate) fn begin(&self, work: Work) {
        let next = (self.activity.load(Relaxed) | u64::from(u16::MAX)).wrapping_add(1);
        self.activity.store(next | u64::from(work.0), Relaxed);
    }

    #[inline]
    pub(crate) fn activity(&self) -> Activity {
        Activity(self.activity.load(Relaxed))
    }

    /// The name of the handler or hook.
    pub(crate) fn name_of(&self, activity: Activity) -> &'static str {
        let index = usize::from(activity.0 as u16);
        match index.checked_sub(Work::PLACES.len()) {
            Some(handler) => self.kind.handlers[handler].name,
            None => Work::PLACES[index],
        }
    }

    /// The name of the handler or hook that runs now.
    pub(crate) fn doing(&self) -> &'static str {
        self.name_of(self.activity())
    }
}
