//! Joining: what a silo checks first, so that one which is set up wrongly disturbs nobody.
//!
//! A silo stays out of the view until it has a *sponsor*: a member that has passed the database check in
//! `outbound/database_check.rs`, and has dialled the silo back at its advertised address. Every member
//! joined in that way, so one sponsor speaks for all.
//!
//! [`Node::seek_sponsor`] asks the members, and gives the membership agent a [`JoinApproval`]. Only the
//! agent, in `protocol/agent/changes.rs`, writes the silo into the view.
//!
//! | What the members say | Approval | The silo joins |
//! |---|---|---|
//! | There are none. | | at once |
//! | One passes the check. | `Sponsored` | while that member is in the view |
//! | One is of a release that has no checks. | `Sponsored` | likewise, unless dialling its own address fails |
//! | One uses another database. | `Pending` | not at all, and `start` fails |
//! | None can be checked. | `Unanswered` | once each has stopped its heartbeats, or has never been reached |
//!
//! A member that has never been reached is a first silo with a wrong address. It is then evicted.
//!
//! If a silo joins without a passed check, the members are *unchecked*, and silos that it sponsors inherit
//! that list. While the list has anyone on it, each connection is checked before its first use. The directory
//! grants nothing until every member has replied to it, so no grain starts beside a member that uses
//! other databases.

use std::{sync::Arc, time::Duration};

use actors_grains::__private::first_to_succeed;

use super::Node;
use crate::{
    outbound::{CheckOutcome, CheckResult, DatabaseCheck, PeerError},
    protocol::{Agent, JoinApproval, Member, SiloId, View},
    sys::{clock, random},
};

/// The most members that are asked in one round.
const MAX_ASKED: usize = 8;
/// Between rounds. It doubles, up to half a heartbeat.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Some networks drop what a machine sends to its own public address, so silence proves nothing.
/// After this long the dial is tried again.
const SELF_DIAL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct JoinState {
    /// Why the last round found no sponsor.
    pub(super) refusal: Option<PeerError>,
    /// Whether anybody has reached this silo at its advertised address. `None` before the first try.
    pub(super) reached: Option<Result<(), String>>,
    sponsor: Option<Sponsor>,
}

struct Sponsor {
    id: SiloId,
    /// Its own unchecked members. `None` if its release has no checks.
    unchecked: Option<Vec<SiloId>>,
}

impl Node {
    /// Records whether the silo was reached at its address. A success is final.
    pub(super) fn note_reached(&self, outcome: Result<(), String>) {
        self.join_state.modify_if(|join_state| {
            let is_open = join_state.reached != Some(Ok(()));
            if is_open {
                self.state.update_agent(|agent| agent.is_unreached = outcome.is_err());
                join_state.reached = Some(outcome);
            }
            is_open
        });
    }

    /// Takes over the sponsor's unchecked members. Without a sponsor, every member is unchecked.
    pub(super) fn note_joined(&self, me: SiloId, view: &View) {
        self.join_state.modify(|join_state| {
            let sponsor = join_state.sponsor.take().filter(|sponsor| view.contains(sponsor.id));
            let inherited = sponsor.and_then(|sponsor| sponsor.unchecked);
            let others = view.member_ids().filter(|id| *id != me);
            *self.state.unchecked.lock() = inherited.unwrap_or_else(|| others.collect());
            join_state.refusal = None;
        });
    }

    /// Searches for a sponsor whenever the silo is no member, and tells the agent what it finds.
    pub(super) async fn seek_sponsor(self: Arc<Self>, address: String) {
        let (mut pause, mut logged) = (FIRST_PAUSE, None);
        let longest_pause = self.state.timings.heartbeat / 2;
        loop {
            let (view_changed, view) = (self.state.view.changed(), self.state.view());
            let is_outside = self.inbound.id().is_none() && !view.members.is_empty();
            let driver = self.state.driver().filter(|_| is_outside);
            let Some(driver) = driver.filter(|driver| !driver.read(Agent::may_join)) else {
                (pause, logged) = (FIRST_PAUSE, None);
                let _either = clock::timeout(longest_pause, view_changed).await;
                continue;
            };
            let found = self.find_sponsor(&view, &address).await;
            let approval = match &found {
                Ok(sponsor) => JoinApproval::Sponsored(sponsor.id),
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
            self.join_state.modify(|join_state| {
                join_state.refusal = found.as_ref().err().cloned();
                join_state.sponsor = found.ok();
            });
            driver.update(|agent| agent.approval = approval);
            drop(driver);
            let _either = clock::timeout(pause, view_changed).await;
            pause = (pause * 2).min(longest_pause);
        }
    }

    /// Asks members until one passes the database check, or one is shown to use another database.
    async fn find_sponsor(&self, view: &View, address: &str) -> Result<Sponsor, PeerError> {
        let mut members = Vec::from_iter(view.sponsors(self.state.silo.has_store()));
        random::shuffle(&mut members);
        let attempts = members.into_iter().take(MAX_ASKED).map(|member| async move {
            match (member.id, self.check_member(member, address).await) {
                (id, Ok(CheckOutcome::Passed(ids))) => Ok(Ok(Sponsor { id, unchecked: Some(ids) })),
                (_, Err(error @ PeerError::OtherDatabase(_))) => Ok(Err(error)),
                undecided => Err(undecided),
            }
        });
        let undecided = match first_to_succeed(attempts.collect()).await {
            Ok(decision) => return decision,
            Err(undecided) => undecided,
        };
        let (mut causes, mut without_checks) = (Vec::new(), None);
        for (id, outcome) in undecided {
            match outcome {
                // This outranks a member without checks, which has not tried to dial.
                Ok(CheckOutcome::NotReached(cause)) => return Err(PeerError::Inconclusive(cause)),
                Ok(_unsupported) => without_checks = Some(id),
                Err(error) => causes.push(error.to_string()),
            }
        }
        if let Some(id) = without_checks {
            return match self.dial_self(address).await {
                Some(Err(cause)) => Err(PeerError::Inconclusive(unreachable(&cause))),
                Some(Ok(())) | None => Ok(Sponsor { id, unchecked: None }),
            };
        }
        // Last come those of members that replied, which say the most.
        causes.sort();
        Err(PeerError::Inconclusive(causes.pop().unwrap_or_default()))
    }

    /// Runs the database check with one member, and has it dial this silo back.
    async fn check_member(&self, member: &Member, own_address: &str) -> CheckResult {
        let (node, peer, address) = (&*self.state, member.id, &*member.profile.address);
        if address == own_address {
            return Err(PeerError::Inconclusive(format!(
                "a member advertises {address} too: another silo, or an earlier run of this one that \
                 has yet to be evicted"
            )));
        }
        let mut connection = node.dial(address, peer).await.map_err(PeerError::Inconclusive)?;
        let dial_back = Some((own_address, self.probe_id));
        DatabaseCheck { node, peer, address, dial_back }.run(&mut connection).await
    }

    /// `None` if there is no reply.
    async fn dial_self(&self, address: &str) -> Option<Result<(), String>> {
        let dialled =
            clock::timeout(SELF_DIAL_TIMEOUT, self.state.dial(address, self.probe_id)).await;
        Some(dialled.ok()?.map(drop))
    }

    /// Dials this silo's own address until anybody has reached it. A first member needs this, since it
    /// has no sponsor to dial it back.
    pub(super) async fn await_being_reached(self: Arc<Self>, address: String) {
        while self.join_state.borrow().reached != Some(Ok(())) {
            let silence = || Err(format!("there is no answer at {address}"));
            if let Err(cause) = self.dial_self(&address).await.unwrap_or_else(silence) {
                self.note_reached(Err(unreachable(&cause)));
                clock::sleep(self.state.timings.heartbeat).await;
            }
        }
    }
}

fn unreachable(cause: &str) -> String {
    format!("this silo cannot be reached at its advertised address: {cause}")
}
