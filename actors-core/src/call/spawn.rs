//! `cx.spawn`: a Tokio task whose output comes back to the actor as a feed's call.
//!
//! The future has a task of its own, since a feed is polled only between turns. Its [`Task`] aborts that task
//! directly, so a cancellation does not wait for a turn either. The feed aborts it when the incarnation ends.

use std::{
    panic::resume_unwind,
    pin::Pin,
    sync::Arc,
    task::{self, Poll, ready},
};

use futures::{
    FutureExt, Stream, StreamExt,
    future::{AbortHandle, Abortable, Aborted},
};
use tokio::task::{JoinHandle, unconstrained};

use super::{Call, feed::only_once};
use crate::{
    Actor, Context, ErrorKind, Failure, Task,
    cell::{CountedOutput, CountedTask, reply_channel::ReplyTo},
    runtime::{FeedSource, log_failure},
};

impl<A: Actor> Context<A> {
    /// Runs `future` beside the actor, as a task of its runtime, and then makes one call with its output.
    /// The actor goes on with other turns meanwhile.
    ///
    /// The future is cancelled by its [`Task`], and when the actor stops or restarts. It has been dropped
    /// before `#[on_stop]` runs. A stop first delivers the outputs that are ready. A panic in it fails the actor. It does not keep the actor alive, but a
    /// grain is not idle while it runs.
    ///
    /// ```
    /// use actors_core::prelude::*;
    ///
    /// async fn download(url: String) -> usize { url.len() }
    ///
    /// #[derive(Actor, Default)]
    /// struct Crawler {
    ///     bytes: usize,
    /// }
    ///
    /// #[handlers]
    /// impl Crawler {
    ///     fn visit(&mut self, url: String, cx: &Context<Self>) {
    ///         cx.spawn(download(url), |me, bytes| me.downloaded(bytes));
    ///     }
    ///
    ///     fn downloaded(&mut self, bytes: usize) {
    ///         self.bytes += bytes;
    ///     }
    /// }
    /// ```
    ///
    /// With [`Context::detached`] the future never runs.
    pub fn spawn<T: Send + 'static, R: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
        call: impl FnOnce(&A::Handle, T) -> Call<A, R> + Send + 'static,
    ) -> Task {
        let (abort, registration) = AbortHandle::new_pair();
        let task = Task(abort);
        let (Some(runtime), Some((running, counted))) =
            (self.cell.runtime(), self.cell.count_task())
        else {
            return task;
        };
        let future = Counted { future: Abortable::new(future, registration), counted: running };
        let output = Output { joined: Some(runtime.spawn(future)), task: task.clone(), counted };
        let cell = Arc::clone(&self.cell);
        let item = output.map(move |output| (output, FeedSource::Stream(Arc::clone(&cell))));
        self.add_feed(task, item, only_once(call))
    }
}

pin_project_lite::pin_project! {
    /// The fields are dropped in this order, so the future is gone once it is no longer counted.
    struct Counted<F> {
        #[pin]
        future: F,
        counted: CountedTask,
    }
}

impl<F: Future> Future for Counted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(task)
    }
}

/// A stream of the task's output, unless the task is cancelled. It panics if the task did.
struct Output<T> {
    /// `None` once the task has ended.
    joined: Option<JoinHandle<Result<T, Aborted>>>,
    task: Task,
    counted: CountedOutput,
}

impl<T> Stream for Output<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Option<T>> {
        let Some(joined) = &mut self.joined else { return Poll::Ready(None) };
        let outcome = ready!(Pin::new(joined).poll(task));
        self.joined = None;
        Poll::Ready(match outcome {
            Ok(output) => output.ok().filter(|_| !self.task.0.is_aborted()),
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            Err(_runtime_shut_down) => None,
        })
    }
}

impl<T> Drop for Output<T> {
    /// What a stop did not find ready counts as cancelled. Otherwise a finished task's outcome is lost here.
    fn drop(&mut self) {
        let (Some(joined), cell) = (self.joined.take(), &*self.counted.0) else { return };
        joined.abort();
        let is_cancelled = self.task.0.is_aborted() || cell.has_closed_tasks();
        match unconstrained(joined).now_or_never() {
            Some(Ok(Ok(_lost))) if !is_cancelled => {
                cell.count_dead_letter("feed", &ReplyTo::default(), ErrorKind::Stopped);
            }
            Some(Err(error)) if error.is_panic() => {
                log_failure(cell, &Failure::panic("feed", error.into_panic()));
            }
            _ => {}
        }
    }
}
