//! The route of a handle that can reach no grain. Each call fails with the reason.

use std::{sync::Arc, time::Duration};

use actors_core::{
    __private::host::{
        ActorCell, CallError, CallTimeout, Envelope, PendingSend, Route, SendMode, hashed_id,
    },
    ActorId, StartError, Stats, StopReason,
};
use futures::future::{BoxFuture, FutureExt, ready};
use tokio::runtime::Handle;

use super::not_started;
use crate::Grain;

pub(super) struct ErrorRoute(pub(super) CallError);

impl<G: Grain> Route<G> for ErrorRoute {
    fn send(
        &self,
        _: Envelope<G>,
        _: SendMode<'_>,
        _: &CallTimeout,
    ) -> Result<(), Box<PendingSend>> {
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
