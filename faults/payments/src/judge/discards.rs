//! What the operators removed.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use super::{Verdict, must};
use crate::journal::Event;

#[derive(Default)]
pub(super) struct Discards<'a> {
    /// The account and id of each message that was reported as removed.
    reported: Vec<(u64, &'a str)>,
    /// For each account, the discards that failed or were cut off, and so may have removed one.
    unknown: HashMap<u64, u64>,
}

impl<'a> Discards<'a> {
    pub(super) fn new(events: &'a [Event]) -> Self {
        let mut discards = Self::default();
        for event in events {
            match event {
                Event::Discarding { account } => {
                    *discards.unknown.entry(*account).or_default() += 1
                }
                Event::Discarded { account, message, was_there } => {
                    *discards.unknown.entry(*account).or_default() -= 1;
                    discards.reported.extend(was_there.then_some((*account, &**message)));
                }
                _ => {}
            }
        }
        discards
    }

    /// How many messages were removed from the inboxes of some accounts, at least and at most.
    pub(super) fn removed(&self, counts: impl Fn(u64) -> bool) -> RangeInclusive<u64> {
        let certain = self.reported.iter().filter(|(account, _)| counts(*account)).count() as u64;
        let unknown = self.unknown.iter().filter(|(account, _)| counts(**account));
        certain..=certain + unknown.map(|(_, discards)| discards).sum::<u64>()
    }

    pub(super) fn none_is_removed_twice(&self) -> Verdict {
        let mut seen = HashSet::new();
        for (account, id) in &self.reported {
            must!(seen.insert(id), "message {id} of account {account} was discarded twice");
        }
        Ok(())
    }
}
