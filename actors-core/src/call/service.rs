//! An [`Ask`] as a tower service.

use std::task::{Context, Poll};

use tower_service::Service;

use super::erased::{Ask, ErasedCall};
use crate::AskError;

/// With the `tower` feature, tower's layers can wrap an `Ask`.
///
/// It is always ready: the call's future waits for room in the mailbox, within its deadline. To shed
/// load, put a concurrency limit in front, or give the actor `overflow = reject`.
///
/// On a bare `Ask`, `ask.call(input)` is [`Ask::call`], which makes the same call.
///
/// ```
/// use actors_core::prelude::*;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// #[derive(Actor)]
/// struct Rates;
///
/// #[handlers]
/// impl Rates {
///     fn postage(&self, grams: u32) -> u32 { 100 + grams / 10 }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
/// let rates = Rates.spawn();
/// let postage = Ask::to(&rates, RatesHandle::postage);
/// let limited = ServiceBuilder::new().concurrency_limit(8).service(postage);
/// assert_eq!(limited.oneshot(500).await?, 150);
/// # Ok(()) }
/// ```
///
/// # Cancel safety
///
/// As for a [`Call`](crate::Call). A layer that drops the future, as tower's timeout does, does not
/// take a queued call back.
impl<T, R> Service<T> for Ask<T, R> {
    type Response = R;
    type Error = AskError;
    type Future = ErasedCall<R, AskError>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), AskError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, input: T) -> Self::Future {
        // The inherent method, which a path prefers to the trait's.
        Ask::call(self, input)
    }
}
