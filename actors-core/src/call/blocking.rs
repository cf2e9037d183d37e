//! Calls from threads that may block.

use super::{Call, delivery::WaitState, tell::unless_admitted};
use crate::{
    Actor, AskError, ErrorKind, TellError,
    cell::reply_channel::ReplyTo,
    error::CallError,
    mailbox::SendMode,
    sys::{threads::block_on, tokio_internals},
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

fn refuse_async_code() -> Result<(), CallError> {
    if tokio_internals::is_async_code() {
        let advice = "this is async code, so `.await` the call or use `try_tell()`";
        return Err(CallError::not_run(ErrorKind::WouldBlock).because(advice));
    }
    Ok(())
}
