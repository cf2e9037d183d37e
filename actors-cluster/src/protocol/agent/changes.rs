//! Which change of the view an agent wants, and when it may ask for it.
//!
//! Evictions come first. Otherwise it joins, quits, or updates its status and complaints and condemns a member.

use std::time::Duration;

use super::{Agent, Goal, InProgress, JoinApproval};
use crate::{
    membership::Change,
    protocol::{Member, SiloId, Status, view_format::MAX_COMPLAINTS},
};

/// Each change fails the heartbeats in flight, so after this many in a row the view must rest: it stays
/// as it is for half a heartbeat.
const MAX_STREAK: u8 = 8;
/// What a backend takes in one change.
const MAX_REMOVED: usize = 32;
const NEVER: Duration = Duration::MAX;

impl Agent {
    /// The change to make now, or else when to ask again.
    pub(super) fn next_change(&mut self, now: Duration) -> Result<Change, Duration> {
        if self.profile.is_none() || (!self.is_member && self.goal != Goal::Serve) {
            return Err(NEVER);
        }
        if now < self.change_at {
            return Err(self.change_at);
        }
        let view = self.view.clone();
        let watched = view.members.iter().filter(|member| member.id != self.id || !self.may_beat());
        let deadlines =
            watched.filter_map(|member| Some((member.id, self.detector.deadline(member)?)));
        let (overdue, waiting): (Vec<_>, Vec<_>) = deadlines.partition(|(_, at)| *at <= now);
        let wake = waiting.iter().map(|(_, at)| *at).min().unwrap_or(NEVER);
        if !overdue.is_empty() {
            // Evictions do not let the view rest: grains wait for them, and they cannot go on for long.
            let evicted: Vec<_> = overdue.iter().map(|(id, _)| *id).take(MAX_REMOVED).collect();
            let members = self.members_without(&evicted);
            return self.propose(now, members, evicted, None);
        }
        let condemned = self.detector.member_to_condemn(&view).filter(|_| self.may_beat());
        let members = self.wanted_members(now, condemned).map_err(|at| at.min(wake))?;
        if view.streak >= MAX_STREAK && now < self.rested_at() {
            return Err(self.rested_at().min(wake));
        }
        self.propose(now, members, Vec::new(), condemned)
    }

    /// Whether this silo may join the current view. The change names that view's tag, so it fails if
    /// the view is another by then.
    pub(crate) fn may_join(&self) -> bool {
        let has_store = self.profile.as_ref().is_some_and(|profile| profile.has_store);
        match self.approval {
            _ if self.view.members.is_empty() => true,
            JoinApproval::Pending => false,
            JoinApproval::Sponsored(by) => {
                self.view.sponsors(has_store).any(|member| member.id == by)
            }
            JoinApproval::Unanswered => {
                let silent = self.silent();
                let gives_way = |id| !self.is_unreached && self.detector.is_unreached(id);
                self.view.member_ids().all(|id| silent.contains(&id) || gives_way(id))
            }
        }
    }

    fn rested_at(&self) -> Duration {
        self.view_since + self.view.slowest_heartbeat() / 2
    }

    fn members_without(&self, ids: &[SiloId]) -> Vec<Member> {
        self.view.members.iter().filter(|member| !ids.contains(&member.id)).cloned().collect()
    }

    /// The members as this silo wants them, or else when to ask again.
    fn wanted_members(
        &self,
        now: Duration,
        condemned: Option<SiloId>,
    ) -> Result<Vec<Member>, Duration> {
        let Some(me) = self.view.member(self.id) else {
            if !self.may_join() {
                return Err(NEVER);
            }
            if now < self.join_at {
                return Err(self.join_at);
            }
            let (id, timings, profile) =
                (self.id, self.timings, self.profile.clone().ok_or(NEVER)?);
            let me =
                Member { id, status: Status::Active, profile, timings, complaints: Vec::new() };
            return Ok(self.view.members.iter().cloned().chain([me]).collect());
        };
        if self.goal == Goal::Quit {
            return Ok(self.members_without(&[self.id]));
        }
        let status = if self.goal == Goal::Leave { Status::Leaving } else { me.status };
        let peers = self.view.members.iter().filter(|member| member.status != Status::Condemned);
        let missed = peers.filter(|peer| peer.id != me.id && self.unreachable.contains(&peer.id));
        let complaints: Vec<_> = missed.map(|peer| peer.id).take(MAX_COMPLAINTS).collect();
        let is_settled = status == me.status && complaints == me.complaints && condemned.is_none();
        if is_settled || me.status == Status::Condemned {
            return Err(NEVER);
        }
        let mut members = self.view.members.clone();
        for member in &mut members {
            if Some(member.id) == condemned {
                member.status = Status::Condemned;
            } else if member.id == me.id {
                (member.status, member.complaints) = (status, complaints.clone());
            }
        }
        Ok(members)
    }

    fn propose(
        &mut self,
        now: Duration,
        members: Vec<Member>,
        evicted: Vec<SiloId>,
        condemned: Option<SiloId>,
    ) -> Result<Change, Duration> {
        let tag = self.random.i64(..);
        let mut view = self.view.successor(members, tag, self.highest_epoch);
        if now >= self.rested_at() {
            view.streak = 0;
        }
        let bytes = view.encode().map_err(|why| {
            self.fail(format!("this silo cannot join the cluster: {why}"));
            self.change_at = now + self.timings.heartbeat;
            self.change_at
        })?;
        let gone = self.view.member_ids().filter(|id| !view.contains(*id));
        let removed = gone.map(|id| (id, self.detector.beat(id).flatten())).collect();
        (self.call, self.has_just_beaten) =
            (InProgress::Change { view, evicted, condemned }, false);
        Ok(Change::new(self.view.tag, tag, bytes, removed))
    }
}
