//! Load shedding: refuses at once an ask that the store could not load or commit before its timeout.
//!
//! Loads and commits are two queues. An ask that needs both also waits behind the commits that the loads
//! ahead of it will cause, so for such asks the two count as one queue.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use actors_core::__private::host::{IncomingAsk, Mutex, Overloaded, QueueState, Shedder};
use tokio::time::Instant;

/// The share of loads that lead to a commit is taken from at least this many, once there are as many.
const SAMPLE: u64 = 1024;

/// The load on a silo's store. The counters guard no memory.
#[derive(Default)]
pub(crate) struct Admission {
    pub(crate) loads: Rows,
    pub(crate) commits: Rows,
    /// Commits whose caller had gone, whichever queue kept it waiting.
    abandoned: AtomicU64,
    of_loads: QueueShedder,
    of_commits: QueueShedder,
    of_both: QueueShedder,
    /// The loads served and the commits queued, at the start of the last two samples.
    samples: Mutex<[(u64, u64); 2]>,
}

/// One queue of rows.
#[derive(Default)]
pub(crate) struct Rows {
    queued: AtomicU64,
    served: AtomicU64,
}

#[derive(Default)]
struct QueueShedder {
    /// How many rows must have been queued before the shedder is asked again.
    next_check: AtomicU64,
    shedder: Mutex<Shedder>,
}

impl Rows {
    pub(crate) fn count_queued(&self) {
        self.queued.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_served(&self, rows: usize) {
        self.served.fetch_add(rows as u64, Relaxed);
    }

    fn state(&self, abandoned: &AtomicU64) -> QueueState {
        let served = self.served.load(Relaxed);
        let waiting = self.queued.load(Relaxed).saturating_sub(served);
        QueueState { waiting, served, abandoned: abandoned.load(Relaxed) }
    }
}

impl QueueShedder {
    /// `joined` is the queue that the ask joins first.
    #[inline]
    fn admit(
        &self,
        joined: &Rows,
        ask: impl Fn() -> Option<IncomingAsk>,
        state: impl Fn() -> QueueState,
    ) -> Result<(), Overloaded> {
        let queued = joined.queued.load(Relaxed);
        let is_due = queued >= self.next_check.load(Relaxed);
        let Some(ask) = is_due.then(ask).flatten() else { return Ok(()) };
        let mut shedder = self.shedder.lock();
        let admitted = shedder.admit(Instant::now(), state(), ask);
        self.next_check.store(queued + shedder.check_interval(), Relaxed);
        admitted
    }
}

impl Admission {
    pub(crate) fn count_abandoned(&self) {
        self.abandoned.fetch_add(1, Relaxed);
    }

    /// Decides about an ask that `loads` a record, `commits` one, or both. `ask` is `None` if it has no
    /// timeout. A refusal comes with the name of the queue.
    #[inline]
    pub(crate) fn admit(
        &self,
        loads: bool,
        commits: bool,
        ask: impl Fn() -> Option<IncomingAsk>,
    ) -> Result<(), (Overloaded, &'static str)> {
        let state_of = |rows: &Rows| rows.state(&self.abandoned);
        let of_writes = match (loads, commits) {
            (true, true) => self.of_both.admit(&self.loads, &ask, || self.state_of_both()),
            (false, true) => self.of_commits.admit(&self.commits, &ask, || state_of(&self.commits)),
            (_, false) => Ok(()),
        };
        if loads {
            let admitted = self.of_loads.admit(&self.loads, &ask, || state_of(&self.loads));
            admitted.map_err(|overloaded| (overloaded, "the store's loads"))?;
        }
        of_writes.map_err(|overloaded| (overloaded, "the store's writes"))
    }

    /// The commit queue, with the commits that the waiting loads are expected to add.
    fn state_of_both(&self) -> QueueState {
        let mut samples = self.samples.lock();
        let (loads, mut commits) =
            (self.loads.state(&self.abandoned), self.commits.state(&self.abandoned));
        let now = (loads.served, commits.served + commits.waiting);
        if now.0 >= samples[1].0 + SAMPLE {
            *samples = [samples[1], now];
        }
        let (loaded, committed) =
            (now.0.saturating_sub(samples[0].0), now.1.saturating_sub(samples[0].1));
        commits.waiting += loads.waiting * committed.min(loaded) / loaded.max(1);
        commits
    }
}
