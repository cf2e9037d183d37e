//! The checks of reminders.

use futures::future::join_all;

use super::{AWKWARD, FULL_BATCH, Must, RACERS, Run, all_partitions, noise, only_winner};
use crate::{
    codec::LARGEST_KEY,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write},
};

/// Every field depends on `n`, and the order of `due` is the reverse of that of `wake`.
fn reminder(grain: &GrainId, name: &str, n: i64) -> ReminderRecord {
    let reminder = ReminderRecord::new(grain.clone(), name, n, 10_000 - n);
    reminder.with_wake(20_000 + n).with_period((n % 2 == 1).then_some(n + 1))
}

impl Run<'_> {
    async fn change(&self, change: ReminderChange) -> bool {
        let made = self.store.change_reminders(&[change]).await.must();
        assert_eq!(made.len(), 1, "`change_reminders` must give one result for each item");
        made[0]
    }

    async fn put_all(&self, reminders: impl Iterator<Item = &ReminderRecord>) {
        let puts: Vec<_> = reminders.cloned().map(ReminderChange::put).collect();
        let made = self.store.change_reminders(&puts).await.must();
        assert_eq!(made, vec![true; puts.len()], "a put with no condition must always be made");
    }

    async fn list(&self, grain: &GrainId, name: Option<&str>) -> Vec<ReminderRecord> {
        self.store.reminders(grain, name).await.must()
    }

    async fn all_reminders(&self) -> Vec<ReminderRecord> {
        self.store.next_reminders(&self.all_kinds(), &all_partitions(), usize::MAX).await.must()
    }
}

pub(super) async fn conditions(run: &Run<'_>) {
    let grain = run.grain("a");
    let put = |n| ReminderChange::put(reminder(&grain, "r", n));
    let remove = || ReminderChange::remove(grain.clone(), "r");
    let mut stored = None;
    for (change, made, promise) in [
        (remove(), false, "removing a reminder that is absent must not count as made"),
        (put(1).if_revision(0), false, "a conditional put must not create a reminder"),
        (put(1), true, "a put must create a reminder"),
        (put(2), true, "a put must replace a reminder of that name"),
        (put(3).if_revision(1), false, "a put with a stale revision must be refused"),
        (put(3).if_revision(2), true, "a put that expects the stored revision must be made"),
        (remove().if_revision(2), false, "a removal with a stale revision must be refused"),
        (remove().if_revision(3), true, "a removal that expects the stored revision must be made"),
        (put(4).if_revision(3), false, "a removed reminder's revision must match nothing"),
        (put(5), true, "a removed reminder must be storable again"),
        (remove(), true, "a removal with no condition must be made"),
    ] {
        assert_eq!(run.change(change.clone()).await, made, "{promise}");
        if made {
            stored = change.record().cloned();
        }
        assert_eq!(run.list(&grain, None).await, stored.as_slice(), "`reminders`: {promise}");
        assert_eq!(run.all_reminders().await, stored.as_slice(), "`next_reminders`: {promise}");
    }

    run.change(put(6)).await;
    assert_eq!(run.store.read(&grain).await.must(), None, "a reminder must not create a record");
    for (expected, new) in [(None, Some(Record::new(1, 1, [0]))), (Some(1), None)] {
        run.store.write(&[Write::new(grain.clone(), expected, new)]).await.must();
    }
    assert_eq!(run.list(&grain, None).await.len(), 1, "deleting a record must leave its reminders");
}

pub(super) async fn awkward_names(run: &Run<'_>) {
    let longest = "🔑".repeat(64);
    let mut names: Vec<_> = AWKWARD.into_iter().chain([&*longest]).collect();
    names.sort_unstable();
    let mut grains = run.all_kinds().map(|kind| GrainId::new(kind, noise(LARGEST_KEY))).to_vec();
    grains.extend([run.grain("a"), run.grain("a\0")]);
    for grain in &grains {
        assert_eq!(run.list(grain, None).await, [], "a grain must not see another's reminders");
        let all: Vec<_> = names.iter().zip(0..).map(|(name, n)| reminder(grain, name, n)).collect();
        run.put_all(all.iter().rev()).await;
        assert_eq!(run.list(grain, None).await, all, "names must be in the order of their bytes");
        for one in all.chunks(1) {
            assert_eq!(
                run.list(grain, Some(one[0].name())).await,
                one,
                "a name must match exactly"
            );
        }
        assert_eq!(run.list(grain, Some("absent")).await, [], "an unknown name must match nothing");
        run.change(ReminderChange::remove(grain.clone(), "")).await;
        assert_eq!(run.list(grain, None).await, all[1..], "a removal must take only one reminder");
    }
    let grain = run.grain("b");
    let extremes = [
        ReminderRecord::new(grain.clone(), "first", i64::MIN, 0),
        ReminderRecord::new(grain.clone(), "last", i64::MAX, i64::MAX).with_period(Some(i64::MAX)),
    ];
    run.put_all(extremes.iter()).await;
    assert_eq!(run.list(&grain, None).await, extremes, "numbers at the limits must be read back");
}

pub(super) async fn selection(run: &Run<'_>) {
    let kinds = run.all_kinds();
    let in_partition = |partition| {
        let mut grains = (0u32..).map(|key| run.grain(key.to_be_bytes()));
        grains.find(|grain| grain.partition() == partition).expect("keys reach every partition")
    };
    let mixed = (0..60u8).map(|n| GrainId::new(kinds[usize::from(n) % kinds.len()], [n]));
    let grains = mixed.chain([0, 1, 1022, 1023].map(in_partition));
    let all: Vec<_> = grains.zip(0..).map(|(grain, n)| reminder(&grain, "r", n)).collect();
    run.put_all(all.iter().rev()).await;

    let every = all_partitions();
    let some: Vec<_> = all.iter().rev().step_by(3).map(|one| one.grain().partition()).collect();
    for kinds in [&kinds[..], &[kinds[3], kinds[0]], &[]] {
        for partitions in [&every[..], &some, &[0, 1023], &[]] {
            for limit in [0, 1, 7, 100] {
                let wanted = all.iter().filter(|one| {
                    kinds.contains(&one.grain().kind())
                        && partitions.contains(&one.grain().partition())
                });
                assert_eq!(
                    run.store.next_reminders(kinds, partitions, limit).await.must(),
                    wanted.take(limit).cloned().collect::<Vec<_>>(),
                    "`next_reminders` must give the {limit} that wake first, of those asked for"
                );
            }
        }
    }
}

pub(super) async fn races(run: &Run<'_>) {
    let grains = run.numbered(128);
    let all: Vec<_> = grains.iter().map(|grain| reminder(grain, "r", 100)).collect();
    let reversed: Vec<_> = all.iter().rev().cloned().collect();
    join_all([&all, &reversed, &all, &reversed].map(|batch| run.put_all(batch.iter()))).await;
    for grain in &grains[..8] {
        let put = |racer| ReminderChange::put(reminder(grain, "r", racer)).if_revision(100);
        let outcomes = join_all((0..RACERS).map(|racer| run.change(put(racer)))).await;
        let winner = reminder(grain, "r", only_winner(&outcomes, "puts hold the same revision"));
        assert_eq!(run.list(grain, None).await, [winner], "the winner's reminder must be stored");
        let removals = (0..RACERS).map(|_| run.change(ReminderChange::remove(grain.clone(), "r")));
        only_winner(&join_all(removals).await, "several remove one reminder");
    }
}

pub(super) async fn full_batches(run: &Run<'_>) {
    let grains = run.numbered(FULL_BATCH);
    let all: Vec<_> = grains.iter().zip(0..).map(|(grain, n)| reminder(grain, "r", n)).collect();
    run.put_all(all.iter()).await;

    let (mut changes, mut made, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for (old, n) in all.iter().zip(0..) {
        let change = match n % 2 {
            0 => ReminderChange::put(reminder(old.grain(), "r", n + 5000)),
            _ => ReminderChange::remove(old.grain().clone(), "r"),
        };
        let (change, holds) = match n % 3 {
            0 => (change, true),
            1 => (change.if_revision(n), true),
            _ => (change.if_revision(-1), false),
        };
        after.extend(if holds { change.record() } else { Some(old) }.cloned());
        changes.push(change);
        made.push(holds);
    }
    let results = run.store.change_reminders(&changes).await.must();
    assert!(results == made, "each change of a batch must be judged alone, and reported in order");
    after.sort_by_key(ReminderRecord::wake);
    assert!(
        run.all_reminders().await == after,
        "a batch must make just the changes that it reports"
    );
}
