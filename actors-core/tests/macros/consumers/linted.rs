//! Has every form of actor and handler, and forbids the lints that it passes.

#![forbid(warnings, unused, nonstandard_style, rust_2018_idioms, future_incompatible)]
#![forbid(dead_code, deprecated, missing_docs, missing_debug_implementations, unreachable_pub)]
#![forbid(private_interfaces, unnameable_types, unreachable_code, unreachable_patterns)]
#![forbid(single_use_lifetimes, unused_qualifications, unused_results, variant_size_differences)]
#![forbid(clippy::all, clippy::pedantic, clippy::nursery, clippy::allow_attributes)]

use actors_core::{Actor, Context, Directive, Failure, Reply, StopReason, This, handlers};
use core::time::Duration;

/// Sets every option, and is reached through a [`TillHandle`].
#[derive(Actor, Debug)]
#[actor(mailbox = 8, overflow = reject, ask_timeout = "60s", throughput = 100000)]
#[actor(throughput_deadline = none, block_threshold = "1s", on_block = warn)]
#[actor(max_in_flight = 1, stop_timeout = "1h")]
pub struct Till {
    /// The takings.
    cents: u64,
}

#[handlers]
impl Till {
    /// Takes borrows.
    pub fn borrowed(&mut self, text: &str, bytes: &[u8]) -> Option<usize> {
        self.cents = 0;
        text.chars().count().checked_add(bytes.len())
    }

    /// Has a name from which Clippy expects an iterator.
    #[must_use]
    pub const fn iter(&self) -> core::ops::Range<u64> {
        0..self.cents
    }

    /// Returns a type that Clippy accepts only in a public signature.
    #[must_use]
    pub fn boxes(&self) -> Vec<Box<u64>> {
        vec![Box::new(self.cents)]
    }

    /// Is on its way out.
    #[deprecated = "it is too large"]
    pub const fn large(&mut self, page: [u8; 400], (_, _unused): (u8, u8)) -> [u8; 400] {
        self.cents = 0;
        page
    }

    /// Answers later.
    pub fn later(&self, reply: Reply<u64>) {
        reply.send(self.cents);
    }

    /// Overlaps.
    ///
    /// # Errors
    ///
    /// If the till is empty.
    #[interleave]
    pub async fn shared(&self, wait: Duration) -> Result<Duration, String> {
        async { self.cents.checked_sub(1).map(|_| wait).ok_or_else(String::new) }.await
    }

    /// Lets others run.
    #[reentrant]
    pub async fn slow(this: &This<Self>, _cx: &Context<Self>) {
        this.with(|till| till.cents = 0).await;
    }

    /// Has a type that is private.
    #[blocking]
    const fn with_secret(&self, _secret: Secret) -> u64 {
        self.cents
    }

    /// Starts.
    #[on_start]
    const fn wake(&mut self) {
        self.cents = 0;
    }

    /// Stops.
    #[on_stop]
    async fn wind_up(&mut self, _reason: &StopReason) -> Result<(), String> {
        self.cents = 0;
        async { Ok(()) }.await
    }

    /// Fails.
    #[on_error]
    const fn worry(&mut self, _failure: &Failure) -> Directive {
        self.cents = 0;
        Directive::Resume
    }

    /// Is reminded.
    #[on_reminder]
    const fn write_up(&mut self) {
        self.cents = 0;
    }
}

impl IntoIterator for &Till {
    type Item = u64;
    type IntoIter = core::ops::Range<u64>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Is private.
#[derive(Clone, Copy)]
struct Secret;

/// Has no handlers, and is reached through an [`IdleRef`].
#[derive(Actor, Clone, Copy, Debug)]
#[actor(handle = IdleRef, message = IdleCall)]
#[non_exhaustive]
pub struct Idle;

#[handlers]
impl Idle {}

/// Is private and generic, and its handle is never used.
#[derive(Actor)]
struct Shelf<Item>(Vec<Item>)
where
    Item: Clone + Send + 'static;

#[handlers]
impl<Item: Clone + Send + 'static> Shelf<Item> {
    /// Adds one item.
    async fn get_one(&mut self, item: Item) -> Option<Item> {
        self.0.push(item);
        async { self.0.pop() }.await
    }

    /// Adds some.
    fn get_some(&mut self, items: &[Item]) {
        self.0.extend_from_slice(items);
    }

    /// Adds two.
    fn get_two(&mut self, items: [Item; 2]) {
        self.0.extend(items);
    }
}

/// Has only a handler that never returns.
#[derive(Actor)]
enum Doomed {}

#[handlers]
impl Doomed {
    /// Cannot be reached.
    const fn never(&self, never: core::convert::Infallible) -> core::convert::Infallible {
        let _: &Self = self;
        never
    }
}

/// Starts the private actors.
pub fn start(doomed: fn() -> !) {
    drop(Shelf(vec![true]).spawn());
    drop(Doomed::supervise(move || -> Doomed { doomed() }));
}
