//! What stands behind a grain's handle: its type and key, which are resolved anew for each call.
//!
//! A call goes to the key's activation in this silo, and outside a cluster it makes one if there is
//! none. In a cluster, a call that finds none is a remote call, because only the cluster's directory
//! knows where the grain is or may be placed. That holds even if the grain ends up here. The exceptions are
//! `local` types, and stateless workers that this silo hosts.
//!
//! Next, `grain_type.rs` has the table of activations, and `remote/call.rs` sends a remote call.

use std::{any::Any, hash::BuildHasher, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{
        ActorCell, CallError, CallTimeout, CellRef, Envelope, IncomingAsk, Route, SendMode,
        SendResult, actor_ref, current_host, hashed_id, route_of, start_error, sum_stats,
    },
    __private::macros::Handler,
    ActorId, ActorRef, ErrorKind, StartError, Stats, StopReason,
};
use futures::future::{BoxFuture, FutureExt, TryFutureExt, join_all, ready};
use tokio::runtime::Handle;

use super::{
    GrainType, SiloOwner,
    activation::{Activation, CallKey},
    transaction::check_plain_call,
};
use crate::{
    Grain, IntoKey,
    error::{left_this_silo, lock_lost, silo_stopped, unsupported},
    grain::{encode_key, name_of},
    lock::Step,
    remote::{CallTag, Op, RemoteRouter, command, send_remote},
    shutdown::{ChainHistory, ChainTracker, Phase},
    telemetry::log_grain,
};

pub(super) struct GrainRoute<G: Grain> {
    pub(super) grain_type: Arc<GrainType<G>>,
    pub(super) key: Box<[u8]>,
    /// Keeps the silo running. Handles that grains make have none, or it could never end by itself.
    _owner: Option<Arc<SiloOwner>>,
    /// Its calls fail rather than leave the silo.
    is_pinned: bool,
    /// Present in a route that is made for one call.
    tag: Option<Box<Tag>>,
}

pub(super) enum Tag {
    Key(CallKey),
    /// The call is a step of this attempt of a transaction.
    Attempt(u64),
}

/// Where a call goes now.
enum Destination<'a, G: Grain> {
    Local(Arc<Activation<G>>),
    Remote(&'a Arc<dyn RemoteRouter>),
}

#[inline]
pub(crate) fn handle<G: Grain>(
    grain_type: Arc<GrainType<G>>,
    key: Box<[u8]>,
    owner: Option<Arc<SiloOwner>>,
) -> ActorRef<G> {
    actor_ref(Arc::new(GrainRoute::new(grain_type, key, owner)))
}

/// A handle for a reminder's tick, which must not follow its grain to another silo.
pub(crate) fn pinned<G: Grain>(grain_type: Arc<GrainType<G>>, key: Box<[u8]>) -> ActorRef<G> {
    actor_ref(Arc::new(GrainRoute { is_pinned: true, ..GrainRoute::new(grain_type, key, None) }))
}

/// A handle in any case. If the type or the key is no good, its calls say so.
#[inline]
pub(crate) fn resolve<G: Grain>(
    grain_type: Result<Arc<GrainType<G>>, CallError>,
    key: &impl IntoKey<G::Key>,
    owner: Option<Arc<SiloOwner>>,
) -> G::Handle {
    match grain_type.and_then(|grain_type| Ok((grain_type, encode_key(key)?))) {
        Ok((grain_type, key)) => handle(grain_type, key, owner).into(),
        Err(error) => actor_ref(Arc::new(ErrorRoute(error))).into(),
    }
}

fn not_started<G: Grain>(name: Option<&str>, error: &CallError) -> StartError {
    start_error(G::__NAME, name, error.to_string().into())
}

impl<G: Grain> GrainRoute<G> {
    #[inline]
    fn new(grain_type: Arc<GrainType<G>>, key: Box<[u8]>, owner: Option<Arc<SiloOwner>>) -> Self {
        Self { grain_type, key, _owner: owner, is_pinned: false, tag: None }
    }

    /// The route behind a handle, or why that leads to no grain.
    pub(super) fn of(handle: &ActorRef<G>) -> Result<&Self, CallError> {
        let route = route_of(handle).as_any();
        let route = route.ok_or_else(|| unsupported("no silo runs the grain of this handle"))?;
        match route.downcast_ref() {
            Some(ErrorRoute(error)) => Err(error.clone()),
            None => Ok(route.downcast_ref().expect("a grain has no other route")),
        }
    }

    /// A handle of the same grain, whose asks carry `tag`.
    pub(super) fn tagged(&self, tag: Tag) -> ActorRef<G> {
        let route = Self::new(Arc::clone(&self.grain_type), self.key.clone(), self._owner.clone());
        actor_ref(Arc::new(Self { tag: Some(Box::new(tag)), ..route }))
    }

    /// Decides where a call goes. `admit` may refuse a call that stays here, before anything is
    /// activated for it.
    #[inline]
    fn destination(
        &self,
        admit: impl FnOnce(Option<&Activation<G>>) -> Result<(), CallError>,
    ) -> Result<Destination<'_, G>, CallError> {
        let Self { grain_type, key, .. } = self;
        grain_type.silo.shutdown.admit()?;
        let Some(router) = grain_type.router() else {
            let found = grain_type.find(key);
            admit(found.as_deref())?;
            let activate = || grain_type.activate(key, None, false);
            return Ok(Destination::Local(found.map_or_else(activate, Ok)?));
        };
        // An earlier call that is still on its way must not be overtaken.
        match grain_type.find(key).filter(|_| self.is_pinned || router.is_drained(key)) {
            Some(activation) => admit(Some(&activation)).map(|()| Destination::Local(activation)),
            None if self.is_pinned => Err(left_this_silo()),
            None => Ok(Destination::Remote(router)),
        }
    }

    /// Where a call goes, and its call chain if it has one. `Err` refuses it.
    #[inline(always)]
    fn admit(
        &self,
        handler: &'static Handler,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> Result<(Destination<'_, G>, Option<Arc<ChainHistory>>), CallError> {
        let is_ask = matches!(mode, SendMode::Ask(_));
        let is_draining = self.grain_type.silo.shutdown.has_reached(Phase::Draining);
        let history = if is_draining { self.extend_chain(handler.name, is_ask)? } else { None };
        let ask = || {
            let timeout = limit.or(|| self.timeout())?;
            Some(IncomingAsk { timeout, is_follow_up: current_host().is_some() })
        };
        let destination = self.destination(|found| {
            if is_ask { self.grain_type.admit_ask(&self.key, found, handler, ask) } else { Ok(()) }
        })?;
        let may_be_locked = match &destination {
            Destination::Local(activation) => activation.shared.lock.get().is_some(),
            Destination::Remote(_) => true,
        };
        if may_be_locked {
            check_plain_call(G::__GRAIN.name, &self.key, is_ask)?;
        }
        Ok((destination, history))
    }

    /// Sends a call of a transaction, which goes past the mailbox.
    #[inline(never)]
    fn send_step(
        &self,
        attempt: u64,
        envelope: Envelope<G>,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> SendResult {
        if let Some(lock) = self.grain_type.find_lock(&self.key) {
            return Ok(lock.add_step(attempt, Step::Call(Box::new(envelope)))?);
        }
        let (router, timeout) = (self.grain_type.router(), limit.or(|| self.timeout()));
        let tag = Some(CallTag::Attempt(attempt));
        send_remote(router.ok_or_else(lock_lost)?, &self.key, envelope, mode, timeout, None, tag)
    }

    /// Stops or kills the grain wherever it is.
    fn end(&self, op: Op) -> BoxFuture<'static, ()> {
        let Self { grain_type, key, .. } = self;
        let end_local = if op == Op::Stop { Activation::stop } else { Activation::kill };
        let router = grain_type.router().filter(|_| grain_type.silo.shutdown.admit().is_ok());
        // A stop follows the calls on their way, except from a turn, which might then wait for itself.
        let follows = op == Op::Stop
            && current_host().is_none()
            && router.is_some_and(|router| !router.is_drained(key));
        let ends = if follows { Vec::new() } else { grain_type.each(key, end_local) };
        let Some(router) = router.filter(|_| ends.is_empty()) else {
            return join_all(ends).map(drop).boxed();
        };
        let name = name_of::<G>(key);
        let report = move |error: CallError| {
            let error = error.to_string();
            log_grain!(warn, G::__GRAIN.name, name, ?op, error, "a far grain was not reached");
        };
        command(router, key, op, String::new(), self.command_timeout())
            .unwrap_or_else(report)
            .boxed()
    }

    /// The call chain of a call that a grain makes during a shutdown. Refuses one that keeps a loop
    /// going.
    #[cold]
    fn extend_chain(
        &self,
        handler: &'static str,
        is_ask: bool,
    ) -> Result<Option<Arc<ChainHistory>>, CallError> {
        let Some(caller) = current_host() else { return Ok(None) };
        let tracker = caller.call_chains().downcast_ref::<ChainTracker>();
        let Some(tracker) = tracker else { return Ok(None) };
        let time_for_queue = |callee: &Activation<G>| {
            callee.shared.tracker.time_for(callee.route.cell_ref().stats().mailbox_depth())
        };
        let Self { grain_type, key, .. } = self;
        let queue = || grain_type.each(key, time_for_queue).into_iter().min().unwrap_or_default();
        // An ask ends within the turn that makes it, but a stop hook's can wake a grain that has
        // stopped.
        let is_refused = |visits| {
            (!is_ask || tracker.is_in_stop_hook())
                && grain_type.silo.shutdown.loop_breaker.refuses(visits, queue)
                && !grain_type.has_other_host()
        };
        let (grain, is_outsider) = (G::__GRAIN.name, !caller.tracks_call_chains());
        if let Some(history) = tracker.extend((grain, handler), is_outsider, is_refused) {
            return Ok(Some(history));
        }
        log_grain!(warn, grain, name_of::<G>(key), handler, "a shutdown cut off a call");
        Err(CallError::not_run(ErrorKind::Stopped)
            .because("the silo is shutting down, and this call keeps repeating"))
    }

    fn cells(&self) -> Vec<CellRef> {
        self.grain_type.each(&self.key, |activation| activation.route.cell_ref())
    }

    fn command_timeout(&self) -> Option<Duration> {
        CallTimeout::Default.or(|| self.timeout())
    }
}

impl<G: Grain> Route<G> for GrainRoute<G> {
    fn send(
        &self,
        mut envelope: Envelope<G>,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> SendResult {
        let call_key = match self.tag.as_deref() {
            None => None,
            Some(Tag::Key(call_key)) => Some(call_key),
            Some(Tag::Attempt(attempt)) => return self.send_step(*attempt, envelope, mode, limit),
        };
        let (destination, history) = match self.admit(envelope.handler(), mode, limit) {
            Ok(admitted) => admitted,
            Err(error) => return envelope.refuse(error),
        };
        match destination {
            Destination::Local(activation) => {
                envelope.header = activation.attach_history(envelope.header, history);
                if let Some(call_key) = call_key {
                    envelope.header = activation.shared.attach_key(envelope.header, call_key)?;
                }
                activation.route.send(envelope, mode, limit)?;
                self.grain_type.silo.backlog.throttle(mode)
            }
            Destination::Remote(router) => {
                let timeout = limit.or(|| self.timeout());
                let tag = call_key.map(|call_key| CallTag::IdempotencyKey(&call_key.key));
                send_remote(router, &self.key, envelope, mode, timeout, history, tag)
            }
        }
    }

    fn timeout(&self) -> Option<Duration> {
        G::__SETTINGS.ask_timeout
    }

    fn runtime(&self) -> Option<&Handle> {
        Some(&self.grain_type.silo.runtime)
    }

    fn id(&self) -> ActorId {
        hashed_id(self.grain_type.hasher.hash_one(&self.key))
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
        self.cells().iter().map(CellRef::stats).reduce(sum_stats)
    }

    /// A call to a stateless worker may go to any of several.
    fn cell(&self) -> Option<Arc<ActorCell>> {
        self.cells().pop().filter(|_| self.grain_type.has_one_worker()).map(CellRef::into_cell)
    }

    fn is_open(&self) -> bool {
        !self.grain_type.silo.shutdown.has_reached(Phase::Draining)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn lasting(&self) -> Option<Arc<dyn Route<G>>> {
        let (grain_type, key) = (Arc::clone(&self.grain_type), self.key.clone());
        Some(Arc::new(Self::new(grain_type, key, None)))
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        let outcome = match self.destination(|_| Ok(())) {
            Ok(Destination::Local(activation)) => {
                activation.started().map(|started| started.map_err(|_| silo_stopped())).boxed()
            }
            Ok(Destination::Remote(router)) => {
                let timeout = self.command_timeout();
                command(router, &self.key, Op::Start, String::new(), timeout).map_ok(Ok).boxed()
            }
            Err(error) => ready(Err(error)).boxed(),
        };
        let name = self.name();
        outcome.unwrap_or_else(move |error| Err(not_started::<G>(name.as_deref(), &error))).boxed()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.end(Op::Stop)
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.end(Op::Kill)
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        let ended = self.grain_type.silo.shutdown.ended.clone();
        ended.cancelled_owned().map(|()| StopReason::Normal).boxed()
    }
}

/// The route of a handle that can reach no grain. Each call fails with the reason.
struct ErrorRoute(CallError);

impl<G: Grain> Route<G> for ErrorRoute {
    fn send(&self, envelope: Envelope<G>, _: SendMode<'_>, _: &CallTimeout) -> SendResult {
        envelope.refuse(self.0.clone())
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

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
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
