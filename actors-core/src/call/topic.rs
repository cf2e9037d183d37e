//! Sending each event to many subscribers.

mod stream;

use std::{
    collections::BTreeMap,
    fmt,
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures::future::join_all;
use tokio::task::coop;

pub use self::stream::TopicStream;
use super::{Call, erased::Tell};
use crate::{
    Actor, ActorRef, ErrorKind, TellError, cell::EndHook, error::discard, sys::sync::Mutex,
};

/// Tells every subscriber each event. Clones share their subscribers.
///
/// A subscriber that has stopped is removed; one that is full stays. A subscription holds a strong
/// handle, so its actor lives until it is stopped or unsubscribed, or the topic is dropped.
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
/// prices.subscribe_actor(&ticker, |ticker, cents| ticker.price(cents));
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
    ///
    /// If its actor stops, it stays in memory until the next event. For an actor, prefer [`subscribe_actor`](Self::subscribe_actor).
    pub fn subscribe(&self, subscriber: Tell<T>) -> Subscription {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        let subscription = Subscription(TAKEN.fetch_add(1, Relaxed));
        Arc::make_mut(&mut self.0.lock()).insert(subscription, subscriber);
        subscription
    }

    /// Subscribes an actor, which is told the call that `prepare` makes of each event. The subscription
    /// ends as soon as the actor has stopped. A grain stays subscribed when it is unloaded.
    pub fn subscribe_actor<A, H, R>(
        &self,
        actor: &H,
        prepare: impl Fn(&H, T) -> Call<A, R> + Send + Sync + 'static,
    ) -> Subscription
    where
        A: Actor,
        H: Deref<Target = ActorRef<A>> + Clone + Send + Sync + 'static,
        R: Send + 'static,
        T: 'static,
    {
        // The subscriber owns the hook, so that unsubscribing cancels it.
        let hook = Arc::new(OnceLock::<Option<EndHook>>::new());
        let (handle, owned) = (actor.clone(), Arc::clone(&hook));
        let subscription = self.subscribe(Tell::new(move |event| {
            let _hook = &owned;
            prepare(&handle, event)
        }));
        let topic = Arc::downgrade(&self.0);
        let unsubscribe = move || {
            discard(topic.upgrade().map(Self).map(|topic| (topic.remove(subscription), topic)))
        };
        hook.get_or_init(|| ActorRef::on_end(actor, unsubscribe));
        subscription
    }

    /// Removes a subscriber. False if it was not there.
    pub fn unsubscribe(&self, subscription: Subscription) -> bool {
        self.remove(subscription).is_some()
    }

    /// The caller drops it, under no lock.
    fn remove(&self, subscription: Subscription) -> Option<Tell<T>> {
        Arc::make_mut(&mut self.0.lock()).remove(&subscription)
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
        // Under Tokio's budget, all the tells would be polled again for every 128 that complete.
        let tell = |subscriber: &Tell<T>| coop::unconstrained(subscriber.send(event.clone()));
        let tells: Vec<_> = subscribers.values().map(tell).collect();
        let published = self.tally(subscribers.keys().copied().zip(join_all(tells).await));
        // They are paid for here, with one yield at most.
        for _ in 0..subscribers.len() {
            let yields = !coop::has_budget_remaining();
            coop::consume_budget().await;
            if yields {
                break;
            }
        }
        published
    }

    /// Tells the subscribers that have room now, and never waits. The others miss the event.
    pub fn try_publish(&self, event: T) -> Published {
        let subscribers = Arc::clone(&self.0.lock());
        self.tally(subscribers.iter().map(|(id, tell)| (*id, tell.try_send(event.clone()))))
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
