//! Calls from threads that may block.

use std::{
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use tokio::task::coop;

use super::{Call, delivery::WaitState, tell::unless_admitted};
use crate::{
    Actor, AskError, ErrorKind, TellError, cell::reply_channel::ReplyTo, error::CallError,
    mailbox::SendMode,
};

impl<A: Actor, R: Send + 'static> Call<A, R> {
    /// Asks from a plain thread, `spawn_blocking` or a `#[blocking]` handler, and blocks until the
    /// reply. Its deadline runs in real time, so it holds even if every runtime is stuck.
    ///
    /// ```
    /// use actors_core::prelude::*;
    /// # #[derive(Actor, Default)] struct Counter(u64);
    /// # #[handlers] impl Counter { fn add(&mut self, n: u64) -> u64 { self.0 += n; self.0 } }
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let counter = Counter::default().spawn_with(Options::new().runtime(runtime.handle().clone()));
    /// counter.add(1).blocking_tell()?;
    /// assert_eq!(counter.add(2).blocking_ask()?, 3);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// `WouldBlock` from async code, without sending anything; otherwise as for an awaited call.
    pub fn blocking_ask(self) -> Result<R, AskError> {
        let mut ask = self.ask;
        let outcome = refuse_async_code().and_then(|()| {
            let timeout = ask.delivery.timeout();
            let outcome = block_on(timeout, |waker| {
                if ask.delivery.message.is_some() {
                    ask.send(waker);
                }
                ask.poll_reply(waker)
            });
            outcome.unwrap_or_else(|| Err(ask.delivery.stop_waiting(ErrorKind::Timeout)))
        });
        outcome.map_err(|error| AskError(ask.delivery.failed(error)))
    }

    /// Tells from the same places as [`blocking_ask`](Self::blocking_ask), and blocks until the
    /// message is queued.
    ///
    /// # Errors
    ///
    /// `WouldBlock` from async code, without sending anything; otherwise as for an awaited tell.
    pub fn blocking_tell(self) -> Result<(), TellError> {
        let (mut delivery, mut wait) = (self.into_delivery(), WaitState::default());
        let outcome = refuse_async_code().and_then(|()| {
            let outcome = block_on(delivery.timeout(), |waker| {
                delivery.send(ReplyTo::default(), SendMode::Tell(waker));
                delivery.poll_room(&mut wait, waker)
            });
            outcome.unwrap_or_else(|| {
                unless_admitted(delivery.is_remote(), delivery.stop_waiting(ErrorKind::Timeout))
            })
        });
        outcome.map_err(|error| TellError(delivery.failed(error)))
    }
}

/// Tokio gives tasks and `block_on` a finite cooperative budget, and blocking threads an endless
/// one. Nothing else in its API tells a worker from a thread of the blocking pool.
fn refuse_async_code() -> Result<(), CallError> {
    /// Twice the budget that Tokio gives a task.
    const MORE_THAN_ANY_BUDGET: usize = 256;

    let mut task = Context::from_waker(Waker::noop());
    // Dropping this first unit unspent restores the budget as it was.
    let _restore = coop::poll_proceed(&mut task);
    let endless = (0..MORE_THAN_ANY_BUDGET)
        .all(|_| coop::poll_proceed(&mut task).map(|unit| unit.made_progress()).is_ready());
    match endless {
        true => Ok(()),
        false => Err(CallError::not_run(ErrorKind::WouldBlock)
            .because("this is async code, so `.await` the call or use `try_tell()`")),
    }
}

/// `None` once the timeout has passed.
fn block_on<T>(timeout: Option<Duration>, mut poll: impl FnMut(&Waker) -> Poll<T>) -> Option<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    loop {
        if let Poll::Ready(value) = poll(&waker) {
            return Some(value);
        }
        match deadline {
            Some(at) => thread::park_timeout(at.checked_duration_since(Instant::now())?),
            None => thread::park(),
        }
    }
}
