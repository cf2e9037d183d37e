//! The steps as bytes, which every later release must still read.

use std::fmt::Write;

use super::*;
use crate::store::{
    GrainId,
    groups::{Change, Expected, NewMessage, RecordChange, Row},
};

const SAMPLES: &str = include_str!("samples.txt");

fn group() -> Group {
    let mut put = Change::new(GrainId::new("a", [1]), Expected::Record(-1), 2);
    put.record = RecordChange::Put(3, [4].into());
    let table = put.tables.entry("t".into()).or_default();
    table.is_cleared = true;
    table.rows.extend([(vec![1, 5], None), (vec![1, 6], Some(Row::new([6], 7, [8])))]);
    let mut delete = Change::new(GrainId::new("a", [2]), Expected::Record(9), 10);
    (delete.record, delete.clears_tables, delete.fence_expires) = (RecordChange::Delete, true, 11);
    let keep = Change::new(GrainId::new("b", [1]), Expected::Fence(12), 13);
    let mut sends = vec![NewMessage::new(GrainId::new("c", [1]), 14, [15]); 2];
    sends[1].is_delayed = true;
    Group::new(vec![put, delete, keep], sends)
}

fn sample(name: &str) -> Vec<u8> {
    let hex = SAMPLES
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
        .unwrap_or_default();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// Checks that `value` is written as the sample, and gives that.
#[track_caller]
fn written(name: &str, value: &impl Serialize) -> Vec<u8> {
    let bytes = encode(value).unwrap();
    let hex = bytes
        .iter()
        .fold(String::new(), |mut hex, byte| write!(hex, "{byte:02x}").map(|()| hex).unwrap());
    assert!(sample(name) == bytes, "it is now written as: {name} {hex}");
    bytes
}

#[test]
fn each_step_is_written_and_read_as_its_sample() {
    let grains = vec![codec::digest_of_grain("a", &[1])];
    let attempt = Attempt { id: u64::MAX, first: 1, file: "src/a.rs".into(), line: 7, grains };
    let lock =
        (attempt, LockRequest { patience_ms: 1000, time_left_ms: 30_000, is_follow_up: true });
    assert_eq!(decode::<(Attempt, LockRequest)>(&written(LOCK, &lock)).unwrap(), lock);

    let outcomes = [Outcome::Committed, Outcome::Aborted, Outcome::Unknown];
    let releases = written(RELEASE, &outcomes.map(|outcome| Release { attempt: 1, outcome }));
    assert_eq!(decode::<[Release; 3]>(&releases).unwrap().map(|it| it.outcome), outcomes);

    let (group, receipt) = (group(), TransactionReceipt { key: [1].into(), data: vec![2] });
    let commit = written(COMMIT, &CommitRequest::new(&group, Some(&receipt)));
    let (read, receipt) = decode::<CommitRequest<'_>>(&commit).unwrap().into_parts().unwrap();
    assert_eq!(encode(&CommitRequest::new(&read, receipt.as_ref())).unwrap(), commit);
}

#[test]
fn a_group_that_a_store_could_not_take_is_refused() {
    let flaws: [fn(&mut Group); 9] = [
        |group| group.changes.clear(),
        |group| group.changes.reverse(),
        |group| group.changes[1].grain = group.changes[0].grain.clone(),
        |group| group.changes[0].grain = GrainId::new("\0", [1]),
        |group| group.changes[0].fence_expires = -1,
        |group| _ = group.changes[0].tables.insert(String::new(), Default::default()),
        |group| _ = group.changes[0].tables.get_mut("t").unwrap().rows.insert(vec![1; 1025], None),
        |group| group.sends[0].to = GrainId::new("c", []),
        |group| group.sends[0].time = -1,
    ];
    for (index, flaw) in flaws.into_iter().enumerate() {
        let mut group = group();
        flaw(&mut group);
        assert!(WireGroup::of(&group).into_group().is_err(), "{index}");
    }
}

#[test]
fn no_cut_or_changed_byte_makes_reading_panic() {
    let commit = sample(COMMIT);
    let read = |bytes: &[u8]| {
        decode::<CommitRequest<'_>>(bytes).and_then(CommitRequest::into_parts).is_ok()
    };
    assert!(read(&commit));
    for at in 0..commit.len() {
        assert!(!read(&commit[..at]));
        for byte in [0, 0x7f, 0x9f, 0xc0, 0xc6, 0xdd, 0xff] {
            read(&[&commit[..at], &[byte], &commit[at + 1..]].concat());
        }
    }
}
