//! The due reminders that the scheduler has found, and whose tick starts next.
//!
//! Grains are served in rotation, and the one with the fewest ticks under way goes first. A grain runs
//! its ticks one by one, so a few at a time keep it busy, and more would only take the slots of other
//! grains.

use std::collections::{BTreeMap, VecDeque};

use super::ReminderId;
use crate::{
    store::{GrainId, PARTITIONS, ReminderRecord},
    sys::HashMap,
};

/// The most ticks under way at once, which is what paces catching up.
const SLOTS: usize = 1024;
/// A grain's second and later ticks start only while fewer than this many are under way.
const SHARED_SLOTS: usize = SLOTS / 2;
const SLOTS_PER_GRAIN: usize = 16;
/// A grain with this many ticks waiting makes its partition *backlogged*.
const BACKLOG: usize = 64;

/// A grain's ticks under way, and when it became ready.
type Priority = (usize, u64);

pub(super) struct TickQueue {
    grains: HashMap<GrainId, GrainTicks>,
    /// The grains that have a tick waiting.
    ready: BTreeMap<Priority, GrainId>,
    sequence: u64,
    running: usize,
    /// The grains that have yet to start a tick.
    unserved: usize,
    /// For each partition, the grains that make it backlogged.
    backlogs: Vec<usize>,
}

#[derive(Default)]
struct GrainTicks {
    /// Those that wait or are under way, by name.
    reminders: HashMap<String, Found>,
    waiting: VecDeque<String>,
    priority: Option<Priority>,
    is_served: bool,
}

struct Found {
    revision: i64,
    /// A scan passed over a newer revision, which the tick may have come too early to see.
    has_changed: bool,
}

impl TickQueue {
    pub(super) fn new() -> Self {
        let (grains, ready, sequence, running, unserved) = Default::default();
        Self { grains, ready, sequence, running, unserved, backlogs: vec![0; PARTITIONS.into()] }
    }

    /// Whether every grain that was found has had a slot.
    pub(super) fn has_served_all(&self) -> bool {
        self.unserved == 0
    }

    /// The partitions that are backlogged, or the others.
    pub(super) fn partitions(&self, has_backlog: bool) -> impl Iterator<Item = u16> {
        (0..PARTITIONS)
            .filter(move |partition| (self.backlogs[usize::from(*partition)] > 0) == has_backlog)
    }

    /// How many reminders wait or are under way in these partitions, which are in order.
    pub(super) fn count_in(&self, partitions: &[u16]) -> usize {
        let is_in = |id: &GrainId| partitions.binary_search(&id.partition()).is_ok();
        let grains = self.grains.iter().filter(|(id, _)| is_in(id));
        grains.map(|(_, grain)| grain.reminders.len()).sum()
    }

    /// Says whether the reminder is new to the queue.
    pub(super) fn push(&mut self, record: &ReminderRecord) -> bool {
        let (id, revision) = (record.grain(), record.revision());
        let grain = self.grains.entry(id.clone()).or_insert_with(|| {
            self.unserved += 1;
            GrainTicks::default()
        });
        if let Some(found) = grain.reminders.get_mut(record.name()) {
            found.has_changed |= found.revision != revision;
            return false;
        }
        grain.reminders.insert(record.name().to_owned(), Found { revision, has_changed: false });
        grain.waiting.push_back(record.name().to_owned());
        if grain.waiting.len() == BACKLOG {
            self.backlogs[usize::from(id.partition())] += 1;
        }
        if grain.priority.is_none() {
            self.requeue(id);
        }
        true
    }

    /// The next tick, if there is a slot for it.
    pub(super) fn start(&mut self) -> Option<ReminderId> {
        let (&(its_ticks, _), id) = self.ready.first_key_value()?;
        let slots = if its_ticks == 0 { SLOTS } else { SHARED_SLOTS };
        if self.running >= slots || its_ticks >= SLOTS_PER_GRAIN {
            return None;
        }
        let (id, grain) = (id.clone(), self.grains.get_mut(id)?);
        if grain.waiting.len() == BACKLOG {
            self.backlogs[usize::from(id.partition())] -= 1;
        }
        let name = grain.waiting.pop_front()?;
        self.unserved -= usize::from(!std::mem::replace(&mut grain.is_served, true));
        self.running += 1;
        self.requeue(&id);
        Some((id, name))
    }

    /// Frees a tick's slot, and says whether its reminder was seen to change.
    pub(super) fn end(&mut self, (id, name): &ReminderId) -> bool {
        let found = self.grains.get_mut(id).and_then(|grain| grain.reminders.remove(name));
        self.running -= 1;
        self.requeue(id);
        found.is_some_and(|found| found.has_changed)
    }

    /// Puts a grain behind those with as many ticks under way, if it has one waiting.
    fn requeue(&mut self, id: &GrainId) {
        let Some(grain) = self.grains.get_mut(id) else { return };
        if let Some(priority) = grain.priority.take() {
            self.ready.remove(&priority);
        }
        if !grain.waiting.is_empty() {
            self.sequence += 1;
            let priority = (grain.reminders.len() - grain.waiting.len(), self.sequence);
            self.ready.insert(*grain.priority.insert(priority), id.clone());
        } else if grain.reminders.is_empty() {
            self.grains.remove(id);
        }
    }
}
