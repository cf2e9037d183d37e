//! The one-shot channel that carries an ask's answer.
//!
//! The actor's end has no type parameter, so any code can fail an ask. Putting the value in and
//! releasing it are two steps, so that a turn can still be failed, or its answer held, in between.

use std::{
    any::Any,
    fmt,
    sync::Arc,
    task::{Poll, Waker},
};

use crate::{ErrorKind, error::Fault, failure::discard, sync::Mutex};

struct Channel<R>(Mutex<State<R>>);

struct State<R> {
    outcome: Option<Result<R, Fault>>,
    /// `None` once the answer is released or the asker has gone.
    asker: Option<Waker>,
    started: bool,
}

pub(crate) fn channel<R: Send + 'static>(asker: &Waker) -> (ReplyTo, Answer<R>) {
    let state = State { outcome: None, asker: Some(asker.clone()), started: false };
    let channel = Arc::new(Channel(Mutex::new(state)));
    (ReplyTo(Some(channel.clone())), Answer(Some(channel)))
}

trait AnyChannel: Any + Send + Sync {
    fn begin(&self, skip_abandoned: bool) -> bool;
    fn release(&self, fault: Option<Fault>);
}

impl<R: Send + 'static> AnyChannel for Channel<R> {
    fn begin(&self, skip_abandoned: bool) -> bool {
        let mut state = self.0.lock();
        state.started = state.asker.is_some() || !skip_abandoned;
        state.started
    }

    fn release(&self, fault: Option<Fault>) {
        let mut state = self.0.lock();
        let Some(asker) = state.asker.take() else { return };
        let undone = fault.and_then(|fault| {
            let fault = if state.started { fault.after_start() } else { fault };
            state.outcome.replace(Err(fault))
        });
        drop(state);
        asker.wake();
        if undone.is_some() {
            discard(undone);
        }
    }
}

/// Where a message's answer goes: to an asker or, for a tell, nowhere.
///
/// Dropping it fails the ask with `Stopped`, so no path can leave an asker waiting.
#[derive(Default)]
pub struct ReplyTo(Option<Arc<dyn AnyChannel>>);

impl ReplyTo {
    /// Whether the message is an ask.
    #[inline]
    pub fn is_ask(&self) -> bool {
        self.0.is_some()
    }

    /// Notes that the turn starts. False if it must not.
    #[inline]
    pub(crate) fn begin(&self, skip_abandoned: bool) -> bool {
        self.0.as_ref().is_none_or(|channel| channel.begin(skip_abandoned))
    }

    /// Stores the handler's value, or gives it back if nobody waits for it.
    #[inline]
    pub(crate) fn put<R: Send + 'static>(&self, value: R) -> Option<R> {
        let Some(channel) = self.0.as_deref() else { return Some(value) };
        let channel: &Channel<R> = (channel as &dyn Any)
            .downcast_ref()
            .expect("a handle method and its handler have the same return type");
        let mut state = channel.0.lock();
        if state.asker.is_none() {
            return Some(value);
        }
        state.outcome = Some(Ok(value));
        None
    }

    /// Lets the asker have the stored value.
    #[inline]
    pub fn release(mut self) {
        if let Some(channel) = self.0.take() {
            channel.release(None);
        }
    }

    /// Fails the ask, whatever was stored.
    pub fn fail(mut self, fault: Fault) {
        if let Some(channel) = self.0.take() {
            channel.release(Some(fault));
        }
    }
}

impl Drop for ReplyTo {
    #[inline]
    fn drop(&mut self) {
        if let Some(channel) = &self.0 {
            channel.release(Some(Fault::not_run(ErrorKind::Stopped)));
        }
    }
}

impl fmt::Debug for ReplyTo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_ask() { "ask" } else { "tell" })
    }
}

/// The asker's end. Dropping it abandons the ask.
pub(crate) struct Answer<R>(Option<Arc<Channel<R>>>);

impl<R> Answer<R> {
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<R, Fault>> {
        let mut state = self.0.as_ref().expect("a call was polled after it ended").0.lock();
        if let Some(asker) = &mut state.asker {
            asker.clone_from(waker);
            return Poll::Pending;
        }
        let outcome = state.outcome.take().expect("a released answer has an outcome");
        drop(state);
        self.0 = None;
        Poll::Ready(outcome)
    }
}

impl<R> Drop for Answer<R> {
    #[inline]
    fn drop(&mut self) {
        if let Some(channel) = &self.0 {
            let mut state = channel.0.lock();
            // The value is dropped here, after the lock, and never by the actor.
            let _unwanted = (state.asker.take(), state.outcome.take());
            drop(state);
        }
    }
}
