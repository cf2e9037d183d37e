//! Starting *feeds*: the timers, streams and watchers that call an actor without using its mailbox.
//!
//! `runtime/feeds.rs` polls them. The output of `cx.spawn`, in `spawn.rs`, is a feed too.

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt, channel::oneshot, future::OptionFuture, stream};

use super::{Ask, Call, Tell};
use crate::{
    Actor, ActorRef, Context, StopReason, Task,
    runtime::{Feed, FeedSource},
    sys::clock::{self, later, until},
};

impl<A: Actor> Context<A> {
    /// Makes one call after `delay`. With a zero delay, this is how an actor sends itself a message
    /// that no full mailbox can refuse.
    ///
    /// Timers, streams and watchers are called *feeds*. A feed needs no room in the mailbox, does not
    /// keep the actor alive, follows Tokio's clock, and ends when the actor stops or restarts.
    ///
    /// ```
    /// use actors_core::prelude::*;
    /// use std::time::Duration;
    ///
    /// #[derive(Actor)]
    /// struct Session;
    ///
    /// #[handlers]
    /// impl Session {
    ///     #[on_start]
    ///     fn start(&mut self, cx: &Context<Self>) {
    ///         cx.after(Duration::from_secs(600), |me| me.expire());
    ///     }
    ///
    ///     fn expire(&mut self, cx: &Context<Self>) {
    ///         cx.stop();
    ///     }
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let session = Session.spawn();
    /// assert!(session.stopped().await.is_normal());
    /// # }
    /// ```
    pub fn after<R: Send + 'static>(
        &self,
        delay: Duration,
        call: impl FnOnce(&A::Handle) -> Call<A, R> + Send + 'static,
    ) -> Task {
        let due = later(clock::now(), delay);
        let elapsed = async move {
            // Tokio's timers round up to the next millisecond.
            if !delay.is_zero() {
                until(due).await;
            }
        };
        self.feed_once(elapsed, |me, ()| call(me))
    }

    /// Makes a call after each `period`, at a rate that does not drift. While the actor is busy, or
    /// the last tick is still running, at most one tick waits and the others are skipped.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Cache;
    /// #[handlers]
    /// impl Cache {
    ///     #[on_start]
    ///     fn start(&mut self, cx: &Context<Self>) {
    ///         cx.every(std::time::Duration::from_secs(60), |me| me.sweep());
    ///     }
    ///
    ///     fn sweep(&mut self) {}
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn every<R: Send + 'static>(
        &self,
        period: Duration,
        mut call: impl FnMut(&A::Handle) -> Call<A, R> + Send + 'static,
    ) -> Task {
        assert!(!period.is_zero(), "the period of `every` must be more than zero");
        let first = (later(clock::now(), period), None);
        let ticks = stream::unfold(first, move |(due, last_tick)| async move {
            let _has_ended = OptionFuture::from(last_tick).await;
            until(due).await;
            let now = clock::now();
            let late = now.duration_since(due?).as_nanos() % period.as_nanos();
            let (running, ended) = oneshot::channel();
            let next = later(now - Duration::from_nanos(late as u64), period);
            Some((((), FeedSource::Interval { _running: running }), (next, Some(ended))))
        });
        self.feed(ticks, move |me, ()| call(me))
    }

    /// Makes a call with `Some` of each item of `stream`, and one with `None` at its end. The next
    /// item is pulled only when the actor can start on it. A panic in the stream fails the actor.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Reader;
    /// #[handlers]
    /// impl Reader {
    ///     #[on_start]
    ///     fn start(&mut self, cx: &Context<Self>) {
    ///         cx.attach(futures::stream::iter([1, 2, 3]), |me, item| me.read(item));
    ///     }
    ///
    ///     fn read(&mut self, item: Option<u32>) {}
    /// }
    /// ```
    pub fn attach<S: Stream<Item: Send> + Send + 'static, R: Send + 'static>(
        &self,
        stream: S,
        call: impl FnMut(&A::Handle, Option<S::Item>) -> Call<A, R> + Send + 'static,
    ) -> Task {
        let items = stream.map(Some).chain(stream::once(async { None }));
        let cell = Arc::clone(&self.cell);
        self.feed(items.map(move |item| (item, FeedSource::Stream(Arc::clone(&cell)))), call)
    }

    /// Makes one call when `other` has stopped, even if it already had. Keeps neither actor alive.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Peer;
    /// #[handlers]
    /// impl Peer {
    ///     fn follow(&mut self, other: PeerHandle, cx: &Context<Self>) {
    ///         cx.watch(&other, |me, reason| me.lost(reason));
    ///     }
    ///
    ///     fn lost(&mut self, reason: StopReason) {}
    /// }
    /// ```
    pub fn watch<B: 'static, R: Send + 'static>(
        &self,
        other: &ActorRef<B>,
        call: impl FnOnce(&A::Handle, StopReason) -> Call<A, R> + Send + 'static,
    ) -> Task {
        self.feed_once(other.stopped(), call)
    }

    /// As [`watch`](Self::watch), for the actor of an `Ask`. See [`Ask::stopped`].
    pub fn watch_ask<T: 'static, U: 'static, R: Send + 'static>(
        &self,
        other: &Ask<T, U>,
        call: impl FnOnce(&A::Handle, StopReason) -> Call<A, R> + Send + 'static,
    ) -> Task {
        self.feed_once(other.stopped(), call)
    }

    /// As [`watch`](Self::watch), for the actor of a `Tell`. See [`Tell::stopped`].
    pub fn watch_tell<T: 'static, R: Send + 'static>(
        &self,
        other: &Tell<T>,
        call: impl FnOnce(&A::Handle, StopReason) -> Call<A, R> + Send + 'static,
    ) -> Task {
        self.feed_once(other.stopped(), call)
    }

    fn feed_once<T: 'static, R: Send + 'static>(
        &self,
        event: impl Future<Output = T> + Send + 'static,
        call: impl FnOnce(&A::Handle, T) -> Call<A, R> + Send + 'static,
    ) -> Task {
        self.feed(stream::once(event).map(|item| (item, FeedSource::Once)), only_once(call))
    }

    fn feed<T, R: Send + 'static>(
        &self,
        items: impl Stream<Item = (T, FeedSource)> + Send + 'static,
        call: impl FnMut(&A::Handle, T) -> Call<A, R> + Send + 'static,
    ) -> Task {
        let (items, abort) = stream::abortable(items);
        self.add_feed(Task(abort), items, call)
    }

    /// `items` must end once `task` is cancelled.
    pub(super) fn add_feed<T, R: Send + 'static>(
        &self,
        task: Task,
        items: impl Stream<Item = (T, FeedSource)> + Send + 'static,
        mut call: impl FnMut(&A::Handle, T) -> Call<A, R> + Send + 'static,
    ) -> Task {
        let cx = self.share();
        let messages = items.map(move |(item, source)| {
            let me = cx.handle();
            let message = call(&me, item).into_own_message(&me);
            Some((message.inspect_err(|error| cx.cell.count_lost_tell(error)).ok()??, source))
        });
        // A detached context has no task to pick the feed up.
        if !self.cell.has_ended() {
            let feed = Feed::<A> { messages: Some(messages.boxed()), task: task.clone() };
            self.cell.cold().new_feeds.lock().push(Box::new(feed));
            // Only a turn has the context, and the loop looks at the flags after each.
            self.cell.set_feed_ready();
        }
        task
    }
}

/// For a feed that has one item.
pub(super) fn only_once<H, T, C>(call: impl FnOnce(&H, T) -> C) -> impl FnMut(&H, T) -> C {
    let mut call = Some(call);
    move |me, item| call.take().expect("one item")(me, item)
}
