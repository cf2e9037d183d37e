//! What stands behind a grain's handle: its type and key, resolved anew for each call.

mod dead_end;

use std::{hash::BuildHasher, sync::Arc, time::Duration};

use actors_core::{
    __private::{
        host::{
            ActorCell, CallError, CallTimeout, Envelope, IncomingAsk, PendingSend, Route, SendMode,
            actor_ref, current_host, hashed_id, start_error,
        },
        telemetry::log_limited,
    },
    ActorId, ActorRef, ErrorKind, StartError, Stats, StopReason,
};
use futures::future::{BoxFuture, FutureExt, TryFutureExt, join_all, ready};
use tokio::runtime::Handle;

use self::dead_end::DeadEnd;
use crate::{
    Grain, IntoKey,
    activation::Activation,
    cluster::{Op, RemoteRouter, command, send_far},
    drain::{Tracker, Trail},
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
    /// Its calls fail rather than leave the silo.
    is_pinned: bool,
}

/// Where a call goes now.
enum Way<'a, G: Grain> {
    Here(Arc<Activation<G>>),
    Far(&'a Arc<dyn RemoteRouter>),
}

#[inline]
pub(crate) fn handle<G: Grain>(
    kind: Arc<Kind<G>>,
    key: Box<[u8]>,
    owner: Option<Arc<Owner>>,
) -> ActorRef<G> {
    actor_ref(Arc::new(GrainRoute { kind, key, _owner: owner, is_pinned: false }))
}

pub(crate) fn pinned<G: Grain>(kind: Arc<Kind<G>>, key: Box<[u8]>) -> ActorRef<G> {
    actor_ref(Arc::new(GrainRoute { kind, key, _owner: None, is_pinned: true }))
}

/// A handle in any case. If the type or the key is no good, its calls say so.
#[inline]
pub(crate) fn resolve<G: Grain>(
    kind: Result<Arc<Kind<G>>, CallError>,
    key: &impl IntoKey<G::Key>,
    owner: Option<Arc<Owner>>,
) -> G::Handle {
    match kind.and_then(|kind| Ok((kind, encode_key(key)?))) {
        Ok((kind, key)) => handle(kind, key, owner).into(),
        Err(fault) => actor_ref(Arc::new(DeadEnd(fault))).into(),
    }
}

fn not_started<G: Grain>(name: Option<&str>, fault: &CallError) -> StartError {
    start_error(G::__NAME, name, fault.to_string().into())
}

impl<G: Grain> GrainRoute<G> {
    /// `admit` may refuse a call that stays here, before anything is activated for it.
    #[inline]
    fn way(
        &self,
        admit: impl FnOnce(Option<&Activation<G>>) -> Result<(), CallError>,
    ) -> Result<Way<'_, G>, CallError> {
        let Self { kind, key, .. } = self;
        kind.site.admit()?;
        let Some(routes) = kind.routes() else {
            let found = kind.find(key);
            admit(found.as_deref())?;
            return found.map_or_else(|| kind.activate(key, None, false), Ok).map(Way::Here);
        };
        // An earlier call that is still on its way must not be overtaken.
        match kind.find(key).filter(|_| self.is_pinned || routes.is_drained(key)) {
            Some(activation) => admit(Some(&activation)).map(|()| Way::Here(activation)),
            None if self.is_pinned => {
                Err(CallError::not_run(ErrorKind::Unreachable)
                    .because("the grain has left this silo"))
            }
            None => Ok(Way::Far(routes)),
        }
    }

    /// Stops or kills the grain wherever it is.
    fn end(
        &self,
        op: Op,
        here: fn(&Activation<G>) -> BoxFuture<'static, ()>,
    ) -> BoxFuture<'static, ()> {
        let routes = self.kind.routes().filter(|_| self.kind.site.admit().is_ok());
        // A stop follows the calls on their way, except from a turn, which might then wait for itself.
        let follows = op == Op::Stop
            && current_host().is_none()
            && routes.is_some_and(|routes| !routes.is_drained(&self.key));
        let ends = if follows { Vec::new() } else { self.kind.each(&self.key, here) };
        let Some(routes) = routes.filter(|_| ends.is_empty()) else {
            return join_all(ends).map(drop).boxed();
        };
        let key = name_of::<G>(&self.key);
        command(routes, &self.key, op, String::new(), self.far_timeout())
            .unwrap_or_else(move |fault| {
                let (grain, error) = (G::__GRAIN.name, fault.to_string());
                log_limited!(
                    warn,
                    "actors_grains",
                    grain,
                    grain,
                    key,
                    ?op,
                    error,
                    "a far grain was not reached"
                );
            })
            .boxed()
    }

    /// The trail of a call that a grain makes during a shutdown. Refuses one that keeps a loop going.
    #[cold]
    fn follow(&self, handler: &'static str, is_ask: bool) -> Result<Option<Arc<Trail>>, CallError> {
        let Some(caller) = current_host() else { return Ok(None) };
        let Some(tracker) = caller.call_chains().downcast_ref::<Tracker>() else { return Ok(None) };
        let queue = || {
            let of = |it: &Activation<G>| {
                it.home.tracker.time_for(it.address.cell_ref().stats().mailbox_depth())
            };
            self.kind.each(&self.key, of).into_iter().min().unwrap_or_default()
        };
        // An ask ends within the turn that makes it, but a stop hook's can wake a grain that has stopped.
        let is_refused = |visits| {
            (!is_ask || tracker.is_in_stop_hook())
                && self.kind.site.cut_off.refuses(visits, queue)
                && !self.kind.has_other_host()
        };
        let trail =
            tracker.extend((G::__GRAIN.name, handler), !caller.tracks_call_chains(), is_refused);
        if trail.is_some() {
            return Ok(trail);
        }
        let (grain, key) = (G::__GRAIN.name, name_of::<G>(&self.key));
        log_limited!(
            warn,
            "actors_grains",
            grain,
            grain,
            key,
            handler,
            "a shutdown cut off a call"
        );
        Err(CallError::not_run(ErrorKind::Stopped)
            .because("the silo is shutting down, and this call keeps repeating"))
    }

    fn far_timeout(&self) -> Option<Duration> {
        CallTimeout::Default.or(|| G::__SETTINGS.ask_timeout)
    }
}

impl<G: Grain> Route<G> for GrainRoute<G> {
    fn send(
        &self,
        mut envelope: Envelope<G>,
        send_mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> Result<(), Box<PendingSend>> {
        let (handler, is_ask) = (envelope.handler(), matches!(send_mode, SendMode::Ask(_)));
        let trail = match self.kind.site.has_reached(Phase::Draining) {
            true => self.follow(handler.name(), is_ask)?,
            false => None,
        };
        let ask = || {
            let timeout = limit.or(|| self.timeout())?;
            Some(IncomingAsk { timeout, is_follow_up: current_host().is_some() })
        };
        let admit = |found: Option<&_>| match is_ask {
            true => self.kind.admit_ask(&self.key, found, handler, ask),
            false => Ok(()),
        };
        match self.way(admit)? {
            Way::Here(activation) => {
                envelope.header = activation.trace(envelope.header, trail);
                activation.address.send(envelope, send_mode, limit)?;
                self.kind.site.backlog.pace(send_mode)
            }
            Way::Far(routes) => {
                send_far(routes, &self.key, envelope, send_mode, limit.or(|| self.timeout()), trail)
            }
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
        let workers = self.kind.each(&self.key, |it| it.address.cell_ref().stats());
        workers.into_iter().reduce(actors_core::__private::host::sum_stats)
    }

    /// A call to a stateless worker may go to any of several.
    fn cell(&self) -> Option<Arc<ActorCell>> {
        let mut pulses = self.kind.each(&self.key, |it| it.address.cell_ref());
        pulses.pop().filter(|_| self.kind.has_one_worker()).map(|cell_ref| cell_ref.into_cell())
    }

    fn is_open(&self) -> bool {
        !self.kind.site.has_reached(Phase::Draining)
    }

    fn lasting(&self) -> Option<Arc<dyn Route<G>>> {
        let (kind, key) = (Arc::clone(&self.kind), self.key.clone());
        Some(Arc::new(Self { kind, key, _owner: None, is_pinned: false }))
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        let outcome = match self.way(|_| Ok(())) {
            Ok(Way::Here(activation)) => {
                activation.started().map(|it| it.map_err(|_| gone())).boxed()
            }
            Ok(Way::Far(routes)) => {
                command(routes, &self.key, Op::Start, String::new(), self.far_timeout())
                    .map_ok(Ok)
                    .boxed()
            }
            Err(fault) => ready(Err(fault)).boxed(),
        };
        let name = self.name();
        outcome.unwrap_or_else(move |fault| Err(not_started::<G>(name.as_deref(), &fault))).boxed()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.end(Op::Stop, Activation::stop)
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.end(Op::Kill, Activation::kill)
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.kind.site.ended.clone().cancelled_owned().map(|()| StopReason::Normal).boxed()
    }
}
