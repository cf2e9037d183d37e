//! Kills the `bank` program under load, and checks what it leaves in its file.
#![cfg(unix)]

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    ops::Range,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use actors_examples::bank::{
    self, ACCOUNTS, ALL_THE_MONEY, Account, AccountId, AuditError, TransferError,
};
use actors_grains::{MemoryStore, Silo, SqliteStore};

const SEED: u64 = 0xBA2C;
const ROUNDS: usize = 8;
const SIGKILL: i32 = 9;
const PATIENCE: Duration = Duration::from_secs(20);

fn program(file: &Path, duration: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bank"));
    command.arg("--file").arg(file).args(["--for", duration]);
    command
}

#[track_caller]
fn run(command: &mut Command, exit_code: i32) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{printed}");
    printed
}

/// Kills the program `delay` after its first `lines` lines, and gives all that it printed.
fn crash(file: &Path, lines: usize, delay: Duration) -> Vec<String> {
    let mut child = program(file, "60s").arg("--receipts").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut printed: Vec<_> = output.by_ref().take(lines).collect();
    // Receipts follow commits, so without this every kill would come at the same point of one.
    std::thread::sleep(delay);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL), "it ended by itself: {printed:?}");
    printed.extend(output);
    printed
}

/// With no grain type, it fires no reminder and so shows the file as it was left.
async fn inspector(file: &Path) -> Silo {
    Silo::builder().store(SqliteStore::open(file).await.unwrap()).start().await.unwrap()
}

async fn open_bank(file: &Path) -> Silo {
    let store = SqliteStore::open(file).await.unwrap();
    bank::register(Silo::builder().store(store)).start().await.unwrap()
}

/// For each payer and payee, the part of their running total that each answered transfer took.
#[derive(Default)]
struct Receipts(BTreeMap<(AccountId, AccountId), Vec<Range<u64>>>);

impl Receipts {
    fn add(&mut self, printed: &[String]) {
        for line in printed.iter().filter(|line| line.starts_with("receipt:")) {
            let numbers: Vec<u64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
            let [payer, payee, cents, total] = numbers[..] else { panic!("bad receipt: {line}") };
            let pair = (payer as AccountId, payee as AccountId);
            self.0.entry(pair).or_default().push(total - cents..total);
        }
    }

    async fn assert_stored(&mut self, silo: &Silo, have_arrived: bool) {
        let mut ledgers = Vec::new();
        for id in 0..ACCOUNTS {
            ledgers.push(silo.peek::<Account>(id).await.unwrap().unwrap_or_default());
        }
        for (&(payer, payee), parts) in &mut self.0 {
            parts.sort_by_key(|part| part.start);
            // A later transfer would take the place of a lost one, and hide it in the total.
            let are_distinct = parts.windows(2).all(|two| two[0].end <= two[1].start);
            assert!(are_distinct, "{payer} to {payee}: {parts:?}");
            let stored = match have_arrived {
                true => ledgers[payee as usize].received_from(payer),
                false => ledgers[payer as usize].sent_to(payee),
            };
            assert!(stored >= parts.last().unwrap().end, "{payer} to {payee}: {stored}, {parts:?}");
        }
    }
}

#[tokio::test]
async fn sigkill_loses_no_money_and_no_answered_transfer() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    let (mut random, mut receipts) = (fastrand::Rng::with_seed(SEED), Receipts::default());
    let mut left_to_reminders = 0;
    for _ in 0..ROUNDS {
        let under_load = (random.usize(5..400), random.u64(..20_000));
        let while_recovering = (random.usize(..=1), random.u64(..500_000));
        for (lines, micros) in [under_load, while_recovering] {
            receipts.add(&crash(file, lines, Duration::from_micros(micros)));
            let silo = inspector(file).await;
            let found = bank::audit(&silo).await.unwrap();
            receipts.assert_stored(&silo, false).await;
            silo.shutdown().await.unwrap();

            // A copy is settled, so that the next run of the program has to recover too.
            let copy = &folder.path().join("copy.db");
            std::fs::copy(file, copy).unwrap();
            let silo = open_bank(copy).await;
            let settled = bank::audit_when_settled(&silo, PATIENCE).await.unwrap();
            assert_eq!(settled.in_accounts, ALL_THE_MONEY);
            receipts.assert_stored(&silo, true).await;
            silo.shutdown().await.unwrap();
            left_to_reminders += found.on_the_way;
        }
    }
    assert!(left_to_reminders > 0, "no kill caught a transfer half done");
    assert!(receipts.0.len() >= ROUNDS);

    let printed = run(&mut program(file, "100ms"), 0);
    let balanced =
        format!("{ALL_THE_MONEY} cents in accounts, 0 on the way, 0 deposits unconfirmed");
    assert!(printed.ends_with(&format!("the money adds up: {balanced}\n")), "{printed}");
}

#[tokio::test]
async fn a_credit_with_no_debit_fails_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    run(&mut program(file, "0s"), 0);

    let silo = open_bank(file).await;
    silo.grain::<Account>(3).deposit(4, 1).await.unwrap().unwrap();
    silo.shutdown().await.unwrap();

    let printed = run(&mut program(file, "1s"), 1);
    assert!(printed.contains("does not add up to 5000000 cents: 5000001 cents in"), "{printed}");
    assert!(!printed.contains("customers"), "{printed}");
}

#[tokio::test]
async fn transfers_that_nothing_finishes_fail_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    crash(file, 200, Duration::ZERO);
    let outcome = bank::audit_when_settled(&inspector(file).await, Duration::ZERO).await;
    assert!(matches!(outcome, Err(AuditError::Unfinished(_))), "{outcome:?}");
}

/// A bank in which the next commit of `account` fails, since another silo has written its record.
async fn bank_with_a_stale(account: AccountId) -> Silo {
    let store = MemoryStore::new();
    let start = || bank::register(Silo::builder().store(store.clone())).start();
    let (silo, other) = (start().await.unwrap(), start().await.unwrap());
    silo.grain::<Account>(account).started().await.unwrap();
    other.grain::<Account>(account).deposit(account, 0).await.unwrap().unwrap();
    other.shutdown().await.unwrap();
    silo
}

#[tokio::test(start_paused = true)]
async fn a_debit_that_is_not_committed_credits_nobody() {
    let silo = bank_with_a_stale(0).await;
    silo.grain::<Account>(0).transfer(1, 25).await.unwrap_err();
    tokio::time::sleep(PATIENCE).await;
    assert_eq!(bank::audit(&silo).await.unwrap().in_accounts, ALL_THE_MONEY);
    assert!(silo.peek::<Account>(1).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_credit_that_is_not_committed_is_sent_again() {
    let silo = bank_with_a_stale(1).await;
    silo.grain::<Account>(0).transfer(1, 25).await.unwrap().unwrap();
    bank::audit_when_settled(&silo, PATIENCE).await.unwrap();
    assert_eq!(silo.peek::<Account>(1).await.unwrap().unwrap().received_from(0), 25);
}

#[tokio::test]
async fn a_refused_transfer_stores_nothing() {
    let silo = bank::register(Silo::builder().store(MemoryStore::new())).start().await.unwrap();
    let transfer = async |payer: AccountId, payee, cents| {
        silo.grain::<Account>(payer).transfer(payee, cents).await.unwrap().unwrap_err()
    };
    assert!(matches!(transfer(0, 1, u64::MAX).await, TransferError::InsufficientFunds));
    assert!(matches!(transfer(0, ACCOUNTS, 1).await, TransferError::NoSuchAccount(ACCOUNTS)));
    assert!(matches!(transfer(ACCOUNTS, 0, 1).await, TransferError::NoSuchAccount(ACCOUNTS)));
    assert_eq!(silo.keys::<Account>().next_page().await.unwrap(), None);
}

#[test]
fn bad_arguments_are_named_and_create_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    assert!(run(&mut program(file, "10"), 2).contains("--for \"10\": time unit needed"));
    assert!(run(program(file, "1s").arg("--fast"), 2).contains("\"--fast\" is not an option"));
    assert!(run(program(file, "1s").arg("--file"), 2).contains("\"--file\" needs a value"));
    assert!(!file.exists());
}
