//! The directory protocol: which silo has each grain. This file is a host's side of it.
//!
//! Grains are hashed into partitions, and the view gives each partition an *owner*. The owner keeps an
//! entry in memory for each active grain: that side is in `partitions.rs`. A host asks the owner before it
//! activates a grain. `message.rs` has the messages, and `inbound/session.rs` does the I/O.
//!
//! # States of a grain on a host
//!
//! | State | The host sends | Next |
//! |---|---|---|
//! | registering | `Register` | granted on `Grant`, or none on `Refuse`, which names the grain's host |
//! | granted | the grain in `Holdings`, when a new owner asks | releasing, when the activation ends |
//! | releasing | `Release` | none, on `Released` or when the partition changes owner |
//!
//! Any message may be lost, duplicated or overtaken, so a request is resent until it has a reply. Each
//! attempt to activate has a higher serial, so an old `Release` cannot remove a newer entry.
//!
//! # Why a grain is granted to one silo at a time
//!
//! - An owner grants a grain only if it has no entry for it from another host.
//! - Entries are never handed over. A new owner rebuilds them: it sends `Survey` to every member, and grants
//!   nothing until each has replied with its `Holdings` or has left the view.
//! - A message from a later view waits until the receiver has that view. So a host that replies to a survey
//!   knows the new owner, and from then on ignores grants from earlier ones. A rebuild misses nothing.
//! - The entries of a host that has left the view are dropped. It has stopped serving: `agent.rs` says why.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::Arc,
};

use actors_grains::store::{GrainId, PARTITIONS};

use super::{
    MAX_BYTES, SiloId, View,
    message::{Body, Claim, Message},
    partitions::{Action, Partitions, Unsent},
};

/// The weight, roughly in bytes, of the claims in one reply to a survey.
const PAGE_WEIGHT: usize = MAX_BYTES / 4;
/// The weight of the messages that wait for a view. The rest are dropped, and come again.
const MAX_EARLY_WEIGHT: usize = 8 * MAX_BYTES;
/// For how many ticks they wait.
const EARLY_TICKS: u64 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    /// Never to this silo.
    Send {
        to: SiloId,
        message: Message,
    },
    /// It supersedes any earlier grant of that grain to this silo.
    Granted {
        grain: GrainId,
        serial: u64,
    },
    Refused {
        grain: GrainId,
        winner: SiloId,
    },
    /// A peer has a later view.
    NeedView,
}

/// One for each id that a silo has had.
#[derive(Default)]
pub(crate) struct Directory {
    me: SiloId,
    view: Arc<View>,
    partitions: Partitions,
    last_serial: u64,
    /// The serials of this silo's activations, by partition.
    granted: BTreeMap<u16, BTreeMap<GrainId, u64>>,
    /// Requests without a reply, each with whether it has seen a tick and so is resent at the next.
    registering: BTreeMap<GrainId, (u64, bool)>,
    releasing: BTreeMap<Claim, bool>,
    /// Messages from later epochs, each with its sender and the tick at which it came.
    early: VecDeque<(SiloId, Message, u64)>,
    early_weight: usize,
    ticks: u64,
    /// What this step has yet to send, perhaps to this silo itself.
    unsent: Unsent,
}

impl Directory {
    pub(crate) fn new(me: SiloId, view: Arc<View>, out: &mut Vec<Output>) -> Self {
        let mut directory = Self { me, ..Self::default() };
        directory.on_view(view, out);
        directory
    }

    /// Ignores a view that is not later than the one it has.
    pub(crate) fn on_view(&mut self, view: Arc<View>, out: &mut Vec<Output>) {
        if view.epoch <= self.view.epoch {
            return;
        }
        let earlier = std::mem::replace(&mut self.view, view);
        self.partitions.on_view(self.me, &earlier, &self.view, &mut self.unsent);
        let has_moved = |grain: &GrainId| {
            let partition = grain.partition();
            earlier.ownership(partition) != self.view.ownership(partition)
        };
        // The new owner will never hear of these.
        self.releasing.retain(|claim, _| !has_moved(&claim.grain));
        for (grain, (serial, is_overdue)) in &mut self.registering {
            if has_moved(grain) {
                *is_overdue = false;
                let claim = Claim { grain: grain.clone(), serial: *serial };
                self.unsent.extend(request(&self.view, Action::Register, claim));
            }
        }
        self.early_weight = 0;
        for (from, message, tick) in std::mem::take(&mut self.early) {
            self.receive(from, message, tick, out);
        }
        if !self.early.is_empty() {
            out.push(Output::NeedView);
        }
        self.flush(out);
    }

    pub(crate) fn on_message(&mut self, from: SiloId, message: Message, out: &mut Vec<Output>) {
        if message.to == self.me {
            if message.epoch > self.view.epoch {
                out.push(Output::NeedView);
            }
            self.receive(from, message, self.ticks, out);
            self.flush(out);
        }
    }

    /// Resends what has lacked a reply since before the last tick.
    pub(crate) fn tick(&mut self, out: &mut Vec<Output>) {
        self.ticks += 1;
        while let Some((_, message, tick)) = self.early.front()
            && tick + EARLY_TICKS < self.ticks
        {
            self.early_weight -= message.weight();
            self.early.pop_front();
        }
        if !self.early.is_empty() {
            out.push(Output::NeedView);
        }
        for (grain, (serial, is_overdue)) in &mut self.registering {
            if std::mem::replace(is_overdue, true) {
                let claim = Claim { grain: grain.clone(), serial: *serial };
                self.unsent.extend(request(&self.view, Action::Register, claim));
            }
        }
        for (claim, is_overdue) in &mut self.releasing {
            if std::mem::replace(is_overdue, true) {
                self.unsent.extend(request(&self.view, Action::Release, claim.clone()));
            }
        }
        self.partitions.tick(&mut self.unsent);
        self.flush(out);
    }

    /// Ends in one `Granted` or `Refused`. It does nothing while that grain has a request pending.
    pub(crate) fn register(&mut self, grain: GrainId, out: &mut Vec<Output>) {
        if !self.registering.contains_key(&grain) {
            self.last_serial += 1;
            self.registering.insert(grain.clone(), (self.last_serial, false));
            let claim = Claim { grain, serial: self.last_serial };
            self.unsent.extend(request(&self.view, Action::Register, claim));
            self.flush(out);
        }
    }

    /// Does nothing if a later grant has superseded that one.
    pub(crate) fn unregister(&mut self, grain: &GrainId, serial: u64, out: &mut Vec<Output>) {
        let held = self.granted.entry(grain.partition()).or_default();
        if held.get(grain) == Some(&serial) {
            held.remove(grain);
            self.release(Claim { grain: grain.clone(), serial });
            self.flush(out);
        }
    }

    fn release(&mut self, claim: Claim) {
        self.releasing.insert(claim.clone(), false);
        self.unsent.extend(request(&self.view, Action::Release, claim));
    }

    fn receive(&mut self, from: SiloId, message: Message, tick: u64, out: &mut Vec<Output>) {
        if message.epoch > self.view.epoch {
            if self.early_weight + message.weight() <= MAX_EARLY_WEIGHT {
                self.early_weight += message.weight();
                self.early.push_back((from, message, tick));
            }
        } else if self.view.contains(from) {
            self.handle(from, message.body, out);
        }
    }

    fn flush(&mut self, out: &mut Vec<Output>) {
        while let Some((to, body)) = self.unsent.pop_front() {
            if to == self.me {
                self.handle(to, body, out);
            } else {
                let message = Message { epoch: self.view.epoch, to, body };
                out.push(Output::Send { to, message });
            }
        }
    }

    fn handle(&mut self, from: SiloId, body: Body, out: &mut Vec<Output>) {
        match body {
            Body::Register { claim, term } => {
                self.partitions.on_request(from, Action::Register, claim, term, &mut self.unsent);
            }
            Body::Release { claim, term } => {
                self.partitions.on_request(from, Action::Release, claim, term, &mut self.unsent);
            }
            Body::Holdings { round, page, claims, is_last } => {
                self.partitions.on_holdings(from, (round, page), claims, is_last, &mut self.unsent);
            }
            Body::Grant { claim, term } | Body::Refuse { claim, term, .. }
                if self.view.ownership(claim.grain.partition()) != Some((from, term)) => {}
            Body::Grant { claim, .. } => self.on_grant(claim, out),
            Body::Refuse { claim, .. } if !self.is_registering(&claim) => {}
            Body::Refuse { claim: Claim { grain, .. }, winner, .. }
                if self.view.contains(winner) =>
            {
                self.registering.remove(&grain);
                out.push(Output::Refused { grain, winner });
            }
            // The winner is no longer a member. The owner learns so from this view's epoch, and grants a resend.
            Body::Refuse { .. } => self.unsent.push_back((from, Body::Outdated)),
            Body::Released { claim } => {
                if self.view.owner(claim.grain.partition()) == Some(from) {
                    self.releasing.remove(&claim);
                }
            }
            Body::Survey { round, page, partitions, after } => {
                let (claims, is_last) = self.holdings(partitions, after.map(|claim| claim.grain));
                self.unsent.push_back((from, Body::Holdings { round, page, claims, is_last }));
            }
            Body::Outdated => {}
        }
    }

    fn is_registering(&self, claim: &Claim) -> bool {
        self.registering.get(&claim.grain).is_some_and(|(serial, _)| *serial == claim.serial)
    }

    fn on_grant(&mut self, claim: Claim, out: &mut Vec<Output>) {
        let is_wanted = self.is_registering(&claim);
        let held = self.granted.entry(claim.grain.partition()).or_default();
        if is_wanted {
            let Claim { grain, serial } = claim;
            self.registering.remove(&grain);
            held.insert(grain.clone(), serial);
            out.push(Output::Granted { grain, serial });
        } else if !held.contains_key(&claim.grain) {
            // A late duplicate of a request made an entry that no activation stands behind.
            self.release(claim);
        }
    }

    /// One page of this silo's activations, and whether it is the last.
    fn holdings(&self, mut partitions: Vec<u16>, after: Option<GrainId>) -> (Vec<Claim>, bool) {
        let first = after.as_ref().map_or(0, GrainId::partition);
        partitions.retain(|number| (first..PARTITIONS).contains(number));
        partitions.sort_unstable();
        partitions.dedup();
        let (mut claims, mut weight) = (Vec::new(), 0);
        for number in partitions {
            let Some(held) = self.granted.get(&number) else { continue };
            let start = after.as_ref().filter(|_| number == first);
            let start = start.map_or(Bound::Unbounded, Bound::Excluded);
            for (grain, serial) in held.range::<GrainId, _>((start, Bound::Unbounded)) {
                if weight >= PAGE_WEIGHT {
                    return (claims, false);
                }
                let claim = Claim { grain: grain.clone(), serial: *serial };
                weight += claim.weight();
                claims.push(claim);
            }
        }
        (claims, true)
    }
}

/// Addresses a request to its partition's owner, if there is one.
fn request(view: &View, action: Action, claim: Claim) -> Option<(SiloId, Body)> {
    let (owner, term) = view.ownership(claim.grain.partition())?;
    match action {
        Action::Register => Some((owner, Body::Register { claim, term })),
        Action::Release => Some((owner, Body::Release { claim, term })),
    }
}
