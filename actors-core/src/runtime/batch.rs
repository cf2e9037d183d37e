//! How long an actor with a backlog keeps its thread.

use std::time::Instant;

use crate::{config::Settings, sys::clock};

/// The turns since the task last gave its thread back.
#[derive(Default)]
pub(super) struct Batch {
    turns: u32,
    /// Set only under a `throughput_deadline`. Real time, as it is a real thread that is shared.
    began: Option<Box<Instant>>,
}

impl Batch {
    /// Counts a turn, unless the batch is over.
    #[inline]
    pub(super) fn admit(&mut self, settings: &Settings) -> bool {
        self.turns += 1;
        self.turns <= settings.throughput
            && settings.throughput_deadline.is_none_or(|deadline| match &self.began {
                Some(began) => clock::real_now() - **began < deadline,
                None => self.began.replace(clock::real_now().into()).is_none(),
            })
    }

    /// For an actor without a `throughput_deadline`.
    #[inline]
    pub(super) fn has_room(&self, settings: &Settings) -> bool {
        self.turns < settings.throughput
    }

    #[inline]
    pub(super) fn count(&mut self) {
        self.turns += 1;
    }

    #[inline]
    pub(super) fn end(&mut self) {
        self.turns = 0;
        self.began = None;
    }
}
