//! The caller's side of a call with an idempotency key, which tries again after a failure.
//!
//! Each attempt is an ordinary ask, through a route that adds the key. Next is `activation/keyed.rs`.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actors_core::{
    __private::{
        host::{CallError, CallTimeout, into_parts, route_of},
        macros::call,
    },
    ActorRef, AskError, Call,
};
use futures::future::{BoxFuture, FutureExt, ready};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::{
    activation::CallKey,
    route::{GrainRoute, Tag},
};
use crate::{
    Grain,
    codec::{self, KeyedCall},
    error::{codec_error, is_transient},
    grain::check_whole_turn,
    remote::encode,
    sys,
};

/// What a call to a grain can do beyond any [`Call`].
///
/// This trait is in the prelude, without its name. Only `Call` implements it.
pub trait GrainCall<R>: sealed::IsCall {
    /// Gives the call an *idempotency key*, so that it takes effect once however often it is made.
    ///
    /// The grain commits the answer with the turn's changes, as a *receipt*. A repeat gets that answer and
    /// runs nothing: while the first is still running, after a crash, and on any silo. Receipts are kept for
    /// 24 hours [by default](crate::SiloBuilder::keep_receipts), and each grain has its own.
    ///
    /// ```
    /// # use actors_grains::prelude::*;
    /// # #[derive(Actor, Grain)] #[grain(key = u64)] struct Account { #[state] cents: Stored<u64> }
    /// # #[handlers] impl Account {
    /// #     fn deposit(&mut self, cents: u64) -> u64 { *self.cents += cents; *self.cents }
    /// # }
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let silo = Silo::builder().store(MemoryStore::new()).grain(|cents, _| Account { cents }).start().await?;
    /// let account = silo.grain::<Account>(4);
    /// assert_eq!(account.deposit(250).once("request-17").await?, 250);
    /// assert_eq!(account.deposit(250).once("request-17").await?, 250);
    /// # Ok(()) }
    /// ```
    ///
    /// The key may be any value of up to 1024 bytes when encoded, such as a number, a string or a UUID. It may
    /// not be `None` or an empty string, which is what a request without a key tends to give.
    fn once(self, key: impl Serialize) -> OnceCall<R>;
}

mod sealed {
    pub trait IsCall {}

    impl<G: crate::Grain, R> IsCall for actors_core::Call<G, R> {}
}

/// An ask with an idempotency key, not yet sent. Made by [`GrainCall::once`].
///
/// Until its deadline, it tries again by itself if the store fails, the grain's silo is lost, or another turn's
/// failure undoes this one.
///
/// # Errors
///
/// As for a [`Call`]. After any error, it is safe to make the call again with the same key. Also:
///
/// - `Unsupported`: the key has been used with another handler or other arguments.
/// - `Unsupported`: the handler is reentrant or interleaved, takes a `Reply`, or is of a stateless worker or
///   a `local` grain. Or the store has no [groups](crate::Store::groups).
/// - `Codec`: the key is too long or empty, or the answer has more than 1 MiB. The turn is then undone.
///
/// # Cancel safety
///
/// As for a `Call`. If the turn runs, its receipt is stored though nobody waits for it.
#[must_use = "a call sends nothing until it is awaited"]
pub struct OnceCall<R> {
    limit: CallTimeout,
    start: Option<Box<dyn FnOnce(CallTimeout) -> Attempts<R> + Send>>,
    attempts: Option<Attempts<R>>,
}

type Attempts<R> = BoxFuture<'static, Result<R, AskError>>;

impl<R> OnceCall<R> {
    /// Limits all waiting, over all attempts, as [`Call::timeout`] does.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { limit: CallTimeout::After(timeout), ..self }
    }

    /// Tries for as long as it takes.
    pub fn no_timeout(self) -> Self {
        Self { limit: CallTimeout::Never, ..self }
    }
}

impl<R> Future for OnceCall<R> {
    type Output = Result<R, AskError>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(start) = self.start.take() {
            self.attempts = Some(start(self.limit));
        }
        self.attempts.as_mut().expect("it has started").poll_unpin(task)
    }
}

actors_core::__private::host::opaque_debug!(OnceCall<R>);

impl<G: Grain, R: Send + 'static> GrainCall<R> for Call<G, R> {
    fn once(self, key: impl Serialize) -> OnceCall<R> {
        let (handle, message, limit) = into_parts(self);
        let keyed = Keyed::new(&handle, &message, &key);
        let start = move |limit: CallTimeout| match keyed {
            Ok(keyed) => keyed.ask(message, limit.or(|| G::__SETTINGS.ask_timeout)).boxed(),
            Err(error) => ready(Err(failed(&handle, G::handler_index(&message), error))).boxed(),
        };
        OnceCall { limit, start: Some(Box::new(start)), attempts: None }
    }
}

pub(super) fn failed<G: Grain>(handle: &ActorRef<G>, handler: usize, error: CallError) -> AskError {
    error.into_error(G::__NAME, route_of(handle).name().as_deref(), G::HANDLERS[handler].name)
}

/// What each attempt needs.
struct Keyed<G> {
    handle: ActorRef<G>,
    handler: usize,
    /// Arguments need not be `Clone`, so a retry decodes them.
    arguments: Vec<u8>,
}

impl<G: Grain> Keyed<G> {
    fn new(
        handle: &ActorRef<G>,
        message: &G::Message,
        key: &impl Serialize,
    ) -> Result<Self, CallError> {
        let route = GrainRoute::of(handle)?;
        check_whole_turn::<G>(&G::HANDLERS[G::handler_index(message)])?;
        let key = &codec::encode_idempotency_key(key).map_err(codec_error)?;
        let (handler, arguments) = encode::<G>(message, true)?;
        let call = KeyedCall { key, handler: G::HANDLERS[handler].name, arguments: &arguments };
        let handle = route.tagged(Tag::Key(CallKey::of::<G>(handler, &call)?));
        Ok(Self { handle, handler, arguments })
    }

    async fn ask<R: Send + 'static>(
        self,
        mut message: G::Message,
        timeout: Option<Duration>,
    ) -> Result<R, AskError> {
        let (began, mut left) = (Instant::now(), timeout);
        let (mut may_have_run, mut retries) = (false, 0);
        loop {
            let attempt = call::<G, R>(&self.handle, message).no_timeout();
            let error =
                match if let Some(left) = left { attempt.timeout(left) } else { attempt }.await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => CallError::from(error),
                };
            may_have_run |= error.may_have_run();
            let pause = sys::retry_pause(retries);
            retries += 1;
            left = timeout.map(|timeout| timeout.saturating_sub(began.elapsed() + pause));
            let is_retried = self.is_transient(&error) && left != Some(Duration::ZERO);
            let Some(again) = is_retried.then(|| self.message()).flatten() else {
                let error = if may_have_run { error.into_maybe_run() } else { error };
                return Err(failed(&self.handle, self.handler, error));
            };
            message = again;
            // The caller need not be on a runtime.
            let pause = {
                let _runtime = route_of(&self.handle).runtime().map(|runtime| runtime.enter());
                sleep(pause)
            };
            pause.await;
        }
    }

    fn is_transient(&self, error: &CallError) -> bool {
        is_transient(error.kind()) && route_of(&self.handle).is_open()
    }

    fn message(&self) -> Option<G::Message> {
        (G::__WIRE?.read_message)(self.handler, &mut &*self.arguments).ok()
    }
}
