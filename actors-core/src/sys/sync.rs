//! The atomics, cells and locks of the mailbox, swapped for loom's in its models.

#[cfg(all(test, actors_loom))]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{MutexGuard, atomic},
    thread::yield_now,
};
#[cfg(not(all(test, actors_loom)))]
pub(crate) use std::{
    sync::{MutexGuard, atomic},
    thread::yield_now,
};

use std::sync::TryLockError;

#[cfg(all(test, actors_loom))]
use loom::sync::Mutex as PoisoningMutex;
#[cfg(not(all(test, actors_loom)))]
use std::sync::Mutex as PoisoningMutex;

/// A mutex without poisoning: no critical section here leaves its data half changed.
#[derive(Debug, Default)]
pub struct Mutex<T>(PoisoningMutex<T>);

#[allow(missing_docs)]
impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(PoisoningMutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

/// The standard cell behind loom's interface.
#[cfg(not(all(test, actors_loom)))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(all(test, actors_loom)))]
impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
