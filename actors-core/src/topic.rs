//! Sending each event to many subscribers.

mod stream;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures::future::join_all;

use crate::{ErrorKind, Tell, TellError, sync::Mutex};

/// Tells every subscriber each event. Clones share their subscribers.
///
/// A subscriber that has stopped is removed; one that is full stays. A [`Tell`] holds a strong handle,
/// so a subscribed actor lives until it is stopped or unsubscribed, or the topic is dropped.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor, Default)]
/// struct Ticker(u32);
///
/// #[handlers]
/// impl Ticker {
///     fn price(&mut self, cents: u32) { self.0 = cents; }
///     fn last(&self) -> u32 { self.0 }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let (prices, ticker) = (Topic::new(), Ticker::default().spawn());
/// let subscriber = ticker.clone();
/// prices.subscribe(Tell::new(move |cents| subscriber.price(cents)));
/// assert_eq!(prices.publish(250).await.delivered(), 1);
/// assert_eq!(ticker.last().await?, 250);
/// # Ok(()) }
/// ```
pub struct Topic<T>(Arc<Mutex<Subscribers<T>>>);

/// Shared with publishers, which send under no lock. A change copies it only while one does.
type Subscribers<T> = Arc<BTreeMap<Subscription, Tell<T>>>;

/// Names one subscriber of a [`Topic`]. Dropping it does not unsubscribe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subscription(u64);

/// What became of one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Published {
    delivered: usize,
    missed: usize,
    removed: usize,
}

impl Published {
    /// Subscribers whose mailbox accepted it.
    pub fn delivered(&self) -> usize {
        self.delivered
    }

    /// Subscribers that did not get it, mostly for lack of room, and stay subscribed.
    pub fn missed(&self) -> usize {
        self.missed
    }

    /// Subscribers that had stopped, and were removed.
    pub fn removed(&self) -> usize {
        self.removed
    }
}

impl<T> Topic<T> {
    /// A topic without subscribers.
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// Adds a subscriber, which gets the events published from now on.
    pub fn subscribe(&self, subscriber: Tell<T>) -> Subscription {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        let subscription = Subscription(TAKEN.fetch_add(1, Relaxed));
        Arc::make_mut(&mut self.0.lock()).insert(subscription, subscriber);
        subscription
    }

    /// Removes a subscriber. False if it was not there.
    pub fn unsubscribe(&self, subscription: Subscription) -> bool {
        let removed = Arc::make_mut(&mut self.0.lock()).remove(&subscription);
        removed.is_some()
    }

    /// How many subscribers there are.
    pub fn subscribers(&self) -> usize {
        self.0.lock().len()
    }

    fn tally(
        &self,
        outcomes: impl Iterator<Item = (Subscription, Result<(), TellError>)>,
    ) -> Published {
        let mut published = Published::default();
        for (subscription, outcome) in outcomes {
            match outcome.map_err(|error| error.kind()) {
                Ok(()) => published.delivered += 1,
                Err(ErrorKind::Stopped | ErrorKind::StartFailed) => {
                    self.unsubscribe(subscription);
                    published.removed += 1;
                }
                Err(_) => published.missed += 1,
            }
        }
        published
    }
}

impl<T: Clone> Topic<T> {
    /// Tells all subscribers at once, and waits until each has room or reaches its deadline. So a
    /// slow subscriber slows the publisher, though not this event's way to the others.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, the subscribers that had no room yet do not get the event.
    pub async fn publish(&self, event: T) -> Published {
        let subscribers = Arc::clone(&self.0.lock());
        let tells: Vec<_> = subscribers.values().map(|it| it.send(event.clone())).collect();
        self.tally(subscribers.keys().copied().zip(join_all(tells).await))
    }

    /// Tells the subscribers that have room now, and never waits. The others miss the event.
    pub fn try_publish(&self, event: T) -> Published {
        let subscribers = Arc::clone(&self.0.lock());
        self.tally(subscribers.iter().map(|(id, it)| (*id, it.try_send(event.clone()))))
    }
}

impl<T> Default for Topic<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Topic<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for Topic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topic").field("subscribers", &self.subscribers()).finish()
    }
}
