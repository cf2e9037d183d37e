//! Kills the program under load, and checks what it leaves in its file.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
    time::Duration,
};

use actors_examples::bank::{self, ALL_THE_MONEY, AccountId, Entry};

use crate::rig::{SEED, audited_histories, inspector, kill_after, open_bank, program, run};

const ROUNDS: usize = 8;

/// Kills the program `delay` after its first `lines` lines, and gives all that it printed.
fn crash(file: &Path, lines: usize, delay: Duration) -> Vec<String> {
    let mut child = program(file, "10m").arg("--receipts").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut printed: Vec<_> = output.by_ref().take(lines).collect();
    // Receipts follow commits, so without a delay every kill would come at the same point of one.
    kill_after(delay, child);
    printed.extend(output);
    printed
}

/// The answered transfers, by payer and number of the entry.
#[derive(Default)]
struct Receipts(BTreeMap<(usize, usize), Entry>);

impl Receipts {
    fn add(&mut self, printed: &[String]) {
        for line in printed.iter().filter(|line| line.starts_with("receipt:")) {
            let numbers: Vec<u64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
            let [payer, payee, cents, number] = numbers[..] else { panic!("bad receipt: {line}") };
            let entry = Entry::Paid { payee: payee as AccountId, cents };
            let earlier = self.0.insert((payer as usize, number as usize), entry);
            assert_eq!(earlier, None, "{line} took the place of a transfer that was lost");
        }
    }

    fn assert_in(&self, histories: &[Vec<Entry>]) {
        for (&(payer, number), entry) in &self.0 {
            assert_eq!(histories[payer].get(number), Some(entry), "entry {number} of {payer}");
        }
    }
}

#[tokio::test]
async fn sigkill_loses_no_money_and_no_answered_transfer() {
    let folder = tempfile::tempdir().unwrap();
    let (file, copy) = (&folder.path().join("bank.db"), &folder.path().join("copy.db"));
    let (mut random, mut receipts) = (fastrand::Rng::with_seed(SEED), Receipts::default());
    let mut half_done = 0;
    for _ in 0..ROUNDS {
        let under_load = (random.usize(5..400), random.u64(..20_000));
        let while_recovering = (0, random.u64(..100_000));
        for (lines, micros) in [under_load, while_recovering] {
            receipts.add(&crash(file, lines, Duration::from_micros(micros)));
            let silo = inspector(file).await;
            half_done += bank::waiting_deposits(&silo).await.unwrap();
            silo.shutdown().await.unwrap();

            // A copy is audited, so that the next run of the program has to recover too.
            fs::copy(file, copy).unwrap();
            let silo = open_bank(copy).await;
            receipts.assert_in(&audited_histories(&silo).await);
            silo.shutdown().await.unwrap();
        }
    }
    assert!(half_done > 0, "no kill caught a transfer half done");
    assert!(receipts.0.len() >= ROUNDS);

    let printed = run(&mut program(file, "100ms"), 0);
    let balanced = format!("the money adds up: {ALL_THE_MONEY} cents in accounts");
    assert_eq!(printed.matches(&balanced).count(), 2, "{printed}");
}

#[tokio::test]
async fn a_run_without_a_crash_leaves_two_entries_for_each_receipt() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    let printed = run(program(file, "300ms").arg("--receipts"), 0);
    let mut receipts = Receipts::default();
    receipts.add(&printed.lines().map(str::to_owned).collect::<Vec<_>>());

    let histories = audited_histories(&open_bank(file).await).await;
    receipts.assert_in(&histories);
    assert_eq!(histories.concat().len(), 2 * receipts.0.len());
    assert!(!receipts.0.is_empty());
}
