//! Whether calls through this silo or client will get replies, and why not.
//!
//! Only what is wrong with this process counts. A peer's crash delays some calls on every silo alike,
//! and taking them all out of a load balancer would fail the rest too.

use std::{sync::Arc, time::Duration};

use super::{Node, events::TICKS_PER_HEARTBEAT};
use crate::{
    outbound::{PeerError, PeerStatus},
    protocol::{Agent, SiloId, Status, View},
    sys::clock,
};

/// A peer is pinged once a heartbeat, so by now it has missed a reply.
const SUSPECT_AFTER_TICKS: u32 = 2 * TICKS_PER_HEARTBEAT + 1;

impl Node {
    /// The error says why not.
    pub(super) fn readiness(&self) -> Result<(), String> {
        if self.state.silo.is_shutting_down() {
            return Err("it is shutting down".to_owned());
        }
        if self.certificate_remaining().is_some_and(|left| left.is_zero()) {
            return Err("its certificate has expired".to_owned());
        }
        if self.state.is_client { self.readiness_of_client() } else { self.readiness_of_silo() }
    }

    fn backend_error(&self) -> Option<String> {
        self.state.driver()?.last_error()
    }

    pub(super) fn why_no_permit(&self) -> String {
        let refusal = || self.join_state.borrow().refusal.as_ref().map(PeerError::to_string);
        self.backend_error().or_else(refusal).unwrap_or("the backend has not answered".to_owned())
    }

    fn readiness_of_silo(&self) -> Result<(), String> {
        if self.state.silo.has_stepped_down() {
            return Err("it has yet to rejoin, after its certificate had expired".to_owned());
        }
        let view = self.state.view();
        let Some(session) = self.inbound.session() else {
            return Err(format!("it is not a member: {}", self.why_no_permit()));
        };
        let status = view.member(session.id).map(|member| member.status);
        if status == Some(Status::Condemned) || view.is_cut_off(session.id) {
            return Err("other silos cannot reach it".to_owned());
        }
        if view.cannot_dial_out(session.id, &self.silent_members()) {
            return Err("it cannot reach most other silos".to_owned());
        }
        if !session.permit.holds() {
            return Err(format!("it has no permit: {}", self.why_no_permit()));
        }
        if status != Some(Status::Active) {
            return Err("it is leaving the cluster".to_owned());
        }
        let reached = self.join_state.borrow().reached.clone();
        reached.unwrap_or(Err("nobody has reached it yet".to_owned()))?;
        if let Some(member) = self.state.unchecked.lock().iter().find_map(|id| view.member(*id)) {
            let address = &member.profile.address;
            return Err(format!("it waits for the silo at {address} to answer or be evicted"));
        }
        let store_error = self.store_error.lock();
        store_error.as_ref().map_or(Ok(()), |error| Err(format!("its store fails: {error}")))
    }

    fn silent_members(&self) -> Vec<SiloId> {
        self.state.driver().map(|driver| driver.read(Agent::silent)).unwrap_or_default()
    }

    fn readiness_of_client(&self) -> Result<(), String> {
        if let Some(error) = self.backend_error() {
            return Err(format!("it cannot read the membership backend: {error}"));
        }
        self.best_peer_status()
            .unwrap_or(Err(PeerError::Inconclusive("it is still connecting".to_owned())))
            .map_err(|refusal| refusal.to_string())
    }

    fn peer_status(&self, peer: SiloId) -> Option<PeerStatus> {
        Some(self.outbound.peer(peer)?.status(SUSPECT_AFTER_TICKS))
    }

    /// Whether some active silo replies. `None` while connections are still opening.
    fn best_peer_status(&self) -> Option<Result<(), PeerError>> {
        let mut worst = PeerError::Inconclusive("the cluster has no active silo".to_owned());
        let (view, mut is_opening) = (self.state.view(), false);
        for member in view.members.iter().filter(|member| member.status == Status::Active) {
            match self.peer_status(member.id) {
                Some(PeerStatus::Up) => return Some(Ok(())),
                Some(PeerStatus::Down(_)) if matches!(worst, PeerError::OtherDatabase(_)) => {}
                Some(PeerStatus::Down(refusal)) => worst = refusal,
                Some(PeerStatus::Opening) | None => is_opening = true,
            }
        }
        (!is_opening || matches!(worst, PeerError::OtherDatabase(_))).then_some(Err(worst))
    }

    /// Waits up to `limit` for a client's first connection. It fails only if the database check does.
    pub(super) async fn await_first_connection(&self, limit: Duration) -> Result<(), String> {
        let settled = async {
            loop {
                let changed = self.state.peers_changed.notified();
                match self.best_peer_status() {
                    Some(outcome) => return outcome,
                    None => changed.await,
                }
            }
        };
        match clock::timeout(limit, settled).await {
            Ok(Err(PeerError::OtherDatabase(reason))) => Err(reason),
            _ => Ok(()),
        }
    }

    /// The members that have missed a heartbeat, or do not reply although they are not leaving.
    pub(super) fn suspects(&self, view: &View) -> Vec<SiloId> {
        let is_down = |id| matches!(self.peer_status(id), Some(PeerStatus::Down(_)));
        let unreachable = view.members.iter().filter(|member| match member.status {
            Status::Active => is_down(member.id),
            Status::Leaving => false,
            Status::Condemned => true,
        });
        unreachable.map(|member| member.id).chain(self.silent_members()).collect()
    }

    /// Tries the store once a heartbeat, since a silo that is not ready gets no call that would use it.
    pub(super) async fn watch_store(self: Arc<Self>) {
        let limit = self.state.timings.permit;
        while self.state.silo.has_store() {
            clock::sleep(self.state.timings.heartbeat).await;
            let probed = clock::timeout(limit, self.state.silo.probe_store()).await;
            *self.store_error.lock() = match probed {
                Ok(outcome) => outcome.err().map(|error| error.to_string()),
                Err(_) => Some(format!("it did not answer within {limit:?}")),
            };
        }
    }
}
