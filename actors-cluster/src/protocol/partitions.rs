//! The owner's side of the directory: the entries of its partitions, and how it rebuilds them.
//!
//! A partition is *rebuilding* from the view that gives it to this silo until every member has reported
//! its grains. Requests wait meanwhile. Then it is *open*, until a view gives it to another silo.
//! `directory.rs` has the protocol.

use std::collections::{BTreeMap, BTreeSet, hash_map::Entry};

use actors_grains::store::{GrainId, PARTITIONS};

use super::{
    SiloId, View,
    message::{Body, Claim},
};
use crate::sys::HashMap;

/// How many requests wait for one partition's rebuild. The rest are dropped, and come again.
const MAX_QUEUED: usize = 256;

/// Messages to send, each with its receiver.
pub(super) type Unsent = std::collections::VecDeque<(SiloId, Body)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Register,
    Release,
}

#[derive(Default)]
struct Partition {
    term: u64,
    /// The rebuild that it waits for.
    round: Option<u64>,
    /// Each grain's host and serial.
    entries: HashMap<GrainId, (SiloId, u64)>,
    queued: BTreeSet<(Claim, SiloId, Action)>,
}

/// The partitions gained with one view, and the members that have yet to report on them.
struct Rebuild {
    partitions: Vec<u16>,
    awaited: BTreeMap<SiloId, Cursor>,
}

/// How far one member's report has come.
#[derive(Default)]
struct Cursor {
    page: u32,
    after: Option<Claim>,
    is_overdue: bool,
}

#[derive(Default)]
pub(super) struct Partitions {
    owned: BTreeMap<u16, Partition>,
    /// By round, which is the epoch at which each began.
    rebuilds: BTreeMap<u64, Rebuild>,
}

impl Cursor {
    fn survey(&self, round: u64, partitions: &[u16]) -> Body {
        let (partitions, after) = (partitions.to_vec(), self.after.clone());
        Body::Survey { round, page: self.page, partitions, after }
    }
}

impl Partitions {
    pub(super) fn on_view(&mut self, me: SiloId, earlier: &View, view: &View, out: &mut Unsent) {
        self.owned
            .retain(|number, partition| view.ownership(*number) == Some((me, partition.term)));
        let members: BTreeSet<_> = view.member_ids().collect();
        if earlier.member_ids().any(|id| !members.contains(&id)) {
            for partition in self.owned.values_mut() {
                partition.entries.retain(|_, (host, _)| members.contains(host));
                partition.queued.retain(|(_, host, _)| members.contains(host));
            }
        }
        self.rebuilds.retain(|_, rebuild| {
            rebuild.partitions.retain(|number| self.owned.contains_key(number));
            rebuild.awaited.retain(|host, _| members.contains(host));
            !rebuild.partitions.is_empty()
        });

        let (round, mut partitions) = (view.epoch, Vec::new());
        for (number, &(owner, term)) in (0..PARTITIONS).zip(&view.partitions) {
            if owner == me && !self.owned.contains_key(&number) {
                self.owned.insert(number, Partition { term, round: Some(round), ..<_>::default() });
                partitions.push(number);
            }
        }
        if !partitions.is_empty() {
            let survey = Cursor::default().survey(round, &partitions);
            out.extend(members.iter().map(|id| (*id, survey.clone())));
            let awaited = members.iter().map(|id| (*id, Cursor::default())).collect();
            self.rebuilds.insert(round, Rebuild { partitions, awaited });
        }
        self.open_rebuilt(out);
    }

    pub(super) fn on_request(
        &mut self,
        host: SiloId,
        action: Action,
        claim: Claim,
        term: u64,
        out: &mut Unsent,
    ) {
        match self.owned.get_mut(&claim.grain.partition()).filter(|owned| owned.term == term) {
            None => out.push_back((host, Body::Outdated)),
            Some(partition) if partition.round.is_none() => {
                partition.reply(host, action, claim, out)
            }
            // A release waits too, or a report that it overtook would bring its entry back.
            Some(partition) if partition.queued.len() < MAX_QUEUED => {
                partition.queued.insert((claim, host, action));
            }
            Some(_) => {}
        }
    }

    pub(super) fn on_holdings(
        &mut self,
        host: SiloId,
        (round, page): (u64, u32),
        claims: Vec<Claim>,
        is_last: bool,
        out: &mut Unsent,
    ) {
        let Some(rebuild) = self.rebuilds.get_mut(&round) else { return };
        let Some(cursor) = rebuild.awaited.get_mut(&host).filter(|cursor| cursor.page == page)
        else {
            return;
        };
        *cursor =
            Cursor { page: page.wrapping_add(1), after: claims.last().cloned(), is_overdue: false };
        for Claim { grain, serial } in claims {
            let partition = self.owned.get_mut(&grain.partition());
            if let Some(partition) = partition.filter(|owned| owned.round == Some(round)) {
                partition.entries.insert(grain, (host, serial));
            }
        }
        if is_last {
            rebuild.awaited.remove(&host);
            self.open_rebuilt(out);
        } else {
            out.push_back((host, cursor.survey(round, &rebuild.partitions)));
        }
    }

    pub(super) fn tick(&mut self, out: &mut Unsent) {
        for (round, rebuild) in &mut self.rebuilds {
            for (host, cursor) in &mut rebuild.awaited {
                if std::mem::replace(&mut cursor.is_overdue, true) {
                    out.push_back((*host, cursor.survey(*round, &rebuild.partitions)));
                }
            }
        }
    }

    fn open_rebuilt(&mut self, out: &mut Unsent) {
        self.rebuilds.retain(|_, rebuild| {
            for number in rebuild.partitions.iter().filter(|_| rebuild.awaited.is_empty()) {
                let Some(partition) = self.owned.get_mut(number) else { continue };
                partition.round = None;
                for (claim, host, action) in std::mem::take(&mut partition.queued) {
                    partition.reply(host, action, claim, out);
                }
            }
            !rebuild.awaited.is_empty()
        });
    }
}

impl Partition {
    fn reply(&mut self, host: SiloId, action: Action, claim: Claim, out: &mut Unsent) {
        let term = self.term;
        let reply = match (action, self.entries.entry(claim.grain.clone())) {
            (Action::Register, entry) => {
                let (winner, serial) = entry.or_insert((host, claim.serial));
                if *winner == host {
                    // A late duplicate of an old request must not let an old release remove the entry.
                    *serial = claim.serial.max(*serial);
                    Body::Grant { claim, term }
                } else {
                    Body::Refuse { claim, term, winner: *winner }
                }
            }
            (Action::Release, Entry::Occupied(entry)) if *entry.get() == (host, claim.serial) => {
                entry.remove();
                Body::Released { claim }
            }
            (Action::Release, _) => Body::Released { claim },
        };
        out.push_back((host, reply));
    }
}
