//! Makes one group of the transactions that share a grain, directly or through others.

use std::collections::hash_map::Entry;

use crate::{store::groups::Group, sys::HashMap};

/// The first transaction of those that this one is joined with.
fn first_of(earlier: &mut [usize], mut index: usize) -> usize {
    while earlier[index] != index {
        earlier[index] = earlier[earlier[index]];
        index = earlier[index];
    }
    index
}

/// Gives the merged groups, and for each transaction the place of its own among them. Each change must follow
/// on the last one to its grain.
pub(super) fn merge(transactions: Vec<Group>) -> (Vec<Group>, Vec<usize>) {
    let mut earlier = Vec::from_iter(0..transactions.len());
    let mut first_to_name = HashMap::default();
    for (index, transaction) in transactions.iter().enumerate() {
        for change in &transaction.changes {
            let other = *first_to_name.entry(&change.grain).or_insert(index);
            let firsts = [index, other].map(|index| first_of(&mut earlier, index));
            earlier[firsts[0].max(firsts[1])] = firsts[0].min(firsts[1]);
        }
    }

    let (mut groups, mut places) = (Vec::<Group>::new(), Vec::new());
    let mut place_in_group = HashMap::<_, usize>::default();
    for (index, Group { changes, sends }) in transactions.into_iter().enumerate() {
        let place = places.get(first_of(&mut earlier, index)).copied().unwrap_or_else(|| {
            groups.push(Group::default());
            groups.len() - 1
        });
        places.push(place);
        let group = &mut groups[place];
        group.sends.extend(sends);
        for change in changes {
            match place_in_group.entry(change.grain.clone()) {
                Entry::Occupied(known) => group.changes[*known.get()].append(change),
                Entry::Vacant(new) => {
                    new.insert(group.changes.len());
                    group.changes.push(change);
                }
            }
        }
    }
    (groups, places)
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::{
        MemoryStore, Store,
        store::{
            GrainId,
            groups::{Change, Expected, GroupStore, NewMessage, RecordChange, Row, RowRange},
        },
    };

    const GRAINS: u8 = 12;

    fn grain(key: u8) -> GrainId {
        GrainId::new("a", [key])
    }

    fn random_change(random: &mut fastrand::Rng, key: u8, expected: Expected) -> Change {
        let mut change = Change::new(grain(key), expected, random.i64(..));
        let number = random.u8(..);
        change.record =
            [RecordChange::Keep, RecordChange::Delete, RecordChange::Put(1, [number].into())]
                [random.usize(..3)]
            .clone();
        change.clears_tables = random.u8(..8) == 0;
        for _ in 0..random.u8(..3) {
            let table = change.tables.entry(["x", "y"][random.usize(..2)].into()).or_default();
            table.is_cleared |= random.u8(..6) == 0;
            table
                .rows
                .insert(vec![random.u8(..3)], random.bool().then(|| Row::new([], 1, [number])));
        }
        change
    }

    /// Commits the groups one by one, and describes all that the store then has.
    async fn contents(
        groups: &[Group],
        left: &[Expected],
    ) -> impl PartialEq + std::fmt::Debug + use<> {
        let store = MemoryStore::new();
        let check = |key, expected| Group::new(vec![Change::new(grain(key), expected, 0)], vec![]);
        let fences = Vec::from_iter((0..GRAINS).map(|key| check(key, Expected::NoRecord)));
        let checks = Vec::from_iter((0..).zip(left).map(|(key, left)| check(key, *left)));
        for group in fences.iter().chain(groups).chain(&checks) {
            assert_eq!(store.commit(std::slice::from_ref(group)).await.unwrap(), [true]);
        }
        let mut contents = Vec::new();
        for grain in (0..GRAINS).map(grain) {
            let tables =
                ["x", "y"].map(|name| RowRange::new(grain.clone(), name, vec![]..vec![9], 9));
            let inbox = store.messages(std::slice::from_ref(&grain), &[], 99).await.unwrap();
            let times = Vec::from_iter(inbox[0].iter().map(|message| message.time));
            contents.push((
                store.read(&grain).await.unwrap(),
                store.rows(&tables).await.unwrap(),
                times,
            ));
        }
        contents
    }

    #[test]
    fn merged_groups_leave_what_their_transactions_would_one_by_one() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut left = [Expected::Fence(0); GRAINS as usize];
            let transactions = Vec::from_iter((0..8).map(|time| {
                let count = random.usize(1..=3);
                let keys = random.choose_multiple(0..GRAINS, count);
                let changes = keys.iter().map(|&key| {
                    let change = random_change(&mut random, key, left[usize::from(key)]);
                    left[usize::from(key)] = change.leaves();
                    change
                });
                Group::new(changes.collect(), vec![NewMessage::new(grain(keys[0]), time, [])])
            }));
            let (merged, places) = merge(transactions.clone());
            assert_eq!(
                block_on(contents(&merged, &left)),
                block_on(contents(&transactions, &left))
            );

            let grains =
                |group: &Group| Vec::from_iter(group.changes.iter().map(|it| it.grain.clone()));
            let mut named = Vec::from_iter(merged.iter().flat_map(grains));
            named.sort();
            assert!(named.is_sorted_by(|a, b| a < b), "a grain is named twice");
            for (transaction, place) in transactions.iter().zip(places) {
                assert!(grains(transaction).iter().all(|it| grains(&merged[place]).contains(it)));
            }
        }
    }

    #[test]
    fn transactions_that_share_no_grain_stay_apart() {
        let change = |key: &u8| Change::new(grain(*key), Expected::Fence(0), 0);
        let group = |keys: &[u8]| Group::new(keys.iter().map(change).collect(), Vec::new());
        let (_, places) = merge(vec![group(&[1]), group(&[2]), group(&[3]), group(&[3, 1])]);
        assert_eq!(places, [0, 1, 0, 0]);
    }
}
