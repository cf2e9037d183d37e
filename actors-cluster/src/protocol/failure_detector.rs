//! The failure detector: which members have stopped their heartbeats, and which cannot reach each other.
//!
//! A member whose heartbeat stays the same for `eviction` may be evicted. A member that cannot reach another
//! lists it in the view, as a *complaint*. If a complaint lasts for half a permit while both sides write
//! heartbeats, the network between them is broken, and one of the two is condemned.

use std::{collections::BTreeMap, time::Duration};

use super::view::{Member, SiloId, View};

#[derive(Default)]
pub(super) struct FailureDetector {
    /// Each member's heartbeat, and when this silo first saw that value.
    beats: BTreeMap<SiloId, (Option<i64>, Duration)>,
    /// Since when each complaint has lasted with both of its sides beating.
    complaints: BTreeMap<(SiloId, SiloId), Duration>,
}

impl FailureDetector {
    /// `now` is when the read ended, which is after any heartbeat in it was sent.
    pub(super) fn observe(&mut self, now: Duration, view: &View, beats: &BTreeMap<SiloId, i64>) {
        let observation = |member: &Member| {
            let beat = beats.get(&member.id).copied();
            let earlier = self.beats.get(&member.id).filter(|(seen, _)| *seen == beat);
            (member.id, earlier.copied().unwrap_or((beat, now)))
        };
        self.beats = view.members.iter().map(observation).collect();

        // A silent member is left to eviction: its accuser must not be condemned in its place.
        let is_beating = |id| view.member(id).is_some_and(|member| !self.is_silent(member, now));
        let pairs = view.members.iter().flat_map(|by| by.complaints.iter().map(|of| (by.id, *of)));
        self.complaints = pairs
            .filter(|(by, of)| is_beating(*by) && is_beating(*of))
            .map(|pair| (pair, self.complaints.get(&pair).copied().unwrap_or(now)))
            .collect();
    }

    /// The heartbeat last seen of a member, if it was in the view at the last read.
    pub(super) fn beat(&self, id: SiloId) -> Option<Option<i64>> {
        self.beats.get(&id).map(|(beat, _)| *beat)
    }

    /// Whether a member had missed a heartbeat at the last read, which was at `read_at`.
    pub(super) fn is_silent(&self, member: &Member, read_at: Duration) -> bool {
        let since = self.beats.get(&member.id).map(|(_, since)| *since);
        since.is_some_and(|since| read_at > since + 2 * member.timings.heartbeat)
    }

    /// Whether a member says, by a negative heartbeat, that nobody has reached it.
    pub(super) fn is_unreached(&self, id: SiloId) -> bool {
        self.beat(id).flatten().is_some_and(i64::is_negative)
    }

    /// When a member may be evicted, if its heartbeat stays as it is.
    pub(super) fn deadline(&self, member: &Member) -> Option<Duration> {
        self.beats.get(&member.id).map(|(_, since)| *since + member.timings.eviction)
    }

    /// Chooses among the members on either side of an overdue complaint. One that nobody has ever
    /// reached goes first, then the one in the most complaints, and then the newest.
    pub(super) fn member_to_condemn(&self, view: &View) -> Option<SiloId> {
        let mut tally = BTreeMap::<SiloId, (bool, usize)>::new();
        for (&(by, of), &since) in &self.complaints {
            let (Some(accuser), Some(accused)) = (view.member(by), view.member(of)) else {
                continue;
            };
            if !accuser.complaints.contains(&of) {
                continue;
            }
            let grace = accuser.timings.permit.max(accused.timings.permit) / 2;
            let is_overdue = [by, of].iter().all(|id| self.beats[id].1 >= since + grace);
            for id in [by, of] {
                let (is_due, count) = tally.entry(id).or_default();
                *is_due |= is_overdue;
                *count += 1;
            }
        }
        let sides = view.member_ids().filter_map(|id| Some((id, *tally.get(&id)?)));
        let due = sides.filter(|(_, (is_due, _))| *is_due);
        due.max_by_key(|(id, (_, count))| (self.is_unreached(*id), *count)).map(|(id, _)| id)
    }
}
