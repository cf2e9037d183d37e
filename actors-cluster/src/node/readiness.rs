//! Whether calls through this silo or client will be answered, and why not.
//!
//! Only what is wrong with this process counts. A peer's crash delays some calls on every silo alike,
//! and taking them all out of a load balancer would fail the rest too.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Node, events::TICKS_PER_HEARTBEAT};
use crate::{
    calls::LinkStatus,
    check::Refusal,
    protocol::{SiloId, Status, View},
};

/// A peer is pinged once a heartbeat, so by now it has missed an answer.
const SUSPECT_AFTER_TICKS: u32 = 2 * TICKS_PER_HEARTBEAT + 1;

impl Node {
    /// The error says why not.
    pub(crate) fn readiness(&self) -> Result<(), String> {
        if self.host.is_shutting_down() {
            return Err("it is shutting down".to_owned());
        }
        if self.certificate_remaining().is_some_and(|left| left.is_zero()) {
            return Err("its certificate has expired".to_owned());
        }
        if self.is_client() { self.readiness_of_client() } else { self.readiness_of_silo() }
    }

    fn backend_error(&self) -> Option<String> {
        self.control()?.last_error()
    }

    pub(super) fn why_no_permit(&self) -> String {
        let refusal = || self.join_state.borrow().refusal.as_ref().map(Refusal::to_string);
        self.backend_error().or_else(refusal).unwrap_or("the backend has not answered".to_owned())
    }

    fn readiness_of_silo(&self) -> Result<(), String> {
        if self.host.has_stepped_down() {
            return Err("it has yet to rejoin, after its certificate had expired".to_owned());
        }
        let view = self.view();
        let Some(tenure) = self.tenure() else {
            return Err(format!("it is not a member: {}", self.why_no_permit()));
        };
        let status = view.member(tenure.id).map(|member| member.status);
        if status == Some(Status::Condemned) || view.is_cut_off(tenure.id) {
            return Err("other silos cannot reach it".to_owned());
        }
        let silent = self.control().map(|control| control.silent()).unwrap_or_default();
        if view.cannot_dial_out(tenure.id, &silent) {
            return Err("it cannot reach most other silos".to_owned());
        }
        if !tenure.permit.holds() {
            return Err(format!("it has no permit: {}", self.why_no_permit()));
        }
        if status != Some(Status::Active) {
            return Err("it is leaving the cluster".to_owned());
        }
        let join_state = self.join_state.borrow();
        join_state.reached.clone().unwrap_or(Err("nobody has reached it yet".to_owned()))?;
        if let Some(member) = join_state.unchecked.iter().find_map(|id| view.member(*id)) {
            let address = &member.profile.address;
            return Err(format!("it waits for the silo at {address} to answer or be evicted"));
        }
        drop(join_state);
        self.store_error.lock().as_ref().map_or(Ok(()), |it| Err(format!("its store fails: {it}")))
    }

    fn readiness_of_client(&self) -> Result<(), String> {
        if let Some(error) = self.backend_error() {
            return Err(format!("it cannot read the membership backend: {error}"));
        }
        self.best_link()
            .unwrap_or(Err(Refusal::Inconclusive("it is still connecting".to_owned())))
            .map_err(|refusal| refusal.to_string())
    }

    fn link_status(&self, peer: SiloId) -> Option<LinkStatus> {
        let link = self.links.lock().get(&peer).cloned();
        link.map(|link| link.status(SUSPECT_AFTER_TICKS))
    }

    /// Whether some active silo answers. `None` while that is open.
    fn best_link(&self) -> Option<Result<(), Refusal>> {
        let mut worst = Refusal::Inconclusive("the cluster has no active silo".to_owned());
        let (view, mut is_open) = (self.view(), false);
        for member in view.members().iter().filter(|member| member.status == Status::Active) {
            match self.link_status(member.id) {
                Some(LinkStatus::Up) => return Some(Ok(())),
                Some(LinkStatus::Down(_)) if matches!(worst, Refusal::Copy(_)) => {}
                Some(LinkStatus::Down(refusal)) => worst = refusal,
                Some(LinkStatus::Opening) | None => is_open = true,
            }
        }
        (!is_open || matches!(worst, Refusal::Copy(_))).then_some(Err(worst))
    }

    /// Waits up to `limit` for a client's first link, and fails only if its backend is a copy.
    pub(super) async fn await_first_link(&self, limit: Duration) -> Result<(), String> {
        let settled = async {
            loop {
                let changed = self.links_changed.notified();
                match self.best_link() {
                    Some(outcome) => return outcome,
                    None => changed.await,
                }
            }
        };
        match timeout(limit, settled).await {
            Ok(Err(Refusal::Copy(reason))) => Err(reason),
            _ => Ok(()),
        }
    }

    /// The members that have missed a heartbeat, or do not answer although they are not leaving.
    pub(crate) fn suspects(&self, view: &View) -> Vec<SiloId> {
        let is_down = |id| matches!(self.link_status(id), Some(LinkStatus::Down(_)));
        let unreachable = view.members().iter().filter(|member| match member.status {
            Status::Active => is_down(member.id),
            Status::Leaving => false,
            Status::Condemned => true,
        });
        let silent = self.control().map(|control| control.silent()).unwrap_or_default();
        unreachable.map(|member| member.id).chain(silent).collect()
    }

    /// Tries the store once a heartbeat, since a silo that is not ready gets no call that would.
    pub(super) async fn watch_store(self: Arc<Self>) {
        let limit = self.timings.permit;
        while self.host.has_store() {
            sleep(self.timings.heartbeat).await;
            *self.store_error.lock() = match timeout(limit, self.host.probe_store()).await {
                Ok(outcome) => outcome.err().map(|error| error.to_string()),
                Err(_) => Some(format!("it did not answer within {limit:?}")),
            };
        }
    }
}
