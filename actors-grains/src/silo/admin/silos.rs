//! Which silos get a request of the admin API, and sending it to them.

use std::{sync::Arc, time::Duration};

use actors_core::{__private::host::CallError, ErrorKind};
use futures::future::join_all;
use serde::de::DeserializeOwned;

use super::host::{Request, serve};
use crate::{
    codec::decode_bounded,
    error::{codec_error, silo_stopped, unsupported},
    remote::{
        Member,
        member::{ADMIN, DEEPEST_REPLY},
    },
    runtime::Catalog,
    shutdown::Phase,
};

/// Some of the silos, each as a member. Outside a cluster, the only one has no address.
pub(super) struct Silos<'a> {
    catalog: &'a Arc<Catalog>,
    pub(super) members: Vec<Member>,
}

impl<'a> Silos<'a> {
    pub(super) fn all(catalog: &'a Arc<Catalog>) -> Result<Self, CallError> {
        if catalog.silo.shutdown.has_reached(Phase::Stopped) {
            return Err(silo_stopped());
        }
        let alone = || vec![Member { is_this_silo: true, ..Member::default() }];
        let mut members =
            catalog.silo.cluster.get().map_or_else(alone, |cluster| cluster.members());
        // Others do not know of its `local` types.
        for this in members.iter_mut().filter(|member| member.is_this_silo) {
            this.grain_types = catalog.iter().map(|hosted| hosted.info().name.into()).collect();
        }
        Ok(Self { catalog, members })
    }

    /// There is at least one. Those most likely to answer come first.
    pub(super) fn hosting(catalog: &'a Arc<Catalog>, grain_type: &str) -> Result<Self, CallError> {
        let Self { members: mut hosts, .. } = Self::all(catalog)?;
        if hosts.is_empty() {
            return Err(
                CallError::not_run(ErrorKind::Unreachable).because("the cluster has no members")
            );
        }
        // A `local` type is in no member's entry, so any of them may have it.
        let is_host = |member: &Member| member.grain_types.iter().any(|name| name == grain_type);
        if catalog.silo.cluster.get().is_some_and(|cluster| cluster.members().iter().any(is_host)) {
            hosts.retain(is_host);
        }
        if hosts.is_empty() {
            return Err(unsupported("its last host has just left"));
        }
        hosts.sort_by_key(Member::preference);
        Ok(Self { catalog, members: hosts })
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        member: &Member,
        request: &Request,
        limit: Duration,
    ) -> Result<T, CallError> {
        if let Some(cluster) = self.catalog.silo.cluster.get().filter(|_| !member.is_this_silo) {
            return member.ask(cluster, ADMIN, request, limit).await;
        }
        let reply =
            tokio::time::timeout(limit, serve(Arc::clone(self.catalog), request.clone())).await;
        let late = |_| {
            CallError::maybe_run(ErrorKind::Timeout).because(format!("it took more than {limit:?}"))
        };
        decode_bounded(&reply.map_err(late)??, DEEPEST_REPLY).map_err(codec_error)
    }

    /// The outcomes are in the order of `members`.
    pub(super) async fn ask_each<T: DeserializeOwned>(
        &self,
        request: &Request,
        limit: Duration,
    ) -> Vec<Result<T, CallError>> {
        join_all(self.members.iter().map(|member| self.ask(member, request, limit))).await
    }

    /// Asks one, and the next only if the request has certainly not run and might run there.
    pub(super) async fn ask_any<T: DeserializeOwned>(
        &self,
        request: &Request,
        limit: Duration,
    ) -> Result<T, CallError> {
        let mut outcome = Err(silo_stopped());
        for member in &self.members {
            outcome = self.ask(member, request, limit).await;
            let is_for_another = |error: &CallError| {
                use ErrorKind::{Stopped, Unreachable, Unsupported};
                !error.may_have_run() && matches!(error.kind(), Stopped | Unreachable | Unsupported)
            };
            if !outcome.as_ref().is_err_and(is_for_another) {
                break;
            }
        }
        outcome
    }
}

pub(super) fn address_of(member: &Member) -> Option<String> {
    Some(member.address.clone()).filter(|address| !address.is_empty())
}
