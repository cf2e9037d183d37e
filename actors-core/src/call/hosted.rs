//! Waiting for an answer that an actor's host gives between two of its turns.

use std::{future::poll_fn, sync::Arc, task::Poll};

use crate::{
    cell::{reply_channel::ReplyReceiver, waits::Awaited},
    diagnostics::WaitGuard,
    dispatch::CellRef,
    error::CallError,
};

/// Awaits `answer`. The deadlock detector and snapshots take that for an ask which is queued at `target`.
pub fn await_host<R: Send + 'static>(
    target: CellRef,
    mut answer: ReplyReceiver<R>,
) -> impl Future<Output = Result<R, CallError>> + Send {
    let (target, mut guard) = (target.into_cell(), WaitGuard::default());
    poll_fn(move |task| {
        let outcome = answer.poll(task.waker());
        if outcome.is_ready() {
            return outcome;
        }
        let broken_by = guard.register(|| {
            let awaited = Awaited::Reply { channel: answer.channel()?, interleaved: false };
            Some((Arc::clone(&target), awaited))
        });
        broken_by.map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
    })
}
