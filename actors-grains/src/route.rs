//! What stands behind a grain's handle: its type and key, resolved anew for each call.

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use actors_core::{
    __private::{
        Envelope, Fault, Patience, Route, Setback, Vitals, actor_ref, hashed_id, start_error,
    },
    ActorId, ActorRef, StartError, Stats, StopReason,
};
use futures::future::{BoxFuture, FutureExt, join_all, ready};
use tokio::runtime::Handle;

use crate::{
    Grain, IntoKey,
    identity::{encode_key, name_of},
    kind::Kind,
    silo::Owner,
    site::{Phase, gone},
};

struct GrainRoute<G: Grain> {
    kind: Arc<Kind<G>>,
    key: Box<[u8]>,
    /// Keeps the silo running. Handles that grains make have none, or it could never end by itself.
    _owner: Option<Arc<Owner>>,
}

#[inline]
pub(crate) fn handle<G: Grain>(
    kind: Arc<Kind<G>>,
    key: Box<[u8]>,
    owner: Option<Arc<Owner>>,
) -> ActorRef<G> {
    actor_ref(Arc::new(GrainRoute { kind, key, _owner: owner }))
}

/// A handle in any case. If the type or the key is no good, its calls say so.
#[inline]
pub(crate) fn resolve<G: Grain>(
    kind: Result<Arc<Kind<G>>, Fault>,
    key: &impl IntoKey<G::Key>,
    owner: Option<Arc<Owner>>,
) -> G::Handle {
    match kind.and_then(|kind| Ok((kind, encode_key(key)?))) {
        Ok((kind, key)) => handle(kind, key, owner).into(),
        Err(fault) => actor_ref(Arc::new(DeadEnd(fault))).into(),
    }
}

fn all_of(ends: Vec<BoxFuture<'static, ()>>) -> BoxFuture<'static, ()> {
    join_all(ends).map(drop).boxed()
}

fn not_started<G: Grain>(name: Option<&str>, fault: &Fault) -> StartError {
    start_error(G::__NAME, name, fault.to_string().into())
}

impl<G: Grain> Route<G> for GrainRoute<G> {
    fn send(&self, envelope: Envelope<G>, patience: Patience<'_>) -> Result<(), Box<Setback>> {
        self.kind.activation(&self.key)?.address.send(envelope, patience)?;
        // An asker waits for the store anyway.
        let backlog = &self.kind.site.backlog;
        match matches!(patience, Patience::UntilQueued(_)) && backlog.is_long() {
            true => Err(Setback::paced(Arc::clone(backlog).relief().boxed())),
            false => Ok(()),
        }
    }

    fn timeout(&self) -> Option<Duration> {
        G::__SETTINGS.ask_timeout
    }

    fn runtime(&self) -> Option<&Handle> {
        Some(&self.kind.site.runtime)
    }

    fn id(&self) -> ActorId {
        hashed_id(self.kind.hasher.hash_one(&self.key))
    }

    fn key(&self) -> &[u8] {
        &self.key
    }

    fn type_name(&self) -> &'static str {
        G::__NAME
    }

    fn name(&self) -> Option<Arc<str>> {
        name_of::<G>(&self.key).map(Into::into)
    }

    fn stats(&self) -> Option<Stats> {
        let workers = self.kind.each(&self.key, |it| it.address.pulse().stats());
        workers.into_iter().reduce(actors_core::__private::sum_stats)
    }

    /// A call to a stateless worker may go to any of several.
    fn vitals(&self) -> Option<Arc<Vitals>> {
        let mut pulses = self.kind.each(&self.key, |it| it.address.pulse());
        pulses.pop().filter(|_| self.kind.has_one_worker()).map(|pulse| pulse.into_vitals())
    }

    fn is_open(&self) -> bool {
        !self.kind.site.has_reached(Phase::Draining)
    }

    fn lasting(&self) -> Option<Arc<dyn Route<G>>> {
        Some(Arc::new(Self { kind: Arc::clone(&self.kind), key: self.key.clone(), _owner: None }))
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        let (name, outcome) = (self.name(), self.kind.activation(&self.key).map(|it| it.started()));
        Box::pin(async move {
            let outcome = async { outcome?.await.map_err(|_| gone()) }.await;
            outcome.unwrap_or_else(|fault| Err(not_started::<G>(name.as_deref(), &fault)))
        })
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        all_of(self.kind.each(&self.key, |it| it.stop()))
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        all_of(self.kind.each(&self.key, |it| it.kill()))
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.kind.site.ended.clone().cancelled_owned().map(|()| StopReason::Normal).boxed()
    }
}

/// The route of a handle that can reach no grain.
struct DeadEnd(Fault);

impl<G: Grain> Route<G> for DeadEnd {
    fn send(&self, _: Envelope<G>, _: Patience<'_>) -> Result<(), Box<Setback>> {
        Err(self.0.clone().into())
    }

    fn timeout(&self) -> Option<Duration> {
        None
    }

    fn runtime(&self) -> Option<&Handle> {
        None
    }

    fn id(&self) -> ActorId {
        hashed_id(std::ptr::from_ref(self) as u64)
    }

    fn type_name(&self) -> &'static str {
        G::__NAME
    }

    fn name(&self) -> Option<Arc<str>> {
        None
    }

    fn stats(&self) -> Option<Stats> {
        None
    }

    fn vitals(&self) -> Option<Arc<Vitals>> {
        None
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        ready(Err(not_started::<G>(None, &self.0))).boxed()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        ready(()).boxed()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        ready(()).boxed()
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        ready(StopReason::StartFailed(not_started::<G>(None, &self.0))).boxed()
    }
}
