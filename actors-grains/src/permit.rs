//! A clustered silo's right to serve: a permit for the silo, and a lease for each key.
//!
//! # Protocol
//!
//! A *permit* is a silo's time-limited membership of its cluster. A *lease* is the directory's word that
//! one key belongs to this silo, and is good only while the permit is. The cluster grants both. It gives
//! a key to another silo only after the lease is dropped or the permit has run out.
//!
//! | State | Set by | Turns, writes and replies |
//! |---|---|---|
//! | holds | the cluster, with [`Permit::extend`] | go ahead |
//! | lapsed | the clock | wait, through [`Permit::defer`] |
//! | revoked, which is final | the cluster, with [`Permit::revoke`] | fail as evicted |
//!
//! Each use compares the permit with the clock, because a timer would be late after the process was
//! paused. A write that passes this check and is then delayed is fenced by its record's revision.
//!
//! No wake-up is lost. `defer` checks the state under the lock of the waiting list, and the cluster
//! changes the state before [`Permit::resume`] takes that list. So a waiter sees the change or is found.

use std::{fmt, sync::Arc, time::Instant};

use actors_core::__private::host::ReplyTo;
use tokio::sync::oneshot;

use crate::{
    error::evicted,
    sys::{
        self, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

/// Work that waits for the permit. It is told whether the permit holds again.
type Deferred = Box<dyn FnOnce(bool) + Send>;

/// Until when a silo may serve under one membership id.
pub struct Permit {
    origin: Instant,
    /// Nanoseconds after `origin`.
    until: AtomicU64,
    is_revoked: AtomicBool,
    deferred: Mutex<Vec<Deferred>>,
}

impl Permit {
    /// A permit that does not hold yet.
    pub fn new() -> Arc<Self> {
        let (until, is_revoked, deferred) = Default::default();
        Arc::new(Self { origin: sys::real_now(), until, is_revoked, deferred })
    }

    fn nanos_to(&self, instant: Instant) -> u64 {
        instant.saturating_duration_since(self.origin).as_nanos() as u64
    }

    /// Lets it hold until then. Call [`Self::resume`] afterwards.
    pub fn extend(&self, until: Instant) {
        self.until.fetch_max(self.nanos_to(until), SeqCst);
    }

    /// Ends it for good. Call [`Self::resume`] afterwards.
    pub fn revoke(&self) {
        self.is_revoked.store(true, SeqCst);
    }

    /// Runs the work that has waited, which may run users' code.
    pub fn resume(self: &Arc<Self>) {
        let deferred = std::mem::take(&mut *self.deferred.lock());
        for work in deferred {
            self.defer(work);
        }
    }

    /// Whether the silo may start a turn, write or reply at this moment.
    #[inline]
    pub fn holds(&self) -> bool {
        !self.is_revoked() && self.nanos_to(sys::real_now()) < self.until.load(SeqCst)
    }

    /// Whether it has ended for good.
    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.is_revoked.load(SeqCst)
    }

    /// Runs `work` once the permit holds or is revoked, which may be now.
    pub(crate) fn defer(&self, work: Deferred) {
        let mut deferred = self.deferred.lock();
        let holds = self.holds();
        if !holds && !self.is_revoked() {
            return deferred.push(work);
        }
        drop(deferred);
        work(holds);
    }

    /// Gives true once the permit holds, and false once it is revoked.
    pub(crate) fn regained(&self) -> oneshot::Receiver<bool> {
        let (regained, outcome) = oneshot::channel();
        self.defer(Box::new(|holds| _ = regained.send(holds)));
        outcome
    }

    /// Releases a reply once the permit holds. Outside a cluster there is no permit to wait for.
    #[inline]
    pub(crate) fn release_reply(permit: Option<&Arc<Self>>, reply: ReplyTo) {
        let Some(lapsed) = permit.filter(|permit| !permit.holds()) else { return reply.release() };
        lapsed.defer(Box::new(|holds| if holds { reply.release() } else { reply.fail(evicted()) }));
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("holds", &self.holds()).finish()
    }
}

/// The directory's word that a key is this silo's. Dropping it gives the key up.
pub struct Lease {
    pub(crate) permit: Arc<Permit>,
    give_up: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Lease {
    /// A lease that is good while `permit` is.
    pub fn new(permit: Arc<Permit>, give_up: impl FnOnce() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { permit, give_up: Some(Box::new(give_up)) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(give_up) = self.give_up.take() {
            give_up();
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.permit).finish()
    }
}
