//! What has been asked of an activation's states.
//!
//! A stop is for the mail before it, not for one state. It stands until a state has ended with all of
//! that mail handled, however many states that takes. Every other request ends with its state.

use std::collections::VecDeque;

use actors_core::{
    __private::host::{CellRef, Position},
    StartError,
};
use tokio::sync::oneshot;

#[derive(Default)]
pub(super) struct Requests {
    /// `cx.stop()`.
    pub(super) passivate_now: bool,
    /// The last call, as of when the grain was found idle.
    pub(super) idle_since: Option<u64>,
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
    /// At its own wish.
    Now,
}

impl Requests {
    /// The request that ends the state soonest.
    pub(super) fn passivation_request(&self) -> Option<PassivationRequest> {
        let stop = self.stops.front().copied().map(PassivationRequest::After);
        self.passivate_now
            .then_some(PassivationRequest::Now)
            .or(stop)
            .or(self.idle_since.map(PassivationRequest::IfIdle))
    }

    /// Asks for a stop after what is queued now, and gives its number.
    pub(super) fn add_stop(&mut self, cell_ref: &CellRef) -> u64 {
        let position = cell_ref.end_position();
        if self.stops.back() != Some(&position) {
            self.stops.push_back(position);
        }
        self.stops_done + self.stops.len() as u64
    }

    pub(super) fn is_done(&self, stop: u64) -> bool {
        stop <= self.stops_done
    }

    /// A state has ended, and another is to follow.
    pub(super) fn renew(&mut self, cell_ref: &CellRef) {
        (self.passivate_now, self.idle_since) = (false, None);
        while self.stops.front().is_some_and(|position| cell_ref.queued_before(*position) <= 0) {
            self.stops.pop_front();
            self.stops_done += 1;
        }
    }
}
