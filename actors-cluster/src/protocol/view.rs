//! The record on which a cluster agrees: who its members are, and who owns each partition.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use actors_grains::store::PARTITIONS;

use super::Timings;

/// How many of its predecessors a view names.
pub(super) const HISTORY: usize = 16;

/// Random, and never reused.
pub(crate) type SiloId = u64;

/// What a silo tells the others about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Profile {
    pub(crate) address: String,
    pub(crate) grain_types: Vec<String>,
    pub(crate) has_store: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Status {
    Active,
    Leaving,
    /// Peers cannot reach it, so it may not renew its permit.
    Condemned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) id: SiloId,
    pub(crate) status: Status,
    pub(crate) profile: Profile,
    pub(super) timings: Timings,
    /// The members that this one cannot reach.
    pub(crate) complaints: Vec<SiloId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct View {
    /// The random number under which the backend holds it. `None` stands for a cluster that has no view.
    pub(super) tag: Option<i64>,
    /// A random number from the first view. Another one means that the backend was wiped.
    pub(super) lineage: u64,
    /// It rises with each change.
    pub(crate) epoch: u64,
    /// The epochs and tags of the latest predecessors, oldest first.
    pub(super) history: Vec<(u64, i64)>,
    /// How many changes have followed each other with no rest between them.
    pub(super) streak: u8,
    /// Oldest first.
    pub(crate) members: Vec<Member>,
    /// Each partition's owner, and its term: the epoch at which it became the owner. Empty while nobody can own any.
    pub(super) partitions: Vec<(SiloId, u64)>,
}

impl View {
    pub(crate) fn member_ids(&self) -> impl Iterator<Item = SiloId> {
        self.members.iter().map(|member| member.id)
    }

    pub(crate) fn contains(&self, id: SiloId) -> bool {
        self.member(id).is_some()
    }

    pub(crate) fn member(&self, id: SiloId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    /// The members that can vouch for a newcomer. A newcomer with a store needs a member with one.
    pub(crate) fn sponsors(&self, has_store: bool) -> impl Iterator<Item = &Member> {
        let needs_store = has_store && self.members.iter().any(|member| member.profile.has_store);
        self.members.iter().filter(move |member| member.profile.has_store || !needs_store)
    }

    /// Whether more than half of the others say that they cannot reach this member.
    pub(crate) fn is_cut_off(&self, id: SiloId) -> bool {
        let complaints = self.members.iter().filter(|member| member.complaints.contains(&id));
        complaints.count() * 2 > self.members.len().saturating_sub(1)
    }

    /// Whether this member cannot reach most of the others, although they are not `silent`. One peer
    /// is too few to tell, since the problem may as well be that peer's.
    pub(crate) fn cannot_dial_out(&self, id: SiloId, silent: &[SiloId]) -> bool {
        let complaints = self.member(id).map_or(&[][..], |member| &member.complaints);
        let unreachable = complaints.iter().filter(|peer| !silent.contains(peer)).count();
        unreachable > 1 && unreachable * 2 > self.members.len() - 1
    }

    pub(crate) fn slowest_heartbeat(&self) -> Duration {
        self.members.iter().map(|member| member.timings.heartbeat).max().unwrap_or_default()
    }

    /// Whether a silo that was a member at `epoch` is none now. An older view cannot tell.
    pub(crate) fn has_removed(&self, silo: Option<SiloId>, epoch: u64) -> bool {
        self.epoch >= epoch && silo.is_some_and(|id| !self.contains(id))
    }

    pub(crate) fn owner(&self, partition: u16) -> Option<SiloId> {
        self.ownership(partition).map(|(owner, _)| owner)
    }

    /// A partition's owner, and the epoch at which it became that.
    pub(super) fn ownership(&self, partition: u16) -> Option<(SiloId, u64)> {
        self.partitions.get(usize::from(partition)).copied()
    }

    /// False if the backend was wiped or rolled back since it held `earlier`, a different view.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        let Some(tag) = earlier.tag else { return true };
        let beyond_memory = self.history.len() == HISTORY && self.history[0].0 > earlier.epoch;
        self.lineage == earlier.lineage
            && (beyond_memory || self.history.contains(&(earlier.epoch, tag)))
    }

    /// The next view, with these members and an epoch above `floor`.
    pub(super) fn successor(&self, mut members: Vec<Member>, tag: i64, floor: u64) -> Self {
        let epoch = self.epoch.max(floor) + 1;
        let with_status = |status| {
            let matching = members.iter().filter(|member| member.status == status);
            Vec::from_iter(matching.map(|member| member.id))
        };
        let (active, leaving) = (with_status(Status::Active), with_status(Status::Leaving));
        for member in &mut members {
            let may_complain = member.status != Status::Condemned;
            let is_accusable = |id: &SiloId| active.contains(id) || leaving.contains(id);
            member.complaints.retain(|id| may_complain && is_accusable(id));
        }
        let mut history = self.history.clone();
        history.extend(self.tag.map(|tag| (self.epoch, tag)));
        history.drain(..history.len().saturating_sub(HISTORY));
        Self {
            tag: Some(tag),
            lineage: if self.tag.is_some() { self.lineage } else { tag.cast_unsigned() },
            epoch,
            history,
            streak: self.streak.saturating_add(1),
            members,
            partitions: self.spread(if active.is_empty() { &leaving } else { &active }, epoch),
        }
    }

    /// Shares the partitions evenly among `owners`, and moves as few as that allows.
    fn spread(&self, owners: &[SiloId], epoch: u64) -> Vec<(SiloId, u64)> {
        if owners.is_empty() {
            return Vec::new();
        }
        let mut room: BTreeMap<_, usize> = owners.iter().map(|id| (*id, 0)).collect();
        for (owner, _) in &self.partitions {
            room.entry(*owner).and_modify(|held| *held += 1);
        }
        // The remainder stays with those who hold the most.
        let mut ranked = owners.to_vec();
        ranked.sort_by_key(|id| Reverse(room[id]));
        let total = usize::from(PARTITIONS);
        for (rank, id) in ranked.into_iter().enumerate() {
            room.insert(id, total / owners.len() + usize::from(rank < total % owners.len()));
        }
        let keep = |partition| {
            let ownership = self.ownership(partition)?;
            let left = room.get_mut(&ownership.0)?;
            *left = left.checked_sub(1)?;
            Some(ownership)
        };
        let kept: Vec<_> = (0..PARTITIONS).map(keep).collect();
        let mut takers = room.into_iter().flat_map(|(id, left)| std::iter::repeat_n(id, left));
        kept.into_iter().filter_map(|kept| kept.or_else(|| Some((takers.next()?, epoch)))).collect()
    }
}
