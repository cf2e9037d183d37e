//! Calls that come back, with their arguments, if they did not run.
//!
//! Such a call's header refers to a *return slot*. Whoever refuses or drops the message puts it there, in
//! `dispatch/envelope.rs`, before the caller hears of the error. A message that leaves the process is put there
//! as soon as it is encoded. So it is the error's `may_have_run()` that decides whether the call comes back.

use std::{
    error::Error,
    fmt,
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
};

use super::{Call, call, delivery::Delivery};
use crate::{
    Actor, ActorRef, AskError,
    cell::reply_channel::ReplyTo,
    config::CallTimeout,
    dispatch::{Header, ReturnSlot},
    mailbox::SendMode,
    sys::sync::Mutex,
};

impl<A: Actor, R: Send + 'static> Call<A, R> {
    /// Asks as `.await` does, but the error has the call if that did not run. See [`Refused`].
    ///
    /// # Errors
    ///
    /// As for an awaited call.
    ///
    /// # Cancel safety
    ///
    /// As for an awaited call. Dropping the future drops the arguments.
    pub fn ask_or_return(mut self) -> impl Future<Output = Result<R, Refused<A, R>>> + Send {
        let returnable = Returnable::of(&self);
        async move {
            let (ask, waker) = (&mut self.ask, current_waker().await);
            let reply = (ask.open)(&waker, &mut ask.receiver);
            if let Some(deadlock) = ask.find_deadlock() {
                *returnable.slot.lock() = ask.delivery.message.take();
                ask.delivery.pending_send = Some(deadlock.into());
            }
            returnable.send(&mut ask.delivery, reply, SendMode::Ask(&waker));
            ask.note_sent();
            self.await.map_err(|error| returnable.refused(error))
        }
    }

    /// As [`tell`](Self::tell), but the error has the call if that did not run. See [`Refused`].
    ///
    /// # Errors
    ///
    /// As for a [`TellCall`](crate::TellCall).
    ///
    /// # Cancel safety
    ///
    /// As for a `TellCall`. Dropping the future drops the arguments.
    pub fn tell_or_return(mut self) -> impl Future<Output = Result<(), Refused<A, R>>> + Send {
        let returnable = Returnable::of(&self);
        async move {
            let waker = current_waker().await;
            returnable.send(&mut self.ask.delivery, ReplyTo::default(), SendMode::Tell(&waker));
            self.tell().await.map_err(|error| returnable.refused(error.into()))
        }
    }

    /// As [`try_tell`](Self::try_tell), but the error has the call. See [`Refused`].
    ///
    /// # Errors
    ///
    /// As for `try_tell`.
    pub fn try_tell_or_return(mut self) -> Result<(), Refused<A, R>> {
        let returnable = Returnable::of(&self);
        returnable.send(&mut self.ask.delivery, ReplyTo::default(), SendMode::Try);
        self.try_tell().map_err(|error| returnable.refused(error.into()))
    }

    /// The same call, to another actor of the same type.
    pub fn redirect(mut self, actor: &ActorRef<A>) -> Self {
        self.ask.delivery.actor = actor.clone();
        self
    }

    /// Gives up the call, and gives its arguments as a value of the actor's message enum: for the handler
    /// `serve(socket)` of `Worker`, a `WorkerMessage::Serve { socket }`.
    pub fn into_message(self) -> A::Message {
        super::into_parts(self).1
    }
}

async fn current_waker() -> Waker {
    poll_fn(|task| Poll::Ready(task.waker().clone())).await
}

/// What it takes to make a call again.
struct Returnable<A: Actor> {
    actor: ActorRef<A>,
    limit: CallTimeout,
    slot: Arc<ReturnSlot<A>>,
}

impl<A: Actor> Returnable<A> {
    fn of<R>(call: &Call<A, R>) -> Self {
        let Delivery { actor, limit, .. } = &call.ask.delivery;
        Self { actor: actor.clone(), limit: *limit, slot: Arc::default() }
    }

    fn send(&self, delivery: &mut Delivery<A, A::__Sender>, reply: ReplyTo, mode: SendMode<'_>) {
        let slot = Arc::downgrade(&self.slot);
        delivery.send_with(mode, || Header::capture(reply, None).with_return_slot(slot));
    }

    fn refused<R: Send + 'static>(self, error: AskError) -> Refused<A, R> {
        let message = self.slot.lock().take().filter(|_| !error.may_have_run());
        let call = message.map(|message| {
            let mut call = call(&self.actor, message);
            call.ask.delivery.limit = self.limit;
            call
        });
        Refused { error, call: Box::new(Mutex::new(call)) }
    }
}

/// The error of a call, together with that call if it did not run. Use it for arguments that cannot be
/// cloned, such as a socket.
///
/// It comes from [`Call::ask_or_return`], [`Call::tell_or_return`] and [`Call::try_tell_or_return`].
///
/// ```
/// use actors_core::prelude::*;
///
/// struct Socket;
///
/// #[derive(Actor)]
/// struct Worker;
///
/// #[handlers]
/// impl Worker {
///     fn serve(&mut self, _socket: Socket) {}
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let (first, second) = (Worker.spawn(), Worker.spawn());
/// first.stop().await;
///
/// let refused = first.serve(Socket).try_tell_or_return().unwrap_err();
/// assert_eq!(refused.error().kind(), ErrorKind::Stopped);
/// refused.into_call()?.redirect(&second).await?;
/// # Ok(()) }
/// ```
pub struct Refused<A: Actor, R> {
    error: AskError,
    /// The lock only makes the error `Sync`.
    call: Box<Mutex<Option<Call<A, R>>>>,
}

impl<A: Actor, R> Refused<A, R> {
    /// Why the call failed.
    pub fn error(&self) -> &AskError {
        &self.error
    }

    /// The call, with its arguments and its timeout, ready to be sent again.
    ///
    /// # Errors
    ///
    /// The call's own error, if its handler may have run. Also if it was an ask that failed with `Deadlock`
    /// while it lay in the mailbox.
    pub fn into_call(self) -> Result<Call<A, R>, AskError> {
        self.call.lock().take().ok_or(self.error)
    }
}

impl<A: Actor, R> From<Refused<A, R>> for AskError {
    fn from(refused: Refused<A, R>) -> Self {
        refused.error
    }
}

impl<A: Actor, R> fmt::Display for Refused<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<A: Actor, R> fmt::Debug for Refused<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Refused").field(&self.error).finish()
    }
}

impl<A: Actor, R> Error for Refused<A, R> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}
