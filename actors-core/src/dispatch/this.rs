//! How a reentrant turn reaches the actor's state.

use std::{
    fmt,
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker, ready},
};

use tokio::task::coop;

use super::context::Context;
use crate::sys::sync::Mutex;

/// The actor, as a `#[reentrant]` handler sees it. It holds no borrow, so other turns run while the
/// handler awaits.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor, Default)]
/// struct Tally(u32);
///
/// #[handlers]
/// impl Tally {
///     fn bonus(&self) -> u32 { 10 }
///
///     #[reentrant]
///     async fn add_bonus(this: &This<Self>, cx: &Context<Self>) -> Result<u32, AskError> {
///         let bonus = cx.handle().bonus().await?;
///         Ok(this.with(|me| { me.0 += bonus; me.0 }).await)
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// assert_eq!(Tally::default().spawn().add_bonus().await??, 10);
/// # Ok(()) }
/// ```
pub struct This<A> {
    pub(crate) slot: Arc<StateSlot<A>>,
    pub(crate) cx: Context<A>,
}

/// The `cx` argument of a reentrant handler.
pub fn context_of<A>(this: &This<A>) -> &Context<A> {
    &this.cx
}

impl<A> This<A> {
    /// Waits until no other turn borrows the state, and runs `change` on it as a short exclusive
    /// turn. Other turns may change the state between two of these.
    ///
    /// # Cancel safety
    ///
    /// `change` has run if and only if the future has resolved.
    pub async fn with<T>(&self, change: impl FnOnce(&mut A) -> T) -> T {
        let mut change = Some(change);
        poll_fn(|task| {
            let budget = ready!(coop::poll_proceed(task));
            let mut slot = self.slot.0.lock();
            let Some(state) = &mut slot.state else {
                if !slot.waiting.last().is_some_and(|last| last.will_wake(task.waker())) {
                    slot.waiting.push(task.waker().clone());
                }
                return Poll::Pending;
            };
            budget.made_progress();
            Poll::Ready(change.take().expect("polled after its end")(state))
        })
        .await
    }
}

impl<A> fmt::Debug for This<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("This").field(&self.cx.cell).finish()
    }
}

/// Where the turn loop puts the state while it polls reentrant turns between other turns.
pub(crate) struct StateSlot<A>(Mutex<SlotContents<A>>);

struct SlotContents<A> {
    state: Option<A>,
    waiting: Vec<Waker>,
}

impl<A> StateSlot<A> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(SlotContents { state: None, waiting: Vec::new() }))
    }

    pub(crate) fn is_awaited(&self) -> bool {
        !self.0.lock().waiting.is_empty()
    }

    /// Lends the state for the length of `poll`, which must not unwind.
    pub(crate) fn lend(&self, state: &mut Option<A>, poll: impl FnOnce()) {
        let mut slot = self.0.lock();
        slot.state = state.take();
        let waiting = std::mem::take(&mut slot.waiting);
        drop(slot);
        for waker in waiting {
            waker.wake();
        }
        poll();
        *state = self.0.lock().state.take();
    }
}
