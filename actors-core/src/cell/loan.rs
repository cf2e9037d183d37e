//! A value that its owner lends to whoever comes, and can recall without ever blocking.
//!
//! # Protocol
//!
//! The value is in a mutex, which a borrower holds for as long as it uses the value. That alone makes each
//! use exclusive. Nobody waits for the lock, so `is_open` says who must wake whom:
//!
//! - The owner lends the value by putting it in and setting `is_open`.
//! - To recall it, the owner clears `is_open` and tries the lock. If that fails, it waits to be woken.
//! - A borrower tries the lock only while `is_open` is set, so a recall is not starved. After it has
//!   unlocked, it reads `is_open` again, and wakes the owner if that is clear.
//!
//! The clearing and that second reading are both read-modify-writes, so one sees the other: the borrower
//! sees the recall, or the owner sees the lock free. `models.rs` checks the races.

use crate::sys::sync::{
    Mutex,
    atomic::{
        AtomicBool,
        Ordering::{AcqRel, Acquire, Relaxed},
    },
};

/// How often a borrower tries for a value that another is using. Without this, any two that met would
/// send one to the queue, and every later one behind it.
const TRIES: u32 = if cfg!(all(test, actors_loom)) { 1 } else { 256 };

pub(crate) struct Loan<T> {
    is_open: AtomicBool,
    value: Mutex<Option<T>>,
}

impl<T> Loan<T> {
    /// Lent already, if there is a value.
    pub(crate) fn new(value: Option<T>) -> Self {
        Self { is_open: AtomicBool::new(value.is_some()), value: Mutex::new(value) }
    }

    /// For the owner.
    pub(crate) fn lend(&self, value: T) {
        // A borrower that holds the lock has found no value, and is leaving.
        *self.value.lock() = Some(value);
        self.is_open.swap(true, AcqRel);
    }

    /// Takes back what was lent. `None` if a borrower has it, who will then call its `on_recall`.
    pub(crate) fn recall(&self) -> Option<T> {
        self.is_open.swap(false, AcqRel);
        self.value.try_lock()?.take()
    }

    /// Runs `code` on the value, unless that is not lent or stays in use. `code` must not unwind.
    #[inline]
    pub(crate) fn borrow<R>(
        &self,
        code: impl FnOnce(&mut T) -> Option<R>,
        on_recall: impl FnOnce(),
    ) -> Option<R> {
        let mut tries = (0..TRIES).take_while(|_| self.is_open.load(Relaxed));
        let mut value = tries.find_map(|_| {
            self.value.try_lock().or_else(|| {
                std::hint::spin_loop();
                None
            })
        })?;
        let outcome = value.as_mut().and_then(code);
        drop(value);
        if self.is_open.compare_exchange(true, true, AcqRel, Acquire).is_err() {
            on_recall();
        }
        outcome
    }
}
