//! A topic's events as a stream, for a subscriber that is not an actor.

use std::{
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll},
};

use futures::Stream;
use tokio::sync::mpsc;

use super::{Subscribers, Subscription, Topic};
use crate::{ErrorKind, TellError, call::erased::Tell, sys::sync::Mutex};

/// The events of a topic, from [`Topic::stream`]. Dropping it unsubscribes.
pub struct TopicStream<T> {
    events: mpsc::Receiver<T>,
    has_lagged: Arc<AtomicBool>,
    topic: Weak<Mutex<Subscribers<T>>>,
    subscription: Subscription,
}

impl<T> TopicStream<T> {
    /// Whether the stream was cut off because its reader fell behind. It still gives the events from before
    /// that. If it has ended and this is false, the topic is gone, and no event was missed.
    pub fn has_lagged(&self) -> bool {
        self.has_lagged.load(SeqCst)
    }
}

impl<T> Stream for TopicStream<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<T>> {
        self.events.poll_recv(task)
    }
}

impl<T> Drop for TopicStream<T> {
    /// A quiet topic would never find out otherwise.
    fn drop(&mut self) {
        self.topic.upgrade().map(|topic| Topic(topic).unsubscribe(self.subscription));
    }
}

crate::__opaque_debug!(TopicStream<T>);

impl<T: Send + 'static> Topic<T> {
    /// The events that are published from now on, as for server-sent events or a WebSocket.
    ///
    /// It never holds up a publisher and never skips an event. Instead it ends once its reader has
    /// fallen more than `backlog` events behind. It also ends with the topic's last clone.
    /// [`has_lagged`](TopicStream::has_lagged) tells the two apart.
    ///
    /// ```
    /// use actors_core::Topic;
    /// use futures::StreamExt;
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let prices = Topic::new();
    /// let feed = prices.stream(16);
    /// prices.try_publish(250);
    /// drop(prices);
    /// assert_eq!(feed.collect::<Vec<u32>>().await, [250]);
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// If `backlog` is zero or above 1,000,000.
    #[track_caller]
    pub fn stream(&self, backlog: usize) -> TopicStream<T> {
        assert!(
            (1..=1_000_000).contains(&backlog),
            "a backlog is from 1 to 1000000, not {backlog}"
        );
        let (sender, events) = mpsc::channel(backlog);
        let (sender, has_lagged) = (Mutex::new(Some(sender)), Arc::<AtomicBool>::default());
        let lagged = Arc::clone(&has_lagged);
        let subscription = self.subscribe(Tell::from_fn(move |event| {
            let mut sender = sender.lock();
            if sender.as_ref().is_some_and(|sender| sender.try_send(event).is_err()) {
                // Before the reader can see the end.
                lagged.store(true, SeqCst);
                *sender = None;
            }
            sender.as_ref().map(drop).ok_or_else(|| TellError::new(ErrorKind::Stopped, false))
        }));
        TopicStream { events, has_lagged, topic: Arc::downgrade(&self.0), subscription }
    }
}
