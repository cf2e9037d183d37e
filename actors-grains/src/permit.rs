//! The right to serve: a silo's, for a time, and an activation's, for its key.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Instant,
};

use actors_core::__private::host::{Mutex, ReplyTo};
use tokio::sync::oneshot;

use crate::error::evicted;

/// Is told whether the permit came back.
type Deferred = Box<dyn FnOnce(bool) + Send>;

/// Until when a silo may serve under one id. It is checked against the clock at each use, since a
/// timer would be late after the process was paused.
pub struct Permit {
    origin: Instant,
    /// Nanoseconds after `origin`.
    until: AtomicU64,
    is_revoked: AtomicBool,
    deferred: Mutex<Vec<Deferred>>,
}

impl Permit {
    /// One that does not hold yet.
    pub fn new() -> Arc<Self> {
        let (until, is_revoked, deferred) = Default::default();
        Arc::new(Self { origin: Instant::now(), until, is_revoked, deferred })
    }

    /// Call [`Self::resume`] afterwards.
    pub fn extend(&self, until: Instant) {
        self.until
            .fetch_max(until.saturating_duration_since(self.origin).as_nanos() as u64, SeqCst);
    }

    /// Ends it for good. Call [`Self::resume`] afterwards.
    pub fn revoke(&self) {
        self.is_revoked.store(true, SeqCst);
    }

    /// Goes on with what has waited, which may run users' code.
    pub fn resume(self: &Arc<Self>) {
        let deferred = std::mem::take(&mut *self.deferred.lock());
        deferred.into_iter().for_each(|then| self.defer(then));
    }

    /// Whether the silo may start a turn, write or reply at this moment.
    #[inline]
    pub fn holds(&self) -> bool {
        !self.is_revoked() && (self.origin.elapsed().as_nanos() as u64) < self.until.load(SeqCst)
    }

    /// Whether it has ended for good.
    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.is_revoked.load(SeqCst)
    }

    /// Runs `then` once the permit holds or is revoked, which may be now.
    pub(crate) fn defer(&self, then: Deferred) {
        let mut deferred = self.deferred.lock();
        let holds = self.holds();
        if !holds && !self.is_revoked() {
            return deferred.push(then);
        }
        drop(deferred);
        then(holds);
    }

    /// Gives true once the permit holds, and false once it is revoked.
    pub(crate) fn regained(&self) -> oneshot::Receiver<bool> {
        let (regained, outcome) = oneshot::channel();
        self.defer(Box::new(|holds| _ = regained.send(holds)));
        outcome
    }

    /// Lets the asker have an answer, once the permit, if there is one, holds.
    #[inline]
    pub(crate) fn release(permit: Option<&Arc<Self>>, reply: ReplyTo) {
        match permit.filter(|permit| !permit.holds()) {
            None => reply.release(),
            Some(permit) => permit.defer(Box::new(|holds| match holds {
                true => reply.release(),
                false => reply.fail(evicted()),
            })),
        }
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
        self.give_up.take().into_iter().for_each(|give_up| give_up());
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.permit).finish()
    }
}
