//! A call's deadline, cheaper than a timer of its own.
//!
//! A deadline may be late by 1%, so calls that start close together on one thread share one Tokio
//! timer, an *alarm*. A call then costs a reading of the clock and a place in the alarm's list.

use std::{
    cell::RefCell,
    collections::VecDeque,
    pin::{Pin, pin},
    sync::{Arc, Weak},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use slab::Slab;
use tokio::{
    runtime::{self, Handle},
    task::unconstrained,
    time::{Instant, Sleep, sleep_until},
};

use crate::{ErrorKind, failure::contain, sync::Mutex};

/// A timeout this long is none, which keeps every sum of instants in range.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
/// An alarm rings late by at most the timeout divided by this.
const SLACK_DIVISOR: u32 = 128;
/// How many different timeouts a thread can mix and still share alarms.
const RECENT_ALARMS: usize = 4;

thread_local! {
    /// The newest alarm for each timeout.
    static RECENT: RefCell<VecDeque<(Duration, Arc<Alarm>)>> = const { RefCell::new(VecDeque::new()) };
}

/// The timeout that a caller asked for.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Limit {
    OfTheActor,
    After(Duration),
    Never,
}

impl Limit {
    /// The timeout that holds, given the actor's own.
    #[inline]
    pub fn or(self, default: impl FnOnce() -> Option<Duration>) -> Option<Duration> {
        let timeout = match self {
            Self::OfTheActor => default(),
            Self::After(timeout) => Some(timeout),
            Self::Never => None,
        };
        timeout.filter(|timeout| *timeout < FOR_EVER)
    }
}

/// A running deadline.
pub(crate) struct Deadline {
    alarm: Arc<Alarm>,
    key: usize,
}

impl Deadline {
    /// Starts on the current runtime's clock, or outside any on `fallback`'s. `None` with neither.
    #[inline]
    pub(crate) fn start<'a>(
        timeout: Duration,
        waker: &Waker,
        fallback: impl FnOnce() -> Option<&'a Handle>,
    ) -> Option<Self> {
        let alarm = match Handle::try_current() {
            Ok(runtime) => Alarm::shared(runtime.id(), timeout),
            Err(_) => {
                let runtime = fallback()?;
                let _entered = runtime.enter();
                // Tokio panics if that runtime has just shut down. Then the call has failed already.
                contain("timer", || Alarm::shared(runtime.id(), timeout)).ok()?
            }
        };
        let key = alarm.join(waker);
        Some(Self { alarm, key })
    }

    /// `Stopped` if the only clock that there is has gone with its runtime, and otherwise `Timeout`.
    pub(crate) fn poll(&mut self, waker: &Waker, fallback: Option<&Handle>) -> Poll<ErrorKind> {
        if let Some(waiting) = &mut *self.alarm.waiting.lock() {
            waiting.wakers[self.key].clone_from(waker);
            return Poll::Pending;
        }
        let Some(runtime) = Handle::try_current().ok().or(fallback.cloned()) else {
            return Poll::Ready(ErrorKind::Timeout);
        };
        let _entered = runtime.enter();
        if Instant::now() >= self.alarm.at {
            return Poll::Ready(ErrorKind::Timeout);
        }
        // A runtime that shuts down rings its timers early.
        if runtime.id() == self.alarm.runtime {
            return Poll::Ready(ErrorKind::Stopped);
        }
        let Ok(alarm) = contain("timer", || Alarm::new(runtime.id(), self.alarm.at)) else {
            return Poll::Ready(ErrorKind::Stopped);
        };
        *self = Self { key: alarm.join(waker), alarm };
        Poll::Pending
    }
}

impl Drop for Deadline {
    #[inline]
    fn drop(&mut self) {
        let _waker = self.alarm.waiting.lock().as_mut().map(|it| it.wakers.remove(self.key));
    }
}

struct Alarm {
    runtime: runtime::Id,
    at: Instant,
    /// `None` once it has rung, so that a remembered alarm keeps no runtime's resources alive.
    waiting: Mutex<Option<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    wakers: Slab<Waker>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Alarm {
    #[inline]
    fn shared(runtime: runtime::Id, timeout: Duration) -> Arc<Self> {
        let earliest = Instant::now() + timeout;
        let latest = earliest + timeout / SLACK_DIVISOR;
        let fits = |it: &&Arc<Self>| it.runtime == runtime && (earliest..=latest).contains(&it.at);
        let recent = RECENT.try_with(|it| it.borrow().iter().map(|it| &it.1).find(fits).cloned());
        recent.ok().flatten().unwrap_or_else(|| {
            let alarm = Self::new(runtime, latest);
            // This fails only while the thread exits, and the alarm works without being shared.
            let _ = RECENT.try_with(|recent| {
                let mut recent = recent.borrow_mut();
                recent.retain(|(other, _)| *other != timeout);
                recent.truncate(RECENT_ALARMS - 1);
                recent.push_front((timeout, Arc::clone(&alarm)));
            });
            alarm
        })
    }

    #[cold]
    fn new(runtime: runtime::Id, at: Instant) -> Arc<Self> {
        let alarm = Arc::new(Self { runtime, at, waiting: Mutex::new(Some(Waiting::default())) });
        let bell = Waker::from(Arc::new(Bell(Arc::downgrade(&alarm))));
        let mut timer = Box::pin(sleep_until(at));
        // One poll registers it; no task is needed. The caller's budget must not prevent that poll.
        match pin!(unconstrained(timer.as_mut())).poll(&mut Context::from_waker(&bell)) {
            Poll::Ready(()) => bell.wake(),
            Poll::Pending => {
                if let Some(waiting) = &mut *alarm.waiting.lock() {
                    waiting.timer = Some(timer);
                }
            }
        }
        alarm
    }

    #[inline]
    fn join(&self, waker: &Waker) -> usize {
        let key = self.waiting.lock().as_mut().map(|it| it.wakers.insert(waker.clone()));
        key.unwrap_or_else(|| {
            waker.wake_by_ref();
            0
        })
    }
}

struct Bell(Weak<Alarm>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // Tokio calls wakers after it has released its timer lock, so the timer can be dropped here.
        let waiting = self.0.upgrade().and_then(|alarm| alarm.waiting.lock().take());
        waiting.into_iter().flat_map(|it| it.wakers).for_each(|(_, waker)| waker.wake());
    }
}
