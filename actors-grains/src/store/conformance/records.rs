//! The checks of state.

use futures::{
    FutureExt,
    future::{join, join_all},
};

use super::{FULL_BATCH, Must, RACERS, Run, assert_page, awkward_keys, noise, only_winner};
use crate::{
    codec::{LARGEST, LARGEST_KEY},
    store::{GrainId, PAGE_BYTES, Record, Write},
};

fn record(revision: i64) -> Option<Record> {
    Some(Record::new(revision, 1, revision.to_be_bytes()))
}

impl Run<'_> {
    pub(super) async fn write(
        &self,
        grain: &GrainId,
        expected: Option<i64>,
        new: Option<Record>,
    ) -> bool {
        let made = self.store.write(&[Write::new(grain.clone(), expected, new)]).await.must();
        assert_eq!(made.len(), 1, "`write` must give one result for each item");
        made[0]
    }

    pub(super) async fn create(&self, grain: &GrainId, new: Option<Record>) {
        assert!(self.write(grain, None, new).await, "a first write must be made, for {grain:?}");
    }

    pub(super) async fn read(&self, grain: &GrainId) -> Option<Record> {
        self.store.read(grain).await.must()
    }

    pub(super) async fn claim(&self, grain: &GrainId, revision: i64) -> Option<Record> {
        let mut records = self.store.claim(std::slice::from_ref(grain), revision).await.must();
        assert_eq!(records.len(), 1, "`claim` must give one result for each item");
        records.remove(0)
    }
}

pub(super) async fn conditions(run: &Run<'_>) {
    let grain = run.grain("a");
    let mut stored = None;
    assert_eq!(run.read(&grain).await, None, "a key that was never written must have no record");
    for (expected, new, made, promise) in [
        (None, None, true, "deleting what is rightly expected to be absent must count as made"),
        (Some(0), record(1), false, "a write that expects a revision must not create a record"),
        (Some(0), None, false, "a delete that expects a revision must fail without a record"),
        (None, record(1), true, "a first write must be made"),
        (None, record(2), false, "a write that expects no record must not replace one"),
        (None, None, false, "a delete that expects no record must not remove one"),
        (Some(1), record(-2), true, "a write that expects the stored revision must be made"),
        (Some(1), record(3), false, "a write with a stale revision must be refused"),
        (Some(1), None, false, "a delete with a stale revision must be refused"),
        (Some(-2), None, true, "a delete that expects the stored revision must be made"),
        (Some(-2), record(4), false, "a deleted record's revision must match nothing"),
        (None, record(5), true, "a deleted record must be writable again"),
    ] {
        assert_eq!(run.write(&grain, expected, new.clone()).await, made, "{promise}");
        if made {
            stored = new;
        }
        assert_eq!(run.read(&grain).await, stored, "`read` must show that {promise}");
    }
}

pub(super) async fn claims(run: &Run<'_>) {
    let (grain, bystander) = (run.grain("a"), run.grain("b"));
    assert_eq!(run.claim(&grain, 7).await, None, "a claim must find no record for a new key");
    assert_eq!(run.read(&grain).await, None, "a claim must not create a record");
    run.create(&grain, record(1)).await;
    run.create(&bystander, record(1)).await;
    let claimed = run.claim(&grain, 7).await.expect("a claim must find the record");
    let revision = claimed.revision();
    assert!(
        revision == 7 || (revision == 1 && !run.store.is_shared()),
        "a shared store's claim must set the revision, and return the new one"
    );
    assert_eq!(
        claimed,
        Record::new(revision, 1, 1i64.to_be_bytes()),
        "a claim must keep the state"
    );
    assert_eq!(run.read(&grain).await, Some(claimed), "a claim must return what is now stored");
    assert_eq!(run.read(&bystander).await, record(1), "a claim must leave other records alone");
    if revision == 7 {
        assert!(!run.write(&grain, Some(1), record(2)).await, "a claim must stop earlier readers");
    }
    assert!(run.write(&grain, Some(revision), record(3)).await, "a claim must allow a write");
}

pub(super) async fn races(run: &Run<'_>) {
    for grain in &run.numbered(8) {
        let racers = (0..RACERS).map(|racer| run.write(grain, None, record(racer)));
        let first = only_winner(&join_all(racers).await, "writers all saw no record");
        assert_eq!(run.read(grain).await, record(first), "the winner's record must be stored");

        let new = |racer| record(100 + racer).filter(|_| racer != 1);
        let racers = (0..RACERS).map(|racer| run.write(grain, Some(first), new(racer)));
        let second = only_winner(&join_all(racers).await, "writers hold the same revision");
        assert_eq!(run.read(grain).await, new(second), "the winner's change must be stored");
    }
}

pub(super) async fn claims_racing_with_writes(run: &Run<'_>) {
    if !run.store.is_shared() {
        return;
    }
    for grain in &run.numbered(16) {
        run.create(grain, record(1)).await;
        let (claimed, made) = join(run.claim(grain, 7), run.write(grain, Some(1), record(2))).await;
        let newest = Some(Record::new(7, 1, if made { 2i64 } else { 1 }.to_be_bytes()));
        assert_eq!(claimed, newest, "a claim must either see a racing write or stop it");
        assert_eq!(run.read(grain).await, newest, "a racing write must not undo a claim");
    }
}

pub(super) async fn awkward_keys_and_paging(run: &Run<'_>) {
    let keys = awkward_keys();
    let grains = run.all_kinds().map(|kind| keys.iter().map(move |key| GrainId::new(kind, &**key)));
    let numbered = grains.into_iter().flatten().rev().zip(0..);
    let writes: Vec<_> = numbered.map(|(grain, n)| Write::new(grain, None, record(n))).collect();
    let made = run.store.write(&writes).await.must();
    assert_eq!(made, vec![true; writes.len()], "types or keys whose bytes differ must stay apart");
    for write in &writes {
        let grain = write.grain();
        assert_eq!(run.read(grain).await.as_ref(), write.record(), "{grain:?} must be read back");
    }
    for kind in run.all_kinds() {
        let listed = run.store.keys(kind, None, usize::MAX).await.must();
        assert_eq!(listed, keys, "`keys` must list one type's keys in the order of their bytes");
    }
    let page = |after, limit| run.store.keys(&run.kinds[0], after, limit).map(Must::must);
    assert!(page(None, 0).await.is_empty(), "`keys` must keep to a limit of 0");
    for after in keys.iter().map(Vec::as_slice).chain([&b"absent"[..], b""]) {
        let next: Vec<_> = keys.iter().filter(|key| ***key > *after).take(3).cloned().collect();
        assert_eq!(page(Some(after), 3).await, next, "a page must start just above {after:?}");
    }
}

pub(super) async fn listing(run: &Run<'_>) {
    let numbered = awkward_keys().into_iter().zip(0..);
    let all =
        Vec::from_iter(numbered.map(|(key, n)| (key, Record::new(-i64::from(n), n, [n as u8]))));
    let large = (0..4).map(|key| (vec![key], Record::new(1, 1, vec![7; PAGE_BYTES / 2 - 1])));
    let kinds =
        all.iter().cloned().map(|record| (0, record)).chain(large.map(|record| (2, record)));
    let writes = kinds.map(|(kind, (key, record))| {
        Write::new(GrainId::new(&*run.kinds[kind], key), None, Some(record))
    });
    run.store.write(&Vec::from_iter(writes)).await.must();

    let page = |kind: usize, after, limit| {
        run.store.records(&run.kinds[kind], after, limit).map(Must::must)
    };
    assert_eq!(
        page(0, None, usize::MAX).await,
        all,
        "`records` must list one type's records in order"
    );
    assert_eq!(page(0, None, 0).await, [], "`records` must keep to a limit of 0");
    assert_eq!(page(1, None, 9).await, [], "`records` must list no other type's");
    for after in all.iter().map(|(key, _)| &key[..]).chain([&b"absent"[..], b""]) {
        let next = Vec::from_iter(all.iter().filter(|(key, _)| **key > *after).take(3).cloned());
        assert_eq!(page(0, Some(after), 3).await, next, "records must start just above {after:?}");
    }
    let keys = Vec::from_iter(page(2, None, 9).await.iter().map(|(key, _)| key[0]));
    assert_page(&keys, &[0, 1, 2, 3], "records");
}

pub(super) async fn extremes(run: &Run<'_>) {
    let grain = GrainId::new(&*run.kinds[4], noise(LARGEST_KEY));
    let mut expected = None;
    for new in [Record::new(i64::MIN, u32::MAX, noise(LARGEST)), Record::new(i64::MAX, 0, [])] {
        assert!(run.write(&grain, expected, Some(new.clone())).await, "{new:?} must be written");
        expected = Some(new.revision());
        assert_eq!(run.read(&grain).await, Some(new), "a record at the limits must be read back");
    }
}

pub(super) async fn full_batches(run: &Run<'_>) {
    let grains = run.numbered(FULL_BATCH);
    let before = |n: i64| record(n).filter(|_| n % 2 == 0);
    let writes: Vec<_> = grains
        .iter()
        .zip(0..)
        .map(|(grain, n)| Write::new(grain.clone(), None, before(n)))
        .collect();
    assert_eq!(run.store.write(&writes).await.must(), [true; FULL_BATCH], "a full batch must work");

    // Periods of 2, 3 and 5 give every mixture of what is stored, expected and written.
    let (mut writes, mut made, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for (grain, n) in grains.iter().zip(0..) {
        let expected = [None, Some(n), Some(-1)][n as usize % 3];
        let new = record(n + 5000).filter(|_| n % 5 != 0);
        let holds = expected == before(n).map(|record| record.revision());
        writes.push(Write::new(grain.clone(), expected, new.clone()));
        made.push(holds);
        after.push(if holds { new } else { before(n) }.map(|record| record.data().to_vec()));
    }
    let results = run.store.write(&writes).await.must();
    assert!(results == made, "each write of a batch must be judged alone, and reported in order");
    let claimed = run.store.claim(&grains, 9).await.must();
    let found = claimed.iter().map(|record| record.as_ref().map(Record::data));
    assert!(
        found.eq(after.iter().map(Option::as_deref)),
        "`claim` must answer in the batch's order"
    );
    let listed = run.store.keys(&run.kinds[0], None, FULL_BATCH).await.must();
    assert_eq!(listed.len(), after.iter().flatten().count(), "`keys` must leave out deleted keys");
}

/// Batches that name the same grains in opposite orders, which deadlock a careless store.
pub(super) async fn crossing_batches(run: &Run<'_>) {
    let grains = run.numbered(256);
    for expected in [None, Some(1), Some(2), Some(3)] {
        let racers = (0..RACERS).map(|racer| {
            let new = record(expected.unwrap_or(0) + 1);
            let mut writes: Vec<_> = grains
                .iter()
                .map(|grain| Write::new(grain.clone(), expected, new.clone()))
                .collect();
            if racer % 2 == 1 {
                writes.reverse();
            }
            async move { run.store.write(&writes).await.must() }
        });
        let made = join_all(racers).await.into_iter().flatten().filter(|&made| made).count();
        assert_eq!(made, grains.len(), "each grain must have one winner among racing batches");
    }
    let reversed: Vec<_> = grains.iter().rev().cloned().collect();
    let (one, other) = join(run.store.claim(&grains, 8), run.store.claim(&reversed, 9)).await;
    let found = one.must().into_iter().chain(other.must()).flatten().count();
    assert_eq!(found, 2 * grains.len(), "racing claims must both find every record");
}

pub(super) async fn dropped_writes(run: &Run<'_>) {
    let grain = run.grain("a");
    run.create(&grain, record(1)).await;
    run.write(&grain, Some(1), record(2)).now_or_never();
    // Whichever of the two is made, the dropped one can no longer be made later.
    let last = if run.write(&grain, Some(1), record(3)).await { 3 } else { 2 };
    assert_eq!(run.read(&grain).await, record(last), "a dropped write must be whole or absent");
}
