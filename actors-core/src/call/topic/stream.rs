//! A topic's events as a stream, for a subscriber that is not an actor.

use std::sync::{Arc, Weak};

use futures::{Stream, stream};
use tokio::sync::mpsc;

use super::{Subscribers, Subscription, Topic};
use crate::{ErrorKind, TellError, call::erased::Tell, sys::sync::Mutex};

/// Unsubscribes when the stream is dropped, since a quiet topic would never find that out.
struct Reader<T> {
    events: mpsc::Receiver<T>,
    topic: Weak<Mutex<Subscribers<T>>>,
    subscription: Subscription,
}

impl<T> Drop for Reader<T> {
    fn drop(&mut self) {
        self.topic.upgrade().map(|topic| Topic(topic).unsubscribe(self.subscription));
    }
}

impl<T: Send + 'static> Topic<T> {
    /// The events that are published from now on, as for server-sent events or a WebSocket.
    ///
    /// It never holds up a publisher and never skips an event. Instead it ends once its reader has
    /// fallen more than `backlog` events behind. It also ends with the topic's last clone.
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
    pub fn stream(
        &self,
        backlog: usize,
    ) -> impl Stream<Item = T> + Send + Unpin + 'static + use<T> {
        assert!(
            (1..=1_000_000).contains(&backlog),
            "a backlog is from 1 to 1000000, not {backlog}"
        );
        let (sender, events) = mpsc::channel(backlog);
        let sender = Mutex::new(Some(sender));
        let subscription = self.subscribe(Tell::from_fn(move |event| {
            let mut sender = sender.lock();
            sender.take_if(|sender| sender.try_send(event).is_err());
            sender.as_ref().map(drop).ok_or_else(|| TellError::new(ErrorKind::Stopped, false))
        }));
        let mut reader = Reader { events, topic: Arc::downgrade(&self.0), subscription };
        stream::poll_fn(move |task| {
            // All of it, or the closure would take only the field.
            let reader = &mut reader;
            reader.events.poll_recv(task)
        })
    }
}
