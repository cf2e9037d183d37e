//! Refusing asks that the store could not load or commit in time.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use actors_core::__private::{Arrival, Mutex, Overloaded, QueueState, Shedder};
use tokio::time::Instant;

/// The load on a silo's store. The counters guard no memory.
#[derive(Default)]
pub(crate) struct Admission {
    pub(crate) loads: Rows,
    pub(crate) commits: Rows,
    /// Commits whose caller had gone, whichever queue kept it waiting.
    abandoned: AtomicU64,
}

/// One queue of rows.
#[derive(Default)]
pub(crate) struct Rows {
    queued: AtomicU64,
    served: AtomicU64,
    /// The value of `queued` from which on asks look at the queue.
    next_look: AtomicU64,
    wait_in_millis: AtomicU64,
    shedder: Mutex<Shedder>,
}

impl Rows {
    pub(crate) fn count_queued(&self) {
        self.queued.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_served(&self, rows: usize) {
        self.served.fetch_add(rows as u64, Relaxed);
    }

    #[inline]
    fn is_due_for_a_look(&self) -> bool {
        self.queued.load(Relaxed) >= self.next_look.load(Relaxed)
    }

    /// `other` is a queue that the ask has to pass as well.
    #[cold]
    fn look(
        &self,
        mut ask: Arrival,
        other: Option<&Self>,
        abandoned: u64,
    ) -> Result<(), Overloaded> {
        let spent = Duration::from_millis(other.map_or(0, |it| it.wait_in_millis.load(Relaxed)));
        ask.timeout = ask.timeout.saturating_sub(spent).max(ask.timeout / 2);
        let mut shedder = self.shedder.lock();
        let (served, queued) = (self.served.load(Relaxed), self.queued.load(Relaxed));
        let queue = QueueState { waiting: queued.saturating_sub(served), served, abandoned };
        let admitted = shedder.admit(Instant::now(), queue, ask);
        self.next_look.store(queued + shedder.look_interval(), Relaxed);
        self.wait_in_millis.store(shedder.wait().as_millis() as u64, Relaxed);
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
        ask: impl Fn() -> Option<Arrival>,
    ) -> Result<(), (Overloaded, &'static str)> {
        let (loads, commits) = (loads.then_some(&self.loads), commits.then_some(&self.commits));
        for (rows, other, name) in
            [(loads, commits, "the store's loads"), (commits, loads, "the store's writes")]
        {
            if let Some(rows) = rows.filter(|rows| rows.is_due_for_a_look())
                && let Some(ask) = ask()
            {
                rows.look(ask, other, self.abandoned.load(Relaxed)).map_err(|it| (it, name))?;
            }
        }
        Ok(())
    }
}
