//! The one-shot channel that carries an ask's reply.
//!
//! # Protocol
//!
//! The actor has the [`ReplyTo`] and the asker the [`ReplyReceiver`]. One lock guards all of the channel.
//!
//! 1. The ask starts out `Queued`. The first to take the lock moves it on: the actor to `Started`, the
//!    deadlock detector to `Refused`, or a cluster to `Remote`. A refused ask never starts, so an error
//!    that says "did not run" is true.
//! 2. The handler's value is *put* into the channel. The asker cannot see it yet.
//! 3. The reply is *released*, or failed. This is a separate step so that a host can hold the reply until
//!    the state is committed, and replace the value with an error if the commit fails.
//!
//! Releasing takes the asker's waker out, and the asker takes an empty place to mean that the outcome is
//! ready. It stores its waker under the same lock, so no wake-up is lost. Dropping the `ReplyTo` fails the
//! ask. Dropping the receiver *abandons* it: the handler still runs, unless it is
//! `#[skip_abandoned]`, and its value is dropped, unless a host has asked to *keep* it.
//!
//! `ReplyTo` has no type parameter, so any code can fail an ask. `models.rs` checks the races.

use std::{
    any::Any,
    fmt,
    sync::Arc,
    task::{Poll, Waker},
};

use super::{current, turn_id::TurnId};
use crate::{
    ErrorKind,
    error::{CallError, discard},
    sys::sync::Mutex,
};

struct Channel<R>(Mutex<State<R>>);

struct State<R> {
    outcome: Option<Result<R, CallError>>,
    /// `None` once the reply is released or the asker has gone.
    asker: Option<Waker>,
    progress: Progress,
    /// Whether an actor's turn made the ask.
    from_a_turn: bool,
    /// The value is stored for the actor's host, even if the asker has gone.
    is_kept: bool,
    /// Whoever cares about this reply only as long as the asker waits for it.
    on_abandon: Option<Waker>,
}

/// How far an ask has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Progress {
    Queued,
    /// Queued, and an interleaved turn of the same actor waits for it.
    Urgent,
    /// Failed while queued, with the promise that it never runs.
    Refused,
    Started(TurnId),
    /// Handed on to another process, where the deadlock detector cannot follow.
    Remote,
}

/// Both ends of a new ask. `asker` is woken when the reply is released.
#[inline]
pub fn channel<R: Send + 'static>(asker: &Waker) -> (ReplyTo, ReplyReceiver<R>) {
    let asker = Some(asker.clone());
    let (progress, from_a_turn) = (Progress::Queued, current::is_in_actor());
    let state =
        State { outcome: None, asker, progress, from_a_turn, is_kept: false, on_abandon: None };
    let channel = Arc::new(Channel(Mutex::new(state)));
    (ReplyTo(Some(channel.clone())), ReplyReceiver(Some(channel)))
}

/// As [`channel`], with a result that fits in registers.
pub(crate) fn open<R: Send + 'static>(
    asker: &Waker,
    receiver: &mut Option<ReplyReceiver<R>>,
) -> ReplyTo {
    let (reply, new) = channel(asker);
    *receiver = Some(new);
    reply
}

/// An ask, for code that does not know the type of its reply.
pub(crate) trait AnyChannel: Any + Send + Sync {
    fn begin(&self, turn: TurnId, skip_abandoned: bool) -> bool;
    fn release(&self, error: Option<CallError>);
    /// `None` once the ask is answered, even if the reply is still held, or abandoned.
    fn unanswered(&self) -> Option<Progress>;
    /// Moves a queued ask on. False if its turn has started.
    fn advance(&self, progress: Progress) -> bool;
    fn wake_on_abandon(&self, waker: &Waker);
    /// Fails the ask from outside its actor, which then sees it as abandoned.
    fn interrupt(&self, error: CallError);
    fn is_from_a_turn(&self) -> bool;
    fn is_abandoned(&self) -> bool;
    fn keep(&self);
    fn is_kept(&self) -> bool;
}

impl<R: Send + 'static> AnyChannel for Channel<R> {
    fn begin(&self, turn: TurnId, skip_abandoned: bool) -> bool {
        let mut state = self.0.lock();
        let runs =
            state.progress != Progress::Refused && (state.asker.is_some() || !skip_abandoned);
        if runs {
            state.progress = Progress::Started(turn);
        }
        runs
    }

    fn release(&self, error: Option<CallError>) {
        let mut state = self.0.lock();
        let Some(asker) = state.asker.take() else { return };
        let undone = error.and_then(|error| {
            let started = matches!(state.progress, Progress::Started(_));
            state.outcome.replace(Err(if started { error.into_maybe_run() } else { error }))
        });
        drop(state);
        asker.wake();
        if undone.is_some() {
            discard(undone);
        }
    }

    fn unanswered(&self) -> Option<Progress> {
        let state = self.0.lock();
        let is_open = state.asker.is_some() && state.outcome.is_none();
        (is_open && state.progress != Progress::Remote).then_some(state.progress)
    }

    fn advance(&self, progress: Progress) -> bool {
        let mut state = self.0.lock();
        let queued = matches!(state.progress, Progress::Queued | Progress::Urgent);
        if queued {
            state.progress = progress;
        }
        queued
    }

    fn wake_on_abandon(&self, waker: &Waker) {
        self.0.lock().on_abandon = Some(waker.clone());
    }

    fn interrupt(&self, error: CallError) {
        self.release(Some(error));
        let watcher = self.0.lock().on_abandon.take();
        if let Some(waker) = watcher {
            waker.wake();
        }
    }

    fn is_from_a_turn(&self) -> bool {
        self.0.lock().from_a_turn
    }

    fn is_abandoned(&self) -> bool {
        self.0.lock().asker.is_none()
    }

    fn keep(&self) {
        self.0.lock().is_kept = true;
    }

    fn is_kept(&self) -> bool {
        self.0.lock().is_kept
    }
}

/// Where a message's reply goes: to an asker or, for a tell, nowhere.
///
/// Dropping it fails the ask with `Stopped`, so no path can leave an asker waiting.
#[derive(Default)]
pub struct ReplyTo(pub(crate) Option<Arc<dyn AnyChannel>>);

impl ReplyTo {
    /// Whether the message is an ask.
    #[inline]
    pub fn is_ask(&self) -> bool {
        self.0.is_some()
    }

    /// Notes that the turn starts. False if it must not.
    #[inline]
    pub(crate) fn begin(&self, turn: TurnId, skip_abandoned: bool) -> bool {
        self.0.as_ref().is_none_or(|channel| channel.begin(turn, skip_abandoned))
    }

    /// Whether an actor's turn in this process made the ask.
    pub fn is_from_a_turn(&self) -> bool {
        self.channel().is_some_and(AnyChannel::is_from_a_turn)
    }

    pub(crate) fn channel(&self) -> Option<&dyn AnyChannel> {
        self.0.as_deref()
    }

    /// `None` unless an asker still waits for the handler.
    pub(crate) fn unanswered(&self) -> Option<Progress> {
        self.0.as_ref()?.unanswered()
    }

    /// Whether it is an ask whose caller has gone.
    pub fn is_abandoned(&self) -> bool {
        self.channel().is_some_and(AnyChannel::is_abandoned)
    }

    /// Wakes `waker`, in place of any earlier one, if the caller goes from now on.
    pub fn wake_on_abandon(&self, waker: &Waker) {
        if let Some(channel) = self.channel() {
            channel.wake_on_abandon(waker);
        }
    }

    /// Stores the handler's value, or gives it back if nobody waits for it.
    #[inline(never)]
    pub fn put<R: Send + 'static>(&self, value: R) -> Option<R> {
        let Some(channel) = self.0.as_deref() else { return Some(value) };
        let channel = (channel as &dyn Any).downcast_ref::<Channel<R>>();
        let channel = channel.expect("a handle method and its handler have the same return type");
        let mut state = channel.0.lock();
        if state.asker.is_none() && !state.is_kept {
            drop(state);
            count_abandoned();
            return Some(value);
        }
        state.outcome = Some(Ok(value));
        None
    }

    /// Has the handler's value stored for [`Self::read_kept`], even if the caller goes.
    pub fn keep(&self) {
        if let Some(channel) = self.channel() {
            channel.keep();
        }
    }

    /// Whether [`Self::keep`] has been called.
    pub fn is_kept(&self) -> bool {
        self.channel().is_some_and(AnyChannel::is_kept)
    }

    /// `None` unless this reply is kept, and has a value of this type.
    pub fn read_kept<R: Send + 'static, T>(&self, read: impl FnOnce(&R) -> T) -> Option<T> {
        let state = (self.channel()? as &dyn Any).downcast_ref::<Channel<R>>()?.0.lock();
        state.outcome.as_ref().filter(|_| state.is_kept)?.as_ref().ok().map(read)
    }

    /// Lets the asker have the stored value.
    #[inline]
    pub fn release(mut self) {
        if let Some(channel) = self.0.take() {
            channel.release(None);
        }
    }

    /// Fails the ask, whatever was stored.
    pub fn fail(mut self, error: CallError) {
        if let Some(channel) = self.0.take() {
            channel.release(Some(error));
        }
    }
}

/// Tells the mailbox of the running actor that a turn was for nothing, which is a sign of overload.
#[cold]
fn count_abandoned() {
    if let Some((actor, _)) = current::current() {
        actor.mailbox().count_abandoned();
    }
}

impl Drop for ReplyTo {
    #[inline]
    fn drop(&mut self) {
        if let Some(channel) = &self.0 {
            channel.release(Some(CallError::not_run(ErrorKind::Stopped)));
        }
    }
}

impl fmt::Debug for ReplyTo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_ask() { "ask" } else { "tell" })
    }
}

/// The asker's end. Dropping it abandons the ask.
pub struct ReplyReceiver<R>(Option<Arc<Channel<R>>>);

impl<R: Send + 'static> ReplyReceiver<R> {
    pub(crate) fn channel(&self) -> Option<Arc<dyn AnyChannel>> {
        Some(self.0.clone()?)
    }
}

impl<R> ReplyReceiver<R> {
    pub(crate) fn has_started(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|channel| matches!(channel.0.lock().progress, Progress::Started(_)))
    }

    /// The outcome, once it is released.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<R, CallError>> {
        let mut state = self.0.as_ref().expect("a call was polled after it ended").0.lock();
        if let Some(asker) = &mut state.asker {
            asker.clone_from(waker);
            return Poll::Pending;
        }
        let outcome = state.outcome.take().expect("a released reply has an outcome");
        drop(state);
        self.0 = None;
        Poll::Ready(outcome)
    }
}

crate::__opaque_debug!(ReplyReceiver<R>);

impl<R> Drop for ReplyReceiver<R> {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn abandon<R>(channel: &Channel<R>) {
            let mut state = channel.0.lock();
            // The value is dropped here, after the lock, and by the actor only if it is kept.
            let is_kept = state.is_kept;
            let _unwanted = (state.asker.take(), state.outcome.take_if(|_| !is_kept));
            let watcher = state.on_abandon.take();
            drop(state);
            if let Some(waker) = watcher {
                waker.wake();
            }
        }

        if let Some(channel) = &self.0 {
            abandon(channel);
        }
    }
}
