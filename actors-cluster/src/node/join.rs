//! What a silo does before it joins, so that one which is set up wrongly disturbs nobody.
//!
//! It stays out of the view until a member, its sponsor, has passed a [check](crate::check) and dialled
//! it back. Every member has joined in that way, so one sponsor speaks for all.
//!
//! Without a sponsor it may join once no member beats, or through a member whose release has no checks.
//! It may also join a first silo that cannot reach its own address, which is then the one to be evicted.
//! The members are then *unchecked*, and those whom it sponsors inherit them. While one is left, each
//! link is checked before its first use. No grain starts without an answer from every member, so
//! none starts beside a member that uses other databases.

use std::{sync::Arc, time::Duration};

use actors_grains::__private::first_to_succeed;
use tokio::time::timeout;

use super::Node;
use crate::{
    outbound::database_check::{CheckOutcome, DatabaseCheck, PeerError},
    protocol::{JoinApproval, Member, SiloId, View},
    transport::{self, Connection, Hello},
};

/// The most members that are asked in one round.
const MAX_ASKED: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Some networks drop what a machine sends to its own public address, so silence proves nothing.
const SELF_DIAL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct JoinState {
    /// Why the last round found no sponsor.
    pub(super) refusal: Option<PeerError>,
    /// Whether anybody has reached this silo at its advertised address. `None` before the first try.
    pub(super) reached: Option<Result<(), String>>,
    pub(super) unchecked: Vec<SiloId>,
    /// With the members that it has yet to check.
    sponsor: Option<(SiloId, Vec<SiloId>)>,
}

/// Why a member is no sponsor.
enum SponsorError {
    HasNoChecks(SiloId),
    NotReached(String),
    Failed(String),
}

impl Node {
    /// Connects as a client does.
    pub(crate) async fn dial(&self, address: &str, to: SiloId) -> Result<Connection, String> {
        let hello = Hello { from: None, to, epoch: 0 };
        transport::dial(address, &self.security, &self.name, hello).await
    }

    /// A client has no sponsor, and its backend may become a copy while it runs.
    pub(crate) fn must_check_peers(&self) -> bool {
        self.is_client() || !self.join_state.borrow().unchecked.is_empty()
    }

    pub(crate) fn unchecked(&self) -> Vec<SiloId> {
        self.join_state.borrow().unchecked.clone()
    }

    pub(crate) fn note_checked(&self, peer: SiloId) {
        self.join_state.send_modify(|join_state| join_state.unchecked.retain(|id| *id != peer));
    }

    /// Once it has been reached, that stands.
    pub(super) fn note_reached(&self, outcome: Result<(), String>) {
        self.join_state.send_if_modified(|join_state| {
            let is_open = join_state.reached != Some(Ok(()));
            if is_open {
                self.driver().inspect(|driver| driver.set_unreached(outcome.is_err()));
                join_state.reached = Some(outcome);
            }
            is_open
        });
    }

    pub(super) fn note_joined(&self, me: SiloId, view: &View) {
        self.join_state.send_modify(|join_state| {
            let sponsor = join_state.sponsor.take().filter(|(id, _)| view.member(*id).is_some());
            let others = view.members().iter().map(|member| member.id).filter(|id| *id != me);
            join_state.unchecked = sponsor.map_or_else(|| others.collect(), |(_, its)| its);
            join_state.refusal = None;
        });
    }

    pub(super) fn forget_former_members(&self, view: &View) {
        let is_member = |id: &SiloId| view.member(*id).is_some();
        self.join_state.send_modify(|join_state| join_state.unchecked.retain(is_member));
    }

    /// Looks for a sponsor whenever the silo is no member.
    pub(super) async fn seek_sponsor(self: Arc<Self>, address: String) {
        let (mut views, mut pause, mut logged) = (self.views(), FIRST_PAUSE, None);
        let longest_pause = self.timings.heartbeat / 2;
        loop {
            let view = Arc::clone(&views.borrow_and_update());
            let driver = self.driver().filter(|it| self.id().is_none() && !it.may_join());
            let Some(driver) = driver.filter(|_| !view.members().is_empty()) else {
                (pause, logged) = (FIRST_PAUSE, None);
                let _either = timeout(longest_pause, views.changed()).await;
                continue;
            };
            let found = self.find_sponsor(&view, &address).await;
            let approval = match &found {
                Ok((id, _)) => JoinApproval::Sponsored(*id),
                Err(PeerError::OtherDatabase(_)) => JoinApproval::Pending,
                Err(PeerError::Inconclusive(_)) => JoinApproval::Unanswered,
            };
            // A member that has only just joined may refuse a first try.
            let reason = found.as_ref().err().filter(|_| pause >= longest_pause);
            if let Some(reason) = reason.map(PeerError::to_string)
                && logged.replace(reason.clone()).is_none_or(|logged| logged != reason)
            {
                tracing::warn!(target: "actors_cluster", reason, "this silo cannot join yet");
            }
            self.join_state.send_modify(|join_state| {
                join_state.refusal = found.as_ref().err().cloned();
                join_state.sponsor = found.ok().and_then(|(id, its)| Some((id, its?)));
            });
            driver.set_approval(approval);
            drop(driver);
            let _either = timeout(pause, views.changed()).await;
            pause = (pause * 2).min(longest_pause);
        }
    }

    /// Gives the sponsor, with its unchecked members unless its release has no checks.
    async fn find_sponsor(
        &self,
        view: &View,
        address: &str,
    ) -> Result<(SiloId, Option<Vec<SiloId>>), PeerError> {
        let mut members = Vec::from_iter(view.sponsors(self.silo.has_store()));
        fastrand::shuffle(&mut members);
        let attempts = members.iter().take(MAX_ASKED).map(|member| self.ask(member, address));
        let errors = match first_to_succeed(attempts.collect()).await {
            Ok(delivery) => return delivery.map(|(id, unchecked)| (id, Some(unchecked))),
            Err(errors) => errors,
        };
        let (mut causes, mut without_checks) = (Vec::new(), None);
        for error in errors {
            match error {
                // This outranks a member without checks, which has not tried to dial.
                SponsorError::NotReached(cause) => return Err(PeerError::Inconclusive(cause)),
                SponsorError::HasNoChecks(id) => without_checks = Some(id),
                SponsorError::Failed(cause) => causes.push(cause),
            }
        }
        if let Some(id) = without_checks {
            return match self.dial_self(address).await {
                Some(Err(cause)) => Err(PeerError::Inconclusive(unreachable(&cause))),
                Some(Ok(())) | None => Ok((id, None)),
            };
        }
        // Last come those of members that answered, which say the most.
        causes.sort();
        Err(PeerError::Inconclusive(causes.pop().unwrap_or_default()))
    }

    /// `Ok` if no other member need be asked.
    async fn ask(
        &self,
        member: &Member,
        own_address: &str,
    ) -> Result<Result<(SiloId, Vec<SiloId>), PeerError>, SponsorError> {
        let (peer, address) = (member.id, &*member.profile.address);
        if address == own_address {
            return Err(SponsorError::Failed(format!(
                "a member advertises {address} too: another silo, or an earlier run of this one that \
                 has yet to be evicted"
            )));
        }
        let mut connection = self.dial(address, peer).await.map_err(SponsorError::Failed)?;
        let check = DatabaseCheck {
            node: self,
            peer,
            address,
            dial_back: Some((own_address, self.probe_id)),
        };
        match check.run(&mut connection).await {
            Ok(CheckOutcome::Passed { unchecked }) => Ok(Ok((peer, unchecked))),
            Ok(CheckOutcome::NotReached(cause)) => Err(SponsorError::NotReached(cause)),
            Ok(CheckOutcome::Unsupported) => Err(SponsorError::HasNoChecks(peer)),
            Err(PeerError::Inconclusive(cause)) => Err(SponsorError::Failed(cause)),
            Err(other_database) => Ok(Err(other_database)),
        }
    }

    /// `None` if there is no answer.
    async fn dial_self(&self, address: &str) -> Option<Result<(), String>> {
        let dialled = timeout(SELF_DIAL_TIMEOUT, self.dial(address, self.probe_id)).await;
        Some(dialled.ok()?.map(drop))
    }

    /// Stands in for a sponsor's dial back, which a first member has none of. It ends once anybody
    /// has reached this silo.
    pub(super) async fn await_being_reached(self: Arc<Self>, address: String) {
        while self.join_state.borrow().reached != Some(Ok(())) {
            let silence = || Err(format!("there is no answer at {address}"));
            if let Err(cause) = self.dial_self(&address).await.unwrap_or_else(silence) {
                self.note_reached(Err(unreachable(&cause)));
                tokio::time::sleep(self.timings.heartbeat).await;
            }
        }
    }
}

fn unreachable(cause: &str) -> String {
    format!("this silo cannot be reached at its advertised address: {cause}")
}
