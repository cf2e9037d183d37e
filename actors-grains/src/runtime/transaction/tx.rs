//! The closure's calls, and the misuses that would otherwise wait for the transaction's own locks.

use std::{any::Any, sync::Arc};

use actors_core::{
    __private::{
        host::{CallError, CallTimeout, Mutex, Route, current_host, into_parts, opaque_debug},
        macros::{self, Handler},
    },
    ActorRef, AskError, Call, ErrorKind,
};

use super::{attempts::Failure, participants::Plan};
use crate::{
    Grain,
    error::unsupported,
    lock::{Attempt, Lock},
    runtime::{
        once::failed,
        route::{GrainRoute, Tag},
    },
};

tokio::task_local! {
    /// Set while a closure is polled.
    static IN_CLOSURE: Tx;
}

/// One attempt of a [`Transaction`](crate::Transaction), through which its closure calls the grains.
#[derive(Clone)]
pub struct Tx(Arc<Shared>);

struct Shared {
    plan: Arc<Plan>,
    attempt: Arc<Attempt>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The first. After it the attempt cannot be committed.
    failure: Option<Failure>,
    /// The calls that have been sent, and whose answer the closure has not seen.
    unanswered: usize,
    has_ended: bool,
}

impl Tx {
    /// Makes a call as part of the transaction. Its grain must be one of those that were declared.
    ///
    /// The handler sees what earlier calls of the transaction have changed. Its own changes to its state and tables,
    /// and its durable messages, are committed with the transaction. Its reminders and plain calls are not.
    ///
    /// # Errors
    ///
    /// As for a [`Call`], and `Unsupported` if the grain was not declared or the handler takes a `Reply`.
    ///
    /// After any error this attempt cannot be committed, so pass it on with `?`. A handler's own `Err` is a value, and
    /// aborts only if the closure returns an `Err`.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled it must be awaited to its end, or the transaction cannot be committed.
    pub fn call<G: Grain, R: Send + 'static>(
        &self,
        call: Call<G, R>,
    ) -> impl Future<Output = Result<R, AskError>> + Send + use<G, R> {
        let (tx, (handle, message, limit)) = (self.clone(), into_parts(call));
        async move {
            let index = G::handler_index(&message);
            let (place, handle) = tx
                .begin_call(&handle, &G::HANDLERS[index])
                .map_err(|error| failed(&handle, index, error))?;
            let call = macros::call::<G, R>(&handle, message);
            let answer = match limit {
                CallTimeout::Default => call,
                CallTimeout::After(timeout) => call.timeout(timeout),
                CallTimeout::Never => call.no_timeout(),
            };
            let answer = answer.await;
            tx.0.state.lock().unanswered -= 1;
            answer.inspect_err(|error| tx.fail(Failure::of_call(place, error)))
        }
    }

    /// Gives the grain's place, and a handle whose asks are steps of this attempt.
    fn begin_call<G: Grain>(
        &self,
        handle: &ActorRef<G>,
        handler: &Handler,
    ) -> Result<(usize, ActorRef<G>), CallError> {
        let Shared { plan, attempt, state } = &*self.0;
        let find = |route: &GrainRoute<G>| {
            let wanted = (G::__GRAIN.name, &*route.key);
            let place = plan.grains.binary_search_by(|it| (it.id.kind(), it.id.key()).cmp(&wanted));
            let place = place.ok().filter(|_| Arc::ptr_eq(&route.grain_type.silo, &plan.silo));
            let undeclared = || {
                let grain = format!("{} {:?}", G::__NAME, route.name().unwrap_or_default());
                unsupported(format!(
                    "it calls {grain}, which is not among the grains that it declared"
                ))
            };
            check_handler(handler)?;
            Ok((place.ok_or_else(undeclared)?, route.tagged(Tag::Attempt(attempt.id))))
        };
        let found = GrainRoute::of(handle).and_then(find).map_err(|error| self.misused(error))?;
        let mut state = state.lock();
        if state.has_ended {
            return Err(unsupported("its transaction's closure has returned"));
        }
        if let Some(failure) = &state.failure {
            return Err(failure.for_later_calls());
        }
        state.unanswered += 1;
        Ok(found)
    }

    fn fail(&self, failure: Failure) {
        self.0.state.lock().failure.get_or_insert(failure);
    }

    fn misused(&self, error: CallError) -> CallError {
        self.fail(Failure::new(None, error.clone()));
        error
    }

    /// Runs the closure, and says why the attempt cannot be committed, if that is not up to its value.
    pub(super) async fn run<T, E, F: Future<Output = Result<T, E>>>(
        plan: &Arc<Plan>,
        attempt: &Arc<Attempt>,
        closure: &impl Fn(Self) -> F,
    ) -> Result<Result<T, E>, Failure> {
        let (plan, attempt) = (Arc::clone(plan), Arc::clone(attempt));
        let tx = Self(Arc::new(Shared { plan, attempt, state: Mutex::default() }));
        let value = IN_CLOSURE.scope(tx.clone(), async { closure(tx.clone()).await }).await;
        let mut state = tx.0.state.lock();
        state.has_ended = true;
        if let Some(failure) = state.failure.take() {
            return Err(failure);
        }
        if value.is_ok() && state.unanswered > 0 {
            let cause = "its closure returned `Ok` without awaiting one of its calls to the end";
            return Err(Failure::new(None, unsupported(cause)));
        }
        Ok(value)
    }
}

opaque_debug!(Tx);

pub(in crate::runtime) fn check_handler(handler: &Handler) -> Result<(), CallError> {
    if !handler.opens_reply {
        return Ok(());
    }
    Err(unsupported(format!("`{}` takes a `Reply`, so a transaction cannot call it", handler.name)))
}

/// The attempt that has locked the grain which this thread is running.
fn holder_of_running_grain() -> Option<Arc<Attempt>> {
    (current_host()?.lock()? as &dyn Any).downcast_ref::<Lock>()?.holder()
}

/// Refuses a call that is not part of a transaction, but is made from within one that has locked its grain.
#[inline(never)]
pub(in crate::runtime) fn check_plain_call(
    kind: &str,
    key: &[u8],
    is_ask: bool,
) -> Result<(), CallError> {
    let from_closure = IN_CLOSURE.try_with(|tx| {
        let cause = "its closure makes a plain call to one of its own grains; use `tx.call`";
        tx.0.attempt.has_grain(kind, key).then(|| tx.misused(unsupported(cause)))
    });
    if let Ok(Some(error)) = from_closure {
        return Err(error);
    }
    if is_ask && holder_of_running_grain().is_some_and(|holder| holder.has_grain(kind, key)) {
        let cause = "the caller's turn is part of a transaction that has locked this grain too; \
                     call it from the closure, with `tx.call`";
        return Err(CallError::not_run(ErrorKind::Deadlock).because(cause));
    }
    Ok(())
}

/// Fails the transaction if its closure calls `cx.send`. The message would be sent by each attempt, even an aborted one.
pub(in crate::runtime) fn refuses_send() -> bool {
    let cause =
        "its closure calls `cx.send`, which would be no part of it; send from one of its handlers";
    IN_CLOSURE.try_with(|tx| tx.misused(unsupported(cause))).is_ok()
}

/// Refuses a transaction that would wait for its own caller.
pub(super) fn check_caller(plan: &Plan) -> Result<(), Failure> {
    let nested = || {
        unsupported(
            "a transaction cannot be run inside another, in its closure or in one of its handlers",
        )
    };
    if let Ok(error) = IN_CLOSURE.try_with(|outer| outer.misused(nested())) {
        return Err(Failure::new(None, error));
    }
    if current_host().is_none() {
        return Ok(());
    }
    if holder_of_running_grain().is_some() {
        return Err(Failure::new(None, nested()));
    }
    let own = plan.grains.iter().position(|grain| grain.grain_type.is_running(grain.id.key()));
    let cause = "a grain cannot be in a transaction that one of its own turns runs";
    own.map_or(Ok(()), |place| Err(Failure::new(Some(place), unsupported(cause))))
}
