//! Durable messages, from the sender's commit until the receiver is told to read its inbox.
//!
//! # Protocol
//!
//! The store has the truth, and nothing here has to succeed.
//!
//! 1. The sender's commit adds the message to the receiver's inbox, or to the delayed ones.
//! 2. The sender's silo gives the receiver a *hint*, which activates it if need be.
//! 3. The receiver reads its inbox and runs the turns (`runtime/activation/inbox.rs`). Its commit removes
//!    each message, on condition that it is still there.
//!
//! A hint may be lost. So `upkeep.rs` *sweeps* the inboxes, and hints at each that is not empty. It also moves
//! delayed messages into their inboxes, and purges what has expired.

mod alarm;
mod pauses;
mod upkeep;

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use actors_core::__private::{
    host::Mutex,
    telemetry::{Gauge, Gauges, add_gauges},
};
use tokio_util::sync::CancellationToken;

use self::alarm::Alarm;
pub(crate) use self::pauses::{Cause, Pauses};
use crate::{
    StoreError,
    grain::GrainInfo,
    persistence::{Backlog, CommitListener, Storage},
    remote::{ClusterBackend, HINT, RESUME, signal},
    store::{
        GrainId,
        groups::{Change, Group},
    },
    sys::date,
};

/// The time between two sweeps, in milliseconds.
const SWEEP_INTERVAL: i64 = 1000;
/// A hint that has not reached its grain by then is left to a sweep.
const HINT_TIMEOUT: Duration = Duration::from_secs(2);
/// The most grains that one batch of commits activates.
const MOST_HINTS: usize = 4096;
/// For how many milliseconds a commit that nobody waits for any more is watched out for.
const LATE_COMMITS: i64 = 120_000;

/// What a hint may do besides having a grain read its inbox.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hint {
    /// Nothing, and so it reaches only a grain that is active in this silo.
    IfActive,
    Activate,
    /// It also ends any pause.
    Resume,
}

/// A grain type that this silo hosts.
pub(crate) trait InboxTarget: Send + Sync {
    fn grain_info(&self) -> GrainInfo;
    /// Has a grain read its inbox. False if it is not active here, and is not activated here either.
    fn hint(self: Arc<Self>, key: &[u8], hint: Hint) -> bool;
}

pub(crate) struct Messages {
    storage: Arc<Storage>,
    backlog: Arc<Backlog>,
    /// Weak, because each holds the silo.
    targets: Vec<(GrainInfo, Weak<dyn InboxTarget>)>,
    cluster: Option<Weak<dyn ClusterBackend>>,
    shutdown_requested: CancellationToken,
    sweep: Alarm,
    move_due: Alarm,
    purge: Alarm,
    /// Until then a commit may land that this silo does not hear of, so it asks the store each second.
    polls_until: Mutex<i64>,
    /// As of the last sweep: for each grain type that has had messages, the time of its oldest.
    oldest: Mutex<BTreeMap<Arc<str>, Option<i64>>>,
}

impl Messages {
    /// Nothing is swept until [`Self::run`].
    pub(crate) fn new(
        storage: Arc<Storage>,
        backlog: Arc<Backlog>,
        targets: impl Iterator<Item = Arc<dyn InboxTarget>>,
        cluster: Option<&Arc<dyn ClusterBackend>>,
        shutdown_requested: CancellationToken,
    ) -> Arc<Self> {
        let polls_until = match cluster {
            Some(_) => i64::MAX,
            // The last process's commits may still be at the server.
            None if storage.is_shared => date::now() + LATE_COMMITS,
            None => 0,
        };
        let messages = Arc::new(Self {
            storage,
            backlog,
            targets: targets.map(|target| (target.grain_info(), Arc::downgrade(&target))).collect(),
            cluster: cluster.map(Arc::downgrade),
            shutdown_requested,
            sweep: Alarm::due_now(),
            move_due: Alarm::due_now(),
            purge: Alarm::due_now(),
            polls_until: Mutex::new(polls_until),
            oldest: Mutex::default(),
        });
        messages.storage.listener.get_or_init(|| Arc::downgrade(&messages) as _);
        add_gauges(Arc::downgrade(&messages) as _);
        messages
    }

    fn cluster(&self) -> Option<Arc<dyn ClusterBackend>> {
        self.cluster.as_ref()?.upgrade()
    }

    fn target(&self, kind: &str) -> Option<&(GrainInfo, Weak<dyn InboxTarget>)> {
        self.targets.iter().find(|(info, _)| info.name == kind)
    }

    /// False if the hint has to go through the cluster.
    fn hint_here(&self, grain: &GrainId, hint: Hint) -> bool {
        let target = self.target(grain.kind()).and_then(|(_, target)| target.upgrade());
        target.is_some_and(|target| target.hint(grain.key(), hint))
    }

    /// Has a grain read its inbox, wherever it is.
    pub(crate) fn hint(&self, grain: &GrainId, hint: Hint) {
        if !self.shutdown_requested.is_cancelled()
            && !self.hint_here(grain, hint)
            && hint != Hint::IfActive
            && let Some(cluster) = self.cluster()
        {
            let handler = if hint == Hint::Resume { RESUME } else { HINT };
            signal(cluster.router(grain.kind()), grain.key(), handler, HINT_TIMEOUT);
        }
    }
}

/// When a change leaves something to purge.
fn purge_time(change: &Change) -> Option<i64> {
    let clears = change.clears_tables || change.tables.values().any(|table| table.is_cleared);
    let fence = (!change.leaves_record()).then_some(change.fence_expires);
    let receipts = change.receipts.values().map(|receipt| receipt.expires);
    receipts.chain(fence).chain(clears.then_some(0)).min()
}

impl CommitListener for Messages {
    fn after_commit(&self, groups: &[Group], made: &[Result<bool, StoreError>]) {
        let (mut hinted, mut is_behind, now) = (HashSet::new(), false, date::now());
        for (group, _) in groups.iter().zip(made).filter(|(_, made)| matches!(made, Ok(true))) {
            for message in &group.sends {
                if message.is_delayed {
                    self.move_due.set_by(message.time);
                } else if hinted.insert(&message.to) {
                    // A sweep takes on the rest, at the store's pace.
                    is_behind |= hinted.len() > MOST_HINTS || self.backlog.is_long();
                    self.hint(&message.to, if is_behind { Hint::IfActive } else { Hint::Activate });
                }
            }
            if let Some(time) = group.changes.iter().filter_map(purge_time).min() {
                self.purge.set_by(time);
            }
        }
        if !hinted.is_empty() {
            self.sweep.set_by(if is_behind { now } else { now + SWEEP_INTERVAL });
        }
        if made.iter().any(Result::is_err) {
            let mut polls_until = self.polls_until.lock();
            *polls_until = (now + LATE_COMMITS).max(*polls_until);
            for alarm in [&self.sweep, &self.move_due, &self.purge] {
                alarm.set_by(now + SWEEP_INTERVAL);
            }
        }
    }
}

impl Gauges for Messages {
    fn read(&self) -> Vec<(Gauge, Arc<str>, u64)> {
        let age =
            |time: Option<i64>| time.map_or(0, |time| date::span(date::now() - time).as_secs());
        let gauge = |(kind, time): (&Arc<str>, &Option<i64>)| {
            let name =
                self.target(kind).map_or_else(|| Arc::clone(kind), |(info, _)| info.actor.into());
            (Gauge::OldestMessage, name, age(*time))
        };
        let is_running = !self.shutdown_requested.is_cancelled();
        self.oldest.lock().iter().filter(|_| is_running).map(gauge).collect()
    }
}
