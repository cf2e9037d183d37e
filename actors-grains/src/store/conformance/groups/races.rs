//! The checks of groups that are committed at the same time as something else.

use std::slice;

use futures::{
    FutureExt,
    future::{join, join_all},
};

use super::{Contents, alone, change, full_change, message};
use crate::store::{
    GrainId, Record,
    conformance::{Must, RACERS, Run, only_winner},
    groups::{Change, Expected, Group, RecordChange},
};

/// Writes `number` to each grain, and sends it to the one with the lowest key.
fn full_group(grains: &[GrainId], expected: Expected, number: i64) -> Group {
    let changes = grains.iter().map(|grain| full_change(grain, expected, number));
    let sends = grains.iter().min().map(|to| message(to, number));
    Group::new(changes.collect(), Vec::from_iter(sends))
}

/// Polls `other` first in odd rounds, so that each side gets to win.
async fn race<A: Future, B: Future>(round: usize, one: A, other: B) -> (A::Output, B::Output) {
    if round % 2 == 1 {
        let (other, one) = join(other, one).await;
        return (one, other);
    }
    join(one, other).await
}

/// Groups that name the same grains in opposite orders, which deadlock a careless store.
pub(crate) async fn crossing_groups(run: &Run<'_>) {
    let all = run.numbered(4 * 32);
    for (grains, round) in all.chunks(32).zip(0..) {
        let (mut expected, mut sent) = (Expected::NoRecord, Vec::new());
        if round % 2 == 1 {
            let fences = grains.iter().map(|grain| alone(change(grain, expected, -1)));
            run.commit_all(&Vec::from_iter(fences)).await;
            expected = Expected::Fence(-1);
        }
        for (first, keeps) in [(10, true), (20, false), (30, false)] {
            // With no record before or after, only a fence tells racers apart.
            if keeps && expected == Expected::NoRecord {
                continue;
            }
            let racers = (0..RACERS).map(|racer| {
                let mut group = full_group(grains, expected, first + racer);
                if keeps {
                    group.changes.iter_mut().for_each(|change| change.record = RecordChange::Keep);
                }
                if racer % 2 == 1 {
                    group.changes.reverse();
                }
                run.commit(group)
            });
            let race = format!("groups all expect {expected:?}");
            let winner = first + only_winner(&join_all(racers).await, &race);
            sent.push(winner);
            for grain in [&grains[0], &grains[31]] {
                let is_receiver = Some(grain) == grains.iter().min();
                let mut won = Contents::full(winner, if is_receiver { &sent } else { &[] });
                won.record.take_if(|_| keeps);
                assert_eq!(run.contents(grain).await, won, "only the winning group must be stored");
            }
            expected = if keeps { Expected::Fence(winner) } else { Expected::Record(winner) };
        }
    }
}

/// Groups that each create a record of their own, and one that they share.
pub(crate) async fn overlapping_groups(run: &Run<'_>) {
    for grains in run.numbered(8 * (RACERS as usize + 1)).chunks(RACERS as usize + 1) {
        let (shared, own) = grains.split_last().expect("a chunk is not empty");
        let racers = own.iter().zip(0..).map(|(own, racer)| {
            let changes = [own, shared].map(|grain| full_change(grain, Expected::NoRecord, racer));
            run.commit(Group::new(changes.into(), Vec::new()))
        });
        let winner = only_winner(&join_all(racers).await, "groups create the same record");
        for (grain, racer) in own.iter().zip(0..) {
            let left = if racer == winner { Contents::full(racer, &[]) } else { <_>::default() };
            assert_eq!(run.contents(grain).await, left, "a group that loses must leave nothing");
        }
    }
}

/// Both are made, in some order, though no record or fence is there to lock.
pub(crate) async fn groups_that_expect_nothing(run: &Run<'_>) {
    for (round, grain) in run.numbered(8).iter().enumerate() {
        let keep =
            Change { record: RecordChange::Keep, ..full_change(grain, Expected::NoRecord, 1) };
        let create = full_change(grain, Expected::NoRecord, 2);
        let (_, created) = race(round, run.commit(alone(keep)), run.commit(alone(create))).await;
        assert!(created, "a fence must not stop a group that expects no record");
        let found = run.contents(grain).await;
        assert_eq!(found, Contents::full(2, &[]), "a group must not land behind a new record");
    }
}

pub(crate) async fn groups_and_writes(run: &Run<'_>) {
    for (round, pair) in run.numbered(32).chunks(2).enumerate() {
        let (contested, other) = (&pair[0], &pair[1]);
        let stored = (round % 4 < 2).then_some(1);
        if stored.is_some() {
            run.create(contested, Some(Record::new(1, 1, []))).await;
        }
        let expected = stored.map_or(Expected::NoRecord, Expected::Record);
        let changes =
            [full_change(other, Expected::NoRecord, 2), full_change(contested, expected, 2)];
        let (group, plain) = (Group::new(changes.into(), Vec::new()), Some(Record::new(3, 1, [])));
        let (made, written) =
            race(round, run.commit(group), run.write(contested, stored, plain.clone())).await;
        only_winner(&[made, written], "a group races with a write");
        let left = match made {
            true => [Contents::full(2, &[]), Contents::full(2, &[])],
            false => [Contents { record: plain, ..<_>::default() }, Contents::default()],
        };
        let found = [run.contents(contested).await, run.contents(other).await];
        assert_eq!(found, left, "a group that races with a write must be whole or absent");
    }
}

pub(crate) async fn groups_and_claims(run: &Run<'_>) {
    if !run.store.is_shared() {
        return;
    }
    for (round, pair) in run.numbered(32).chunks(2).enumerate() {
        assert!(run.commit(full_group(pair, Expected::NoRecord, 1)).await);
        let reversed = [pair[1].clone(), pair[0].clone()];
        let group = full_group(pair, Expected::Record(1), 2);
        let (made, claimed) = race(round, run.commit(group), run.store.claim(&reversed, 7)).await;
        let number = if made { 2i64 } else { 1 };
        let newest = Some(Record::new(7, 1, number.to_be_bytes()));
        assert_eq!(
            claimed.must(),
            [newest.clone(), newest.clone()],
            "a claim must see a group or stop it"
        );
        let found = Contents { inbox: Vec::new(), ..run.contents(&pair[0]).await };
        let left = Contents { record: newest, ..Contents::full(number, &[]) };
        assert_eq!(found, left, "a racing group must not undo a claim");
    }
}

/// The group creates a record, or deletes one and is followed by a group that would create it again.
pub(crate) async fn fences_and_claims(run: &Run<'_>) {
    if !run.store.is_shared() {
        return;
    }
    for (round, grain) in run.numbered(32).iter().enumerate() {
        let create = || run.commit(alone(full_change(grain, Expected::Fence(1), 2)));
        let claim = run.store.claim(slice::from_ref(grain), 7);
        let (made, claimed) = if round % 4 < 2 {
            run.make(change(grain, Expected::NoRecord, 1)).await;
            race(round, create(), claim).await
        } else {
            run.create(grain, Some(Record::new(3, 1, []))).await;
            let delete =
                Change { record: RecordChange::Delete, ..change(grain, Expected::Record(3), 1) };
            let (_, claimed) = race(round, run.commit(alone(delete)), claim).await;
            (create().await, claimed)
        };
        let sees_it = claimed.must() == [Some(Record::new(7, 1, 2i64.to_be_bytes()))];
        assert_eq!(made, sees_it, "a claim that finds no record must end the fence");
    }
}

/// Groups of other grains that all keep one receipt, as transactions with one idempotency key do.
pub(crate) async fn racing_receipts(run: &Run<'_>) {
    for grains in run.numbered(4 * (RACERS as usize + 1)).chunks(RACERS as usize + 1) {
        let (shared, own) = grains.split_last().expect("a chunk is not empty");
        let racers = own.iter().zip(0..).map(|(own, racer)| {
            let keep = full_change(shared, Expected::NoRecord, racer);
            let keep = Change { record: RecordChange::Keep, receipts_expired_by: Some(0), ..keep };
            run.commit(Group::new(vec![full_change(own, Expected::NoRecord, racer), keep], vec![]))
        });
        only_winner(&join_all(racers).await, "groups keep the same receipt");
    }
}

pub(crate) async fn groups_and_discards(run: &Run<'_>) {
    for (round, grain) in run.numbered(16).iter().enumerate() {
        run.send(vec![message(grain, 1), message(grain, 2)]).await;
        let consumed = Vec::from_iter(run.inbox(grain).await.iter().map(|message| message.id));
        let discard = run.groups().discard(grain, consumed[1]);
        let change = Change { consumed, ..full_change(grain, Expected::NoRecord, 3) };
        let (made, discarded) = race(round, run.commit(alone(change)), discard).await;
        only_winner(&[made, discarded.must()], "a message is both consumed and discarded");
        let left = match made {
            true => Contents::full(3, &[]),
            false => Contents { inbox: vec![1], ..Contents::default() },
        };
        assert_eq!(run.contents(grain).await, left, "a discard must stop all of a group or none");
    }
}

pub(crate) async fn dropped_groups(run: &Run<'_>) {
    for (polls, pair) in (1..).zip(run.numbered(12).chunks(2)) {
        assert!(run.commit(full_group(pair, Expected::NoRecord, 1)).await);
        let mut dropped = Box::pin(run.commit(full_group(pair, Expected::Record(1), 2)));
        for _ in 0..polls {
            if (&mut dropped).now_or_never().is_some() {
                break;
            }
            // Gives the store time to go a step further.
            run.read(&pair[0]).await;
        }
        drop(dropped);
        // Whichever of the two is made, the dropped one can no longer be made later.
        let last = if run.commit(full_group(pair, Expected::Record(1), 3)).await { 3 } else { 2 };
        for grain in pair {
            let is_receiver = Some(grain) == pair.iter().min();
            let left = Contents::full(last, &[1, last][..if is_receiver { 2 } else { 0 }]);
            assert_eq!(run.contents(grain).await, left, "a dropped group must be whole or absent");
        }
    }
}
