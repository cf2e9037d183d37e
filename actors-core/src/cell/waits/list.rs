//! One actor's list of waits, in which a search finds those that concern it without reading the rest.

use std::{collections::BTreeSet, sync::Arc};

use slab::Slab;

use super::Wait;
use crate::{
    cell::{ActorCell, turn_id::TurnId},
    config::Mode,
};

/// A list with more room than this is indexed when it is first searched.
const SCANNED: usize = 32;
/// A list that was longer than this gives its memory back once it is empty.
const KEPT: usize = 8;

/// Some of an actor's waits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Group {
    OfExclusiveTurn,
    OfInterleavedTurns,
    OfReentrantTurns,
    OfTurn(TurnId),
    /// Those for the actor at this address. A grain's id changes.
    For(usize),
}

impl Group {
    pub(crate) fn for_target(target: &ActorCell) -> Self {
        Self::For(std::ptr::from_ref(target).addr())
    }

    pub(crate) fn all_of(wait: &Wait) -> [Self; 3] {
        let of_mode = match wait.mode {
            Mode::Interleaved => Self::OfInterleavedTurns,
            Mode::Reentrant => Self::OfReentrantTurns,
            Mode::Sync | Mode::Async | Mode::Blocking => Self::OfExclusiveTurn,
        };
        [of_mode, Self::OfTurn(wait.turn), Self::for_target(&wait.target)]
    }
}

#[derive(Default)]
pub(crate) struct List {
    waits: Slab<Arc<Wait>>,
    #[allow(clippy::box_collection, reason = "it is nearly always `None`")]
    index: Option<Box<BTreeSet<(Group, usize)>>>,
}

impl List {
    pub(crate) fn is_empty(&self) -> bool {
        self.waits.is_empty()
    }

    pub(crate) fn is_long(&self) -> bool {
        self.waits.len() > SCANNED
    }

    #[inline]
    pub(crate) fn insert(&mut self, wait: Arc<Wait>) -> usize {
        let key = self.waits.insert(wait);
        if let Some(index) = &mut self.index {
            index.extend(entries(key, &self.waits[key]));
        }
        key
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: usize) -> Arc<Wait> {
        let wait = self.waits.remove(key);
        if let Some(index) = &mut self.index {
            for entry in entries(key, &wait) {
                index.remove(&entry);
            }
        }
        if self.waits.is_empty() && self.waits.capacity() > KEPT {
            *self = Self::default();
        }
        wait
    }

    pub(crate) fn remove_all(&mut self, group: Group) -> Vec<Arc<Wait>> {
        self.keys(group, usize::MAX).into_iter().map(|key| self.remove(key)).collect()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Wait>> {
        super::count_reads(self.waits.len());
        self.waits.iter().map(|(_, wait)| Arc::clone(wait)).collect()
    }

    pub(crate) fn select(&mut self, group: Group, most: usize) -> Vec<Arc<Wait>> {
        self.keys(group, most).into_iter().map(|key| Arc::clone(&self.waits[key])).collect()
    }

    fn keys(&mut self, group: Group, most: usize) -> Vec<usize> {
        let all = self.waits.iter().flat_map(|(key, wait)| entries(key, wait));
        if self.waits.capacity() <= SCANNED {
            return all
                .filter(|(other, _)| *other == group)
                .map(|(_, key)| key)
                .take(most)
                .collect();
        }
        let index = self.index.get_or_insert_with(|| Box::new(all.collect()));
        let range = index.range((group, 0)..=(group, usize::MAX));
        range.map(|(_, key)| *key).take(most).inspect(|_| super::count_reads(1)).collect()
    }
}

fn entries(key: usize, wait: &Wait) -> impl Iterator<Item = (Group, usize)> + use<> {
    super::count_reads(1);
    Group::all_of(wait).into_iter().map(move |group| (group, key))
}
