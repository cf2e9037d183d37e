//! An ask that runs its own turn, under `caller_runs`.

use std::{
    any::Any,
    cell::Cell,
    task::{Context, Poll},
};

use crate::{
    Actor,
    cell::reply_channel::{self, ReplyReceiver},
    dispatch::{RunsOnCaller, Turn},
    error::CallError,
    sys::tokio_internals::{self, spend},
};

thread_local! {
    /// The empty place of the last ask's value, which spares the next one of that type an allocation.
    static SPARE: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

/// `None` if the message has to be sent instead.
///
/// A task that has spent its budget still runs the turn, since a first poll fixes a call's place in the
/// order. It then yields, and finds the outcome in `receiver`.
pub(super) fn try_run<A: Actor, R: Send + 'static>(
    actor: &dyn RunsOnCaller<A>,
    message: &mut Option<A::Message>,
    receiver: &mut Option<ReplyReceiver<R>>,
    task: &mut Context<'_>,
) -> Option<Poll<Result<R, CallError>>> {
    let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|place| place.is::<Option<R>>());
    let place = spare.unwrap_or_else(|| Box::new(None::<R>));
    let mut turn = Turn { value: Some(place), ..Turn::default() };
    let ran = actor.try_run(message, &mut turn);
    let value = turn.value.as_mut().and_then(|place| place.downcast_mut::<Option<R>>()?.take());
    let _ = SPARE.try_with(|spare| spare.set(turn.value.take()));

    let outcome = ran?.map(|()| value.expect("a turn that succeeds gives a value"));
    if tokio_internals::poll_proceed(task).map(spend).is_ready() {
        return Some(Poll::Ready(outcome));
    }
    let (reply, later) = reply_channel::channel(task.waker());
    match outcome {
        Ok(value) => {
            reply.put(value);
            reply.release();
        }
        Err(error) => reply.fail(error),
    }
    *receiver = Some(later);
    Some(Poll::Pending)
}
