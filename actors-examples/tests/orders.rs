//! Kills the program `orders` under load, and has each next run repeat every request.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
};

const REQUESTS: usize = 1200;
const SIGKILL: i32 = 9;

/// Adds the orders that were placed, and checks that each has the total that it had before.
fn note_orders(totals: &mut BTreeMap<String, String>, printed: &[String]) {
    for (order, answer) in printed.iter().filter_map(|line| line.split_once(": ")) {
        if answer.ends_with(" cents") || totals.contains_key(order) {
            assert_eq!(totals.entry(order.into()).or_insert(answer.into()), answer, "{order}");
        }
    }
}

#[test]
fn sigkill_and_repeated_requests_oversell_nothing_and_charge_nobody_twice() {
    let folder = tempfile::tempdir().unwrap();
    let (mut totals, mut random) = (BTreeMap::new(), fastrand::Rng::with_seed(7));
    let mut run = |requests: usize, kill_after: Option<usize>| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_orders"));
        program.arg(folder.path().join("orders.db")).arg(requests.to_string());
        let mut child = program.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut printed = Vec::from_iter(output.by_ref().take(kill_after.unwrap_or(usize::MAX)));
        kill_after.inspect(|_| child.kill().unwrap());
        printed.extend(output);
        let status = child.wait().unwrap();
        assert!(if kill_after.is_some() {
            status.signal() == Some(SIGKILL)
        } else {
            status.success()
        });
        assert!(printed[0].starts_with("the books add up"), "{}", printed[0]);
        note_orders(&mut totals, &printed);
        printed
    };
    for round in 1..=5 {
        run(1_000_000, Some(round * 150 + random.usize(..100)));
    }
    let mut printed = run(REQUESTS, None);
    assert!(printed.iter().any(|line| line.ends_with("sold out")));
    let stored = printed.pop().unwrap();
    let stored: usize = stored.split(' ').find_map(|word| word.parse().ok()).unwrap();
    // A run that was killed may have come further than the last one, and not have said so.
    assert!(stored >= totals.len() && totals.len() > REQUESTS / 2, "{stored}, {}", totals.len());
}
