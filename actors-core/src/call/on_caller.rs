//! An ask that runs its own turn, under `caller_runs`.

use std::{
    any::Any,
    cell::Cell,
    task::{Context, Poll, Waker},
};

use tokio::task::coop;

use crate::{
    Actor,
    cell::reply_channel::{self, ReplyReceiver, ReplyTo},
    dispatch::{RunsOnCaller, Turn},
    error::CallError,
    sys::tokio_internals::{spend, wake_after_others},
};

thread_local! {
    /// The empty place of the last ask's value, which spares the next one of that type an allocation.
    static SPARE: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

/// `None` if the message has to be sent instead. After `Pending`, the outcome comes through `receiver`.
pub(super) fn try_run<A: Actor, R: Send + 'static>(
    actor: &dyn RunsOnCaller<A>,
    message: &mut Option<A::Message>,
    receiver: &mut Option<ReplyReceiver<R>>,
    task: &mut Context<'_>,
) -> Option<Poll<Result<R, CallError>>> {
    let Poll::Ready(budget) = coop::poll_proceed(task) else { return None };
    let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|place| place.is::<Option<R>>());
    let place = spare.unwrap_or_else(|| Box::new(None::<R>));
    let mut turn = Turn { value: Some(place), ..Turn::default() };
    let has_run = actor.try_run(message, &mut turn, &mut |turn| {
        open_channel(take_value(turn), receiver, task.waker())
    });
    let (value, place) = (take_value(&mut turn), turn.value.take());
    let _ = SPARE.try_with(|spare| spare.set(place));
    // It is empty now, so this only spares the code that would drop it.
    std::mem::forget(turn);
    if !has_run {
        return None;
    }

    spend(budget);
    let Some(value) = value else { return Some(Poll::Pending) };
    if coop::has_budget_remaining() {
        return Some(Poll::Ready(Ok(value)));
    }
    // It yields now, since the task's next ask would otherwise find no budget and be queued.
    open_channel(Some(value), receiver, Waker::noop()).release();
    wake_after_others(task);
    Some(Poll::Pending)
}

#[inline]
fn take_value<R: 'static>(turn: &mut Turn) -> Option<R> {
    turn.value.as_mut()?.downcast_mut::<Option<R>>()?.take()
}

#[cold]
fn open_channel<R: Send + 'static>(
    value: Option<R>,
    receiver: &mut Option<ReplyReceiver<R>>,
    asker: &Waker,
) -> ReplyTo {
    let reply = reply_channel::open(asker, receiver);
    if let Some(value) = value {
        reply.put(value);
    }
    reply
}
