//! A call's timeout, at less cost than a Tokio timer of its own.
//!
//! A deadline may be late by 1%. So calls that start close together on one thread share one Tokio timer,
//! a [`SharedTimer`], and a call costs only a reading of the clock and an entry in that timer's list.
//!
//! 1. The first time a call has to wait, it [starts](Deadline::start) its deadline, which lists its waker.
//! 2. The timer fires, takes the whole list under its lock, and wakes everybody on it. A call that finds
//!    the list gone knows that it has fired, so none misses its wake-up.
//! 3. The call's next [poll](Deadline::poll) gives `Timeout`, and `Delivery::stop_waiting` makes the error.
//!
//! When a call ends in time, its entry stays listed, for the same task's next call to take over.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Poll, Wake, Waker},
    time::Duration,
};

use slab::Slab;
use tokio::{
    runtime::{self, Handle},
    time::{Instant, Sleep},
};

use crate::{
    ErrorKind,
    error::catch_panic,
    sys::{clock, sync::Mutex, tokio_internals},
};

/// A shared timer fires late by at most the timeout divided by this.
const SLACK_DIVISOR: u32 = 128;
/// How many different timeouts a thread can mix and still share timers.
const RECENT_TIMERS: usize = 4;

thread_local! {
    /// The newest timer for each timeout.
    static RECENT: RefCell<VecDeque<Arc<SharedTimer>>> = const { RefCell::new(VecDeque::new()) };
    /// The entry of the call that ended last. If nobody takes it, its task is woken for nothing.
    static SPARE: Cell<Option<TimerEntry>> = const { Cell::new(None) };
}

/// A call's deadline, which runs once it has been started.
#[derive(Default)]
pub(crate) struct Deadline(Option<TimerEntry>);

/// An entry in a shared timer's list.
struct TimerEntry {
    timer: Arc<SharedTimer>,
    key: usize,
    /// The address of the waker in the list. The list keeps that waker alive, so no other can have it.
    waker: (usize, usize),
}

#[inline]
fn address(waker: &Waker) -> (usize, usize) {
    (waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr())
}

impl Deadline {
    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Uses the current runtime's clock, or `fallback`'s outside a runtime. With neither, it does not
    /// start.
    #[inline]
    pub(crate) fn start<'a>(
        &mut self,
        timeout: Duration,
        waker: &Waker,
        fallback: impl FnOnce() -> Option<&'a Handle>,
    ) {
        match Handle::try_current() {
            Ok(runtime) => self.start_on(runtime.id(), timeout, waker),
            Err(_) => self.start_outside(fallback(), timeout, waker),
        }
    }

    #[cold]
    fn start_outside(&mut self, runtime: Option<&Handle>, timeout: Duration, waker: &Waker) {
        let Some(runtime) = runtime else { return };
        let _entered = runtime.enter();
        // Tokio panics if that runtime has just shut down. Then the call has failed already.
        let _ = catch_panic("timer", || self.start_on(runtime.id(), timeout, waker));
    }

    #[inline(always)]
    fn start_on(&mut self, runtime: runtime::Id, timeout: Duration, waker: &Waker) {
        let now = clock::now();
        let suits = |entry: &TimerEntry| {
            entry.waker == address(waker) && entry.timer.suits(runtime, timeout, now)
        };
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(suits);
        self.0 =
            Some(spare.unwrap_or_else(|| SharedTimer::shared(runtime, timeout, now).join(waker)));
    }

    /// Gives `Timeout` once the time is up. Gives `Stopped` if the timer's runtime shuts down first, and no
    /// other runtime can take the timer over.
    pub(crate) fn poll(&mut self, waker: &Waker, fallback: Option<&Handle>) -> Poll<ErrorKind> {
        let entry = self.0.as_mut().expect("it is running");
        if let Some(sleepers) = &mut *entry.timer.sleepers.lock() {
            sleepers.wakers[entry.key].clone_from(waker);
            entry.waker = address(&sleepers.wakers[entry.key]);
            return Poll::Pending;
        }
        let Some(runtime) = Handle::try_current().ok().or(fallback.cloned()) else {
            return Poll::Ready(ErrorKind::Timeout);
        };
        let _entered = runtime.enter();
        let SharedTimer { at, timeout, opened, .. } = *entry.timer;
        if clock::now() >= at {
            return Poll::Ready(ErrorKind::Timeout);
        }
        // A runtime that shuts down fires its timers early.
        if runtime.id() == entry.timer.runtime {
            return Poll::Ready(ErrorKind::Stopped);
        }
        let Ok(timer) = catch_panic("timer", || SharedTimer::new(runtime.id(), timeout, opened))
        else {
            return Poll::Ready(ErrorKind::Stopped);
        };
        *entry = timer.join(waker);
        Poll::Pending
    }
}

impl Drop for Deadline {
    #[inline]
    fn drop(&mut self) {
        if let Some(entry) = self.0.take() {
            let _older = SPARE.try_with(|spare| spare.replace(Some(entry)));
        }
    }
}

impl Drop for TimerEntry {
    #[inline(never)]
    fn drop(&mut self) {
        let _waker =
            self.timer.sleepers.lock().as_mut().map(|sleepers| sleepers.wakers.remove(self.key));
    }
}

struct SharedTimer {
    runtime: runtime::Id,
    timeout: Duration,
    /// It serves the calls that start from `opened` to `closes`, and fires `timeout` after that.
    opened: Instant,
    closes: Instant,
    at: Instant,
    has_fired: AtomicBool,
    /// `None` once it has fired, so that a remembered timer keeps no runtime's resources alive.
    sleepers: Mutex<Option<Sleepers>>,
}

#[derive(Default)]
struct Sleepers {
    wakers: Slab<Waker>,
    sleep: Option<Pin<Box<Sleep>>>,
}

impl SharedTimer {
    #[inline]
    fn suits(&self, runtime: runtime::Id, timeout: Duration, now: Instant) -> bool {
        (self.runtime, self.timeout) == (runtime, timeout)
            && (self.opened..=self.closes).contains(&now)
            && !self.has_fired.load(SeqCst)
    }

    #[inline(never)]
    fn shared(runtime: runtime::Id, timeout: Duration, now: Instant) -> Arc<Self> {
        // Timers are matched by when they fire, so that calls with slightly different timeouts share one
        // too.
        let due = now + timeout..=now + timeout + timeout / SLACK_DIVISOR;
        let fits = |timer: &&Arc<Self>| timer.runtime == runtime && due.contains(&timer.at);
        let recent = RECENT.try_with(|recent| recent.borrow().iter().find(fits).cloned());
        recent.ok().flatten().unwrap_or_else(|| {
            let timer = Self::new(runtime, timeout, now);
            // This fails only while the thread exits, and the timer works without being shared.
            let _ = RECENT.try_with(|recent| {
                let mut recent = recent.borrow_mut();
                recent.retain(|other| other.timeout != timeout);
                recent.truncate(RECENT_TIMERS - 1);
                recent.push_front(Arc::clone(&timer));
            });
            timer
        })
    }

    #[cold]
    fn new(runtime: runtime::Id, timeout: Duration, opened: Instant) -> Arc<Self> {
        let closes = opened + timeout / SLACK_DIVISOR;
        let (at, has_fired) = (closes + timeout, AtomicBool::new(false));
        let sleepers = Mutex::new(Some(Sleepers::default()));
        let timer = Arc::new(Self { runtime, timeout, opened, closes, at, has_fired, sleepers });
        let timer_waker = Waker::from(Arc::new(TimerWaker(Arc::downgrade(&timer))));
        match tokio_internals::start_timer(at, &timer_waker) {
            None => timer_waker.wake(),
            sleep => {
                if let Some(sleepers) = &mut *timer.sleepers.lock() {
                    sleepers.sleep = sleep;
                }
            }
        }
        timer
    }

    fn join(self: Arc<Self>, waker: &Waker) -> TimerEntry {
        let listed = waker.clone();
        let address = address(&listed);
        let key = self.sleepers.lock().as_mut().map(|sleepers| sleepers.wakers.insert(listed));
        let key = key.unwrap_or_else(|| {
            waker.wake_by_ref();
            0
        });
        TimerEntry { timer: self, key, waker: address }
    }
}

struct TimerWaker(Weak<SharedTimer>);

impl Wake for TimerWaker {
    fn wake(self: Arc<Self>) {
        let timer = self.0.upgrade().inspect(|timer| timer.has_fired.store(true, SeqCst));
        let sleepers = timer.and_then(|timer| timer.sleepers.lock().take());
        for (_, waker) in sleepers.into_iter().flat_map(|sleepers| sleepers.wakers) {
            waker.wake();
        }
    }
}
