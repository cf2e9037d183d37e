//! The timers, streams and watchers of one incarnation, as the turn loop polls them.
//!
//! The loop pulls a feed's next call only when it can run it. So feeds need no room in the mailbox,
//! cannot pile up, and end with the incarnation that made them.

use std::{
    pin::Pin,
    sync::Arc,
    task::{self, Poll, Wake, Waker},
};

use futures::{
    Stream, StreamExt,
    channel::oneshot,
    stream::{AbortHandle, BoxStream, SelectAll},
};

use crate::{
    ErrorKind, Failure,
    cell::{ActorCell, Work, reply_channel::ReplyTo},
    dispatch::Handlers,
    error::{catch_panic, discard},
};

/// A timer, stream, watcher or spawned future of an actor. Dropping it cancels nothing.
#[derive(Clone, Debug)]
pub struct Task(pub(crate) AbortHandle);

impl Task {
    /// Ends it. Once this has returned, none of its calls starts.
    pub fn cancel(&self) {
        self.0.abort();
    }
}

/// A feed whose panics, in a poll or in its `Drop`, go no further.
pub(crate) struct Feed<A: Handlers> {
    pub(crate) messages: Option<Calls<A::Message>>,
    pub(crate) task: Task,
}

/// An item is `None` if its call went to another actor.
type Calls<M> = BoxStream<'static, Option<(M, FeedSource)>>;

/// The kind of feed that made a call. It is kept until the call's turn has ended.
pub(crate) enum FeedSource {
    Once,
    /// Dropping it allows the next tick.
    Interval {
        _running: oneshot::Sender<()>,
    },
    /// Or the output of a spawned future.
    Stream(Arc<ActorCell>),
}

impl FeedSource {
    /// A stream's item keeps a host from being idle, when its turn starts and when it ends.
    pub(crate) fn note_activity(&self) {
        if let Self::Stream(cell) = self
            && let Some(host) = cell.host()
        {
            host.note_activity();
        }
    }
}

impl Drop for FeedSource {
    fn drop(&mut self) {
        self.note_activity();
    }
}

/// A call that a feed has made.
pub(crate) struct FeedCall<A: Handlers> {
    pub(crate) message: A::Message,
    pub(crate) source: FeedSource,
    task: Task,
}

impl<A: Handlers> FeedCall<A> {
    pub(crate) fn is_cancelled(&self) -> bool {
        self.task.0.is_aborted()
    }

    /// Whether it came from a stream.
    pub(crate) fn is_item(&self) -> bool {
        matches!(self.source, FeedSource::Stream(_))
    }

    pub(crate) fn cancel_feed(&self) {
        self.task.cancel();
    }

    /// Drops it. An item that has left its stream is lost by that, and so is a dead letter.
    pub(crate) fn discard(self, cell: &ActorCell) {
        if self.is_item() {
            let handler = A::HANDLERS[A::handler_index(&self.message)].name;
            cell.count_dead_letter(handler, &ReplyTo::default(), ErrorKind::Stopped);
        }
        discard(self);
    }
}

impl<A: Handlers> Stream for Feed<A> {
    type Item = Result<Option<FeedCall<A>>, Failure>;

    fn poll_next(
        mut self: Pin<&mut Self>,
        task: &mut task::Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        let Some(messages) = &mut self.messages else { return Poll::Ready(None) };
        match catch_panic("feed", || messages.poll_next_unpin(task)) {
            Ok(polled) => {
                let due = |(message, source)| FeedCall { message, source, task: self.task.clone() };
                polled.map(|item| item.map(|message| Ok(message.map(due))))
            }
            Err(failure) => {
                discard(self.messages.take());
                Poll::Ready(Some(Err(failure)))
            }
        }
    }
}

impl<A: Handlers> Drop for Feed<A> {
    fn drop(&mut self) {
        discard(self.messages.take());
    }
}

/// The feeds of one incarnation. They have a waker of their own, so quiet ones cost a message nothing.
pub(crate) struct Feeds<A: Handlers> {
    all: SelectAll<Feed<A>>,
    waker: Waker,
}

struct FeedWaker(Arc<ActorCell>);

impl Wake for FeedWaker {
    fn wake(self: Arc<Self>) {
        self.0.signal_feed_ready();
    }
}

impl<A: Handlers> Feeds<A> {
    pub(crate) fn new(cell: &Arc<ActorCell>) -> Self {
        Self { all: SelectAll::new(), waker: Arc::new(FeedWaker(Arc::clone(cell))).into() }
    }

    /// The next call, if one is ready. Otherwise `FEED_READY` is set when one may be.
    pub(crate) fn next(&mut self, cell: &ActorCell) -> Result<Option<FeedCall<A>>, Failure> {
        cell.take_feed_ready();
        cell.begin(Work::FEED);
        let new = std::mem::take(&mut *cell.cold().new_feeds.lock());
        self.all
            .extend(new.into_iter().map(|feed| *feed.downcast().expect("a feed of this actor")));
        let Poll::Ready(Some(due)) =
            self.all.poll_next_unpin(&mut task::Context::from_waker(&self.waker))
        else {
            return Ok(None);
        };
        cell.set_feed_ready();
        due
    }
}
