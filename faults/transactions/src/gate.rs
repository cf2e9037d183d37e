//! Holds chosen transactions at one of their steps, so that a fault can strike exactly there.

use std::{sync::Mutex, time::Duration};

use serde::{Deserialize, Serialize};

/// Operations with an id from here on stop at a closed gate.
pub const GATED: u64 = 1 << 40;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How far a transaction over two grains has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// It has one lock, and waits for the other.
    Locking,
    /// Its closure begins.
    Locked,
    /// The first handler has made its change, and has not returned.
    InFirstCall,
    /// The first call has been answered.
    BetweenCalls,
    /// As `InFirstCall`.
    InSecondCall,
    /// Its closure returns.
    Called,
    /// A grain encodes its change.
    Preparing,
    /// Its group is about to be sent to the store.
    Committing,
    /// The store has made it, and nobody knows.
    Committed,
    /// Its caller has the value, and the releases are on their way.
    Answered,
}

impl Step {
    /// In their order.
    pub const ALL: [Self; 10] = {
        use Step::*;
        [
            Locking,
            Locked,
            InFirstCall,
            BetweenCalls,
            InSecondCall,
            Called,
            Preparing,
            Committing,
            Committed,
            Answered,
        ]
    };
}

/// Is told the id of an operation that stops.
type OnStop = fn(u64);

static CLOSED: Mutex<Option<(Step, OnStop)>> = Mutex::new(None);

/// Closes this process's gate at a step, or with `None` opens it.
pub fn set(closed: Option<(Step, OnStop)>) {
    *CLOSED.lock().unwrap() = closed;
}

fn closed_at(step: Step) -> Option<OnStop> {
    CLOSED.lock().unwrap().filter(|(closed, _)| *closed == step).map(|(_, on_stop)| on_stop)
}

fn stops(step: Step, id: u64) -> bool {
    (id >= GATED).then(|| closed_at(step)).flatten().inspect(|on_stop| on_stop(id)).is_some()
}

/// Resolves once the operation may go on from this step.
pub async fn pass(step: Step, id: u64) {
    if stops(step, id) {
        while closed_at(step).is_some() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// As [`pass`], for code that cannot await.
pub(crate) fn pass_blocking(step: Step, id: u64) {
    if stops(step, id) {
        tokio::task::block_in_place(|| {
            while closed_at(step).is_some() {
                std::thread::sleep(POLL_INTERVAL);
            }
        });
    }
}
