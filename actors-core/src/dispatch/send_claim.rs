//! Decides whether a remote call is sent, when its caller gives up at the same moment.
//!
//! The claim starts out `WAITING`. The connection's writer moves it to `TAKEN` before it sends the call, and
//! a caller that times out moves it to `WITHDRAWN`. Only one can win, so a withdrawn call never runs.

use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering::SeqCst},
};

const WAITING: u8 = 0;
const TAKEN: u8 = 1;
const WITHDRAWN: u8 = 2;

/// Shared by a call that leaves its process and by that call's caller.
#[derive(Clone, Debug, Default)]
pub struct SendClaim(Arc<AtomicU8>);

impl SendClaim {
    fn change(&self, from: u8, to: u8) -> bool {
        self.0.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
    }

    /// Whether the call may be sent.
    pub fn take(&self) -> bool {
        self.change(WAITING, TAKEN)
    }

    /// The call certainly did not start, so its caller can take it back again.
    pub fn give_back(&self) {
        self.change(TAKEN, WAITING);
    }

    /// Whether the call will never be sent.
    pub fn is_withdrawn(&self) -> bool {
        self.0.load(SeqCst) == WITHDRAWN
    }

    pub(crate) fn withdraw(&self) -> bool {
        self.change(WAITING, WITHDRAWN)
    }
}
