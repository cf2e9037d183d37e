//! The judge objects to each of the anomalies, and to nothing else.

use super::*;
use crate::Access;

/// A committed transaction. Each access has its key and what it saw, and adds if that ends with `id`.
fn entry(id: u64, (began, ended): (u64, u64), accesses: &[(u64, &[u64])]) -> Entry {
    let access = |(key, seen): &(u64, &[u64])| Access::new(*key, seen.last() == Some(&id));
    let operation =
        Operation { id, accesses: accesses.iter().map(access).collect(), style: Style::Commits };
    let outcome = Outcome::Committed(accesses.iter().map(|(_, seen)| seen.to_vec()).collect());
    Entry { operation, began, ended, outcome }
}

fn with(outcome: fn(String) -> Outcome, entry: Entry) -> Entry {
    Entry { outcome: outcome(String::new()), ..entry }
}

#[track_caller]
fn assert_verdict(history: &[&Entry], lists: [&[u64]; 2], words: &str) {
    let history = Vec::from_iter(history.iter().copied().cloned());
    let verdict = check(&history, &(0..).zip(lists.map(<[u64]>::to_vec)).collect());
    let verdict = verdict.err().unwrap_or("fine".to_owned());
    assert!(verdict.contains(words), "{verdict}");
}

#[test]
fn each_anomaly_is_named() {
    let both = entry(1, (0, 1), &[(0, &[1]), (1, &[1])]);
    let unknown = with(Outcome::Unknown, both.clone());
    let sends = Entry {
        operation: Operation {
            accesses: vec![Access::new(1, true).sending_to(0)],
            ..both.operation.clone()
        },
        ..entry(1, (0, 1), &[(1, &[1])])
    };
    let later = |accesses| entry(2, (2, 3), accesses);
    assert_verdict(&[&both, &later(&[(0, &[1, 2]), (1, &[1])])], [&[1, 2], &[1]], "fine");
    assert_verdict(&[&unknown, &later(&[(0, &[])])], [&[1], &[1]], "fine");
    assert_verdict(&[&unknown], [&[], &[]], "fine");
    assert_verdict(&[&unknown], [&[1], &[]], "half a transaction");
    assert_verdict(&[&sends], [&[], &[1]], "half a transaction");
    assert_verdict(&[&both], [&[], &[]], "a lost update");
    assert_verdict(&[&both], [&[1, 1], &[1]], "took effect twice");
    assert_verdict(&[&with(Outcome::Failed, both.clone())], [&[1], &[1]], "what was not committed");
    assert_verdict(&[&unknown, &later(&[(0, &[1])])], [&[], &[]], "a dirty read");
    assert_verdict(&[&both, &later(&[(0, &[])])], [&[1], &[1]], "ended before the start of");
    assert_verdict(
        &[&unknown, &later(&[(0, &[1]), (1, &[])])],
        [&[1], &[1]],
        "1 was seen by 2 did not see",
    );
    assert_verdict(
        &[&both, &entry(1, (2, 3), &[(0, &[1, 1]), (1, &[1])])],
        [&[1], &[1]],
        "two runs of 1",
    );

    let write_skew =
        [entry(1, (0, 2), &[(0, &[1]), (1, &[])]), entry(2, (1, 3), &[(0, &[]), (1, &[2])])];
    assert_verdict(&write_skew.each_ref(), [&[1], &[2]], "1 did not see 2 did not see");
}
