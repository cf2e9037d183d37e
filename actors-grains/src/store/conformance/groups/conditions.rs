//! The checks of when a group is made, and of what it does to records and fences.

use super::{
    Contents, END, TABLE, alone, change, delayed, full_change, message, put, row, whole_table,
};
use crate::{
    codec::{LARGEST, LARGEST_KEY},
    store::{
        GrainId, Record, Write,
        conformance::{FULL_BATCH, Must, Run, noise},
        groups::{Change, Expected, Group, NewMessage, Receipt, RecordChange, Row},
    },
};

/// Each mixture of what is stored, what is expected and what is done.
pub(crate) async fn records_and_fences(run: &Run<'_>) {
    use Expected::{Fence, NoRecord};
    let old = Record::new(1, 7, *b"old");
    let mut grains = run.numbered(60).into_iter();
    for (has_record, has_fence) in [(false, false), (false, true), (true, false), (true, true)] {
        for (expected, holds) in [
            (Expected::Record(1), has_record),
            (Expected::Record(2), false),
            (Fence(2), has_fence && !has_record),
            (Fence(1), false),
            (NoRecord, !has_record),
        ] {
            for (verb, record, new) in [
                ("keep", RecordChange::Keep, has_record.then(|| Record::new(3, 7, *b"old"))),
                ("put", put(3), Some(Record::new(3, 1, 3i64.to_be_bytes()))),
                ("delete", RecordChange::Delete, None),
            ] {
                let grain = grains.next().expect("there is one for each case");
                let case =
                    format!("{verb} if {expected:?}, record {has_record}, fence {has_fence}");
                if has_fence {
                    run.make(change(&grain, NoRecord, 2)).await;
                }
                if has_record {
                    run.create(&grain, Some(old.clone())).await;
                }
                let made =
                    run.commit(alone(Change { record, ..change(&grain, expected, 3) })).await;
                assert_eq!(made, holds, "a group must be made just if it expects rightly: {case}");
                let stored = if made { new } else { has_record.then(|| old.clone()) };
                assert_eq!(run.read(&grain).await, stored, "the record must be as told: {case}");

                // A record hides the fence.
                let fence = match (made, &stored) {
                    (true, None) => Some(3),
                    (true, Some(_)) if expected == Fence(2) => None,
                    _ => has_fence.then_some(2),
                };
                if let Some(stored) = stored {
                    assert!(run.write(&grain, Some(stored.revision()), None).await, "{case}");
                }
                for revision in [1, 2, 3] {
                    let found = run.has_fence(&grain, revision).await;
                    assert_eq!(found, fence == Some(revision), "the fence must be as told: {case}");
                }
            }
        }
    }
}

pub(crate) async fn fences_are_hidden(run: &Run<'_>) {
    let (grain, kind) = (run.grain("a"), &run.kinds[0]);
    run.make(change(&grain, Expected::NoRecord, 1)).await;
    assert_eq!(run.read(&grain).await, None, "`read` must not see a fence");
    assert!(run.store.keys(kind, None, 9).await.must().is_empty(), "`keys` must not see a fence");
    assert_eq!(run.store.records(kind, None, 9).await.must(), [], "`records` must not see a fence");
    assert!(!run.write(&grain, Some(1), None).await, "`write` must not match a fence's revision");
    assert!(run.write(&grain, None, None).await, "`write` must not take a fence for a record");
    assert!(run.has_fence(&grain, 1).await, "no method of `Store` but `claim` may change a fence");
    assert_eq!(run.claim(&grain, 2).await, None, "`claim` must not see a fence");
}

/// A group of four grains, in which one condition at a time fails.
pub(crate) async fn wholeness(run: &Run<'_>) {
    let grains = ["stored", "fenced", "new", "deleted", "other"].map(|key| run.grain(key));
    let [stored, fenced, new, deleted, other] = &grains;
    for grain in [stored, deleted, other] {
        run.make(full_change(grain, Expected::NoRecord, 1)).await;
    }
    run.make(change(fenced, Expected::NoRecord, 1)).await;
    run.send([stored, stored, fenced, other].map(|to| message(to, 1)).into()).await;
    let id = async |grain, index: usize| run.inbox(grain).await[index].id;
    let (gone, foreign) = (id(stored, 1).await, id(other, 0).await);
    assert!(run.groups().discard(stored, gone).await.must(), "a message must be discarded");

    let changes = vec![
        Change {
            consumed: vec![id(stored, 0).await],
            ..full_change(stored, Expected::Record(1), 2)
        },
        Change {
            consumed: vec![id(fenced, 0).await],
            record: RecordChange::Keep,
            ..full_change(fenced, Expected::Fence(1), 2)
        },
        full_change(new, Expected::NoRecord, 2),
        Change {
            record: RecordChange::Delete,
            clears_tables: true,
            ..change(deleted, Expected::Record(1), 2)
        },
    ];
    let sound = Group::new(changes, vec![message(new, 2), delayed(new, 3)]);
    let contents = async || {
        run.groups().move_due(END, 9).await.must();
        futures::future::join_all(grains.iter().map(|grain| run.contents(grain))).await
    };
    let before = contents().await;
    for (index, expected, consumed, failure) in [
        (0, Expected::Record(9), None, "a stale revision"),
        (3, Expected::Record(9), None, "a stale revision of a record to delete"),
        (1, Expected::Fence(9), None, "a stale fence"),
        (2, Expected::Fence(2), None, "a missing fence"),
        (2, Expected::Record(2), None, "a missing record"),
        (0, Expected::NoRecord, None, "a record that should be absent"),
        (0, Expected::Record(1), Some(gone), "a message that is gone"),
        (1, Expected::Fence(1), Some(gone), "a message that is gone"),
        (2, Expected::NoRecord, Some(foreign), "a message of another grain"),
    ] {
        let mut group = sound.clone();
        group.changes[index].expected = expected;
        group.changes[index].consumed.extend(consumed);
        for _ in 0..group.changes.len() {
            group.changes.rotate_left(1);
            assert!(!run.commit(group.clone()).await, "a group must be refused for {failure}");
            assert_eq!(contents().await, before, "a group with {failure} must change nothing");
        }
        let has_fences = [run.has_fence(fenced, 1).await, run.has_fence(new, 2).await];
        assert_eq!(has_fences, [true, false], "a group with {failure} must change no fence");
    }

    assert!(run.commit(sound).await, "a group must be made once all of its conditions hold");
    let after = [
        Contents::full(2, &[]),
        Contents { record: None, ..Contents::full(2, &[]) },
        Contents::full(2, &[2, 3]),
        Contents { record: None, rows: Vec::new(), ..Contents::full(1, &[]) },
        Contents::full(1, &[1]),
    ];
    assert_eq!(contents().await, after, "a group must be made whole");
}

pub(crate) async fn full_batches(run: &Run<'_>) {
    let (grains, store) = (run.numbered(FULL_BATCH), run.groups());
    let record = |n: i64| Some(Record::new(n, 1, n.to_be_bytes()));
    let numbered = || grains.iter().zip(0..);
    let stored = numbered().step_by(2).map(|(grain, n)| Write::new(grain.clone(), None, record(n)));
    run.store.write(&Vec::from_iter(stored)).await.must();
    run.send(numbered().map(|(grain, n)| message(grain, n)).collect()).await;
    let inboxes = store.messages(&grains, &[], 9).await.must();
    let times = inboxes.iter().map(|inbox| Vec::from_iter(inbox.iter().map(|found| found.time)));
    assert!(times.eq(numbered().map(|(_, n)| [n])), "`messages` must answer in the batch's order");

    // Periods of 2, 3, 5 and 7 give every mixture of what is stored, expected, written and consumed.
    let (mut groups, mut made, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for ((grain, n), inbox) in numbered().zip(&inboxes) {
        let expected = [Expected::NoRecord, Expected::Record(n), Expected::Record(-1)];
        let mut change = full_change(grain, expected[n as usize % 3], n + 5000);
        change.consumed.push(if n % 7 == 0 { -1 } else { inbox[0].id });
        let mut new = Contents::full(n + 5000, &[n + 5000]);
        if n % 5 == 0 {
            (change.record, new.record) = (RecordChange::Delete, None);
        }
        let old = record(n).filter(|_| n % 2 == 0);
        let holds = n % 7 != 0 && n % 3 == i64::from(old.is_some());
        groups.push(Group::new(vec![change], vec![message(grain, n + 5000)]));
        made.push(holds);
        after.push(if holds {
            new
        } else {
            Contents { record: old, inbox: vec![n], ..<_>::default() }
        });
    }
    let results = run.commit_all(&groups).await;
    assert!(results == made, "each group of a batch must be judged alone, and reported in order");

    let mut records = run.store.records(&run.kinds[0], None, FULL_BATCH).await.must();
    let keys = Vec::from_iter(grains.iter().map(|grain| (grain.clone(), vec![1])));
    let ranges = Vec::from_iter(grains.iter().map(|grain| whole_table(grain, TABLE)));
    let (receipts, rows) = (store.receipts(&keys).await.must(), store.rows(&ranges).await.must());
    let inboxes = store.messages(&grains, &[], 9).await.must();
    let found = grains.iter().zip(receipts).zip(rows).zip(inboxes);
    let found = found.map(|(((grain, receipt), rows), inbox)| {
        let place = records.iter().position(|(key, _)| key == grain.key());
        let record = place.map(|place| records.swap_remove(place).1);
        Contents { record, receipt, rows, inbox: inbox.iter().map(|found| found.time).collect() }
    });
    assert!(found.eq(after), "a full batch must be read back, in the order of each read's items");
}

pub(crate) async fn extremes(run: &Run<'_>) {
    let (key, name) = (noise(LARGEST_KEY), "n".repeat(128));
    let grain = GrainId::new(&*run.kinds[4], &*key);
    let mut expected = Expected::NoRecord;
    for (revision, version, time, data) in
        [(i64::MIN, u32::MAX, i64::MAX, noise(LARGEST)), (i64::MAX, 0, 0, Vec::new())]
    {
        let mut change = change(&grain, expected, revision);
        let (receipt, new) = (Receipt::new(time, &*data), Row { version, ..row(1) });
        let new = Row { key: key[..].into(), data: data[..].into(), ..new };
        change.record = RecordChange::Put(version, data[..].into());
        change.consumed = run.inbox(&grain).await.iter().map(|message| message.id).collect();
        change.receipts.insert(key.clone(), receipt.clone());
        change.tables.entry(name.clone()).or_default().rows.insert(key.clone(), Some(new.clone()));
        let group = Group::new(vec![change], vec![NewMessage::new(grain.clone(), time, &*data)]);
        assert!(run.commit(group).await, "a group at the limits must be made");
        expected = Expected::Record(revision);

        let inbox = run.inbox(&grain).await;
        let is_read_back = [
            run.read(&grain).await == Some(Record::new(revision, version, &*data)),
            matches!(&inbox[..], [message] if message.time == time && *message.body == *data),
            run.receipt(&grain, &key).await == Some(receipt),
            run.rows(whole_table(&grain, &name)).await == [(key.clone(), new)],
        ];
        assert_eq!(is_read_back, [true; 4], "a record, message, receipt and row at the limits");
    }
}
