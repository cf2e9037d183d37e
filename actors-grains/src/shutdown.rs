//! How far a silo's shutdown has come, as its grains and their callers see it.
//!
//! # Protocol
//!
//! A shutdown moves through the [`Phase`]s in order, and never back. Anyone may start it. After that
//! only the task in `silo/shutdown_task.rs` moves it on, and it wakes every activation when it does.
//!
//! | Phase | Who may call a grain | An activation passivates |
//! |---|---|---|
//! | `Draining` | only other grains | as usual |
//! | `Passivating` | only other grains | once it has no messages, turns or open replies |
//! | `Forcing` | only other grains | even if it has open replies |
//! | `Stopped` | nobody | never: it is killed |
//!
//! Grains that call each other could keep the silo busy for ever. So after a while, those that another
//! silo can host are *handed off*: they passivate, and their new messages are forwarded. The others have
//! their loops broken, by `loop_breaker.rs`.
//!
//! A new activation is counted before it reads the phase, and the task sets the phase before it reads the
//! count. Both are `SeqCst`, so one that an outside caller starts is waited for or refused. A grain of
//! another silo in this process counts as a grain here too. What it activates after the count has reached
//! zero is killed, or fails to load.
//!
//! An attempt of a transaction is counted in the same way, and may lock its grains in any phase but the last.
//!
//! A *step down* (`silo/step_down.rs`) uses `Passivating` and `Forcing` too. It affects only grains that
//! are under a lease, and it can be reversed.

mod history;
mod loop_breaker;
mod tracker;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst},
};

use actors_core::__private::host::{CallError, Mutex, current_host};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::loop_breaker::LoopBreaker;
pub(crate) use self::{history::ChainHistory, tracker::ChainTracker};
use crate::error::silo_stopped;

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Draining = 1,
    Passivating,
    Forcing,
    Stopped,
}

#[derive(Default)]
pub(crate) struct ShutdownState {
    pub(crate) requested: CancellationToken,
    /// The silo's supervisor was killed, so the deadline is now.
    pub(crate) killed: CancellationToken,
    pub(crate) ended: CancellationToken,
    pub(crate) has_killed_grains: AtomicBool,
    /// Those of the activations that have ended or were killed, for the supervisor's report.
    pub(crate) dead_letters: AtomicU64,
    /// What went wrong. It is set before `ended`, unless the runtime shut down first.
    pub(crate) problems: Arc<OnceLock<Vec<String>>>,
    /// The first commit that failed during the shutdown, and how many did.
    pub(crate) failed_commits: Mutex<Option<(String, usize)>>,
    /// Likewise for stop hooks. Only a supervisor reports these.
    pub(crate) failed_stop_hooks: Mutex<Option<(String, usize)>>,
    pub(crate) loop_breaker: LoopBreaker,
    is_handing_off: AtomicBool,
    /// A [`Phase`], or zero while the silo runs.
    phase: AtomicU8,
    /// Likewise, for a step down.
    step_down: AtomicU8,
    activations: AtomicUsize,
    /// The attempts of transactions that this silo coordinates or commits.
    attempts: AtomicUsize,
    emptied: Notify,
}

impl ShutdownState {
    /// Refuses later calls from outside, and wakes the task that shuts the silo down.
    pub(crate) fn request(&self) {
        self.reach(Phase::Draining);
        self.requested.cancel();
    }

    #[inline]
    pub(crate) fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub(crate) fn reach(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
    }

    pub(crate) fn begin_hand_off(&self) {
        self.is_handing_off.store(true, SeqCst);
    }

    pub(crate) fn is_handing_off(&self) -> bool {
        self.is_handing_off.load(SeqCst)
    }

    /// A shutdown takes over from a step down.
    #[inline]
    pub(crate) fn step_down_has_reached(&self, phase: Phase) -> bool {
        self.step_down.load(SeqCst) >= phase as u8 && !self.has_reached(Phase::Draining)
    }

    pub(crate) fn set_step_down(&self, phase: Option<Phase>) {
        self.step_down.store(phase.map_or(0, |phase| phase as u8), SeqCst);
    }

    /// Whether the code that runs now may call a grain.
    #[inline]
    pub(crate) fn admit(&self) -> Result<(), CallError> {
        let is_admitted = !self.has_reached(Phase::Draining)
            || (!self.has_reached(Phase::Stopped) && current_host().is_some());
        if is_admitted { Ok(()) } else { Err(silo_stopped()) }
    }

    /// Counts a new activation, or refuses it. `is_admitted` if its call was let in earlier.
    pub(crate) fn add_activation(&self, is_admitted: bool) -> Result<(), CallError> {
        self.activations.fetch_add(1, SeqCst);
        let is_admitted = is_admitted && !self.has_reached(Phase::Stopped);
        if !is_admitted && let Err(error) = self.admit() {
            self.remove_activation();
            return Err(error);
        }
        Ok(())
    }

    pub(crate) fn remove_activation(&self) {
        if self.activations.fetch_sub(1, SeqCst) == 1 {
            self.emptied.notify_waiters();
        }
    }

    /// How many there are, of all types.
    pub(crate) fn activations(&self) -> usize {
        self.activations.load(SeqCst)
    }

    /// Counts an attempt of a transaction, whose later steps are then let in.
    pub(crate) fn add_attempt(&self) {
        self.attempts.fetch_add(1, SeqCst);
    }

    pub(crate) fn remove_attempt(&self) {
        if self.attempts.fetch_sub(1, SeqCst) == 1 && self.has_reached(Phase::Draining) {
            self.emptied.notify_waiters();
        }
    }

    /// Whether there is no attempt and no activation. An attempt may activate a grain, so it is read first.
    pub(crate) fn is_empty(&self) -> bool {
        self.attempts.load(SeqCst) == 0 && self.activations() == 0
    }

    /// Resolves once it [is empty](Self::is_empty).
    pub(crate) async fn emptied(&self) {
        loop {
            let emptied = self.emptied.notified();
            if self.is_empty() {
                return;
            }
            emptied.await;
        }
    }
}
