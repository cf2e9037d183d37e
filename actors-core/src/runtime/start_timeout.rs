//! Ends a start that hangs although the actor has been asked to stop.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use crate::{cell::ActorCell, error::BoxError, sys::clock};

const RECHECK: Duration = Duration::from_secs(1);

/// Runs a factory or `#[on_start]`. Once the actor is asked to stop, that has `stop_timeout` to
/// finish. Queued calls would be lost, so only `stop()` on a handle cuts it off in spite of them.
pub(super) async fn limit_start_once_stopping<T>(
    cell: &ActorCell,
    start: impl Future<Output = T>,
) -> Result<T, BoxError> {
    let limit = cell.settings().stop_timeout;
    let (mut start, mut timer) = (pin!(start), None);
    poll_fn(|task| {
        if let Poll::Ready(value) = start.as_mut().poll(task) {
            return Poll::Ready(Ok(value));
        }
        if !cell.mailbox().is_closed() && !cell.host().is_some_and(|host| host.is_stopping()) {
            return Poll::Pending;
        }
        let new_timer = || Box::pin(clock::sleep(limit));
        std::task::ready!(timer.get_or_insert_with(new_timer).as_mut().poll(task));
        if cell.is_told_to_stop() || cell.mailbox().depth() == 0 {
            return Poll::Ready(Err(format!("it had not returned {limit:?} after a stop").into()));
        }
        // `stop()` may yet be called, or other workers of a pool may empty the queue.
        let _pending = timer.insert(Box::pin(clock::sleep(limit.max(RECHECK)))).as_mut().poll(task);
        Poll::Pending
    })
    .await
}
