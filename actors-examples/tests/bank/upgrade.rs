//! Opens a file that the `bank` of release d44e590 left with transfers half done.
//!
//! To make `samples/1/bank.sqlite`, a build of that release's bank was run with `--receipts` on a new file,
//! and got SIGKILL after a few hundred receipts. SQLite then opened and closed the file, to fold its log in.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    thread,
    time::Duration,
};

use actors_examples::bank::{self, ACCOUNTS, Account, AccountId};
use actors_grains::{Store, prelude::*, store::PARTITIONS};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::rig::{
    PATIENCE, SEED, audited_histories, inspector, kill_after, open_bank, program, run,
};

/// That release's type, apart from the upgrade's own copy of it.
#[derive(Default, Serialize, Deserialize)]
struct OldLedger {
    balance: u64,
    sent: BTreeMap<AccountId, u64>,
    received: BTreeMap<AccountId, u64>,
    unconfirmed: BTreeSet<AccountId>,
}

#[derive(Actor, Grain)]
#[grain(name = "account", key = AccountId)]
struct OldAccount(#[state] Stored<OldLedger>);

#[handlers]
impl OldAccount {
    async fn remind(&self, cx: &Context<Self>) -> Result<(), AskError> {
        cx.remind("resend", Schedule::after(Duration::from_secs(3600))).await
    }

    #[on_reminder]
    fn resend(&self) {}
}

fn sample() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bank.db");
    fs::write(&file, include_bytes!("../samples/1/bank.sqlite")).unwrap();
    (folder, file)
}

async fn old_ledgers(file: &Path) -> Vec<OldLedger> {
    let (silo, mut ledgers) = (inspector(file).await, Vec::new());
    for id in 0..ACCOUNTS {
        ledgers.push(silo.peek::<OldAccount>(id).await.unwrap().unwrap());
    }
    silo.shutdown().await.unwrap();
    ledgers
}

/// The cents that `payer` was debited and `payee` was not credited.
fn owed(ledgers: &[OldLedger], payer: AccountId, payee: AccountId) -> u64 {
    let sent = ledgers[payer as usize].sent.get(&payee).unwrap_or(&0);
    sent - ledgers[payee as usize].received.get(&payer).unwrap_or(&0)
}

/// The balances once all that is owed has arrived.
async fn balances_due(file: &Path) -> Vec<u64> {
    let ledgers = &old_ledgers(file).await;
    let owed_to = |payee| (0..ACCOUNTS).map(|payer| owed(ledgers, payer, payee)).sum::<u64>();
    (0..).zip(ledgers).map(|(id, ledger)| ledger.balance + owed_to(id)).collect()
}

/// Ledgers of the new version cannot be read here, and do not count.
async fn unfinished_payers(file: &Path) -> usize {
    let silo = inspector(file).await;
    let page = silo.scan::<OldAccount>().next_page().await.unwrap().unwrap();
    silo.shutdown().await.unwrap();
    page.iter().flatten().filter(|(_, ledger)| !ledger.unconfirmed.is_empty()).count()
}

async fn reminders(file: &Path) -> usize {
    let (store, partitions) =
        (SqliteStore::open(file).await.unwrap(), Vec::from_iter(0..PARTITIONS));
    let reminders = store.next_reminders(&["account"], &partitions, 1000).await.unwrap();
    store.close().await.unwrap();
    reminders.len()
}

async fn assert_upgraded(file: &Path, balances: &[u64]) {
    assert_eq!(reminders(file).await, 0);
    let silo = open_bank(file).await;
    audited_histories(&silo).await;
    for (id, &balance) in (0..ACCOUNTS).zip(balances) {
        let ledger = silo.peek::<Account>(id).await.unwrap().unwrap();
        assert_eq!(ledger.opening_balance, balance, "account {id}");
    }
    silo.shutdown().await.unwrap();
}

#[tokio::test]
async fn the_sample_has_transfers_at_every_stage() {
    let (_folder, file) = &sample();
    let ledgers = &old_ledgers(file).await;
    let unconfirmed = (0..).zip(ledgers).flat_map(|(payer, ledger)| {
        ledger.unconfirmed.iter().map(move |&payee| owed(ledgers, payer, payee))
    });
    let (credited, not_credited): (Vec<_>, Vec<_>) = unconfirmed.partition(|&cents| cents == 0);
    assert_eq!((not_credited.len(), credited.len(), reminders(file).await), (83, 92, 50));
}

#[tokio::test]
async fn each_payee_gets_what_it_is_owed_and_business_goes_on() {
    let (_folder, file) = &sample();
    let balances = &balances_due(file).await;
    run(&mut program(file, "0s"), 0);
    assert_upgraded(file, balances).await;

    // Two accounts are now of the new version, and the rest of the old.
    let silo = open_bank(file).await;
    silo.grain::<Account>(48_u32).transfer(49, 1).await.unwrap().unwrap();
    silo.shutdown().await.unwrap();
    for _ in 0..2 {
        run(&mut program(file, "100ms"), 0);
        assert_upgraded(file, balances).await;
    }
}

/// Kills the program once it has written `bytes` to SQLite's log. A whole upgrade writes about a million.
fn crash(file: &Path, bytes: u64) {
    let mut child = program(file, "10m").stdout(Stdio::null()).spawn().unwrap();
    let logged = || fs::metadata(file.with_extension("db-wal")).map_or(0, |log| log.len());
    while logged() < bytes && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_micros(200));
    }
    kill_after(Duration::ZERO, child);
}

#[tokio::test]
async fn sigkill_during_the_upgrade_changes_no_outcome() {
    let (mut random, mut caught) = (fastrand::Rng::with_seed(SEED), 0);
    for _ in 0..3 {
        let (_folder, file) = &sample();
        let (balances, at_first) = (&balances_due(file).await, unfinished_payers(file).await);
        for _ in 0..10 {
            crash(file, random.u64(1..200_000));
            caught += usize::from((1..at_first).contains(&unfinished_payers(file).await));
        }
        run(&mut program(file, "0s"), 0);
        assert_upgraded(file, balances).await;
    }
    assert!(caught > 0, "no kill came in the middle of the upgrade");
}

/// The sample's reminders are overdue, and lapse by themselves.
#[tokio::test]
async fn a_reminder_that_is_not_due_is_removed_even_if_its_account_has_no_record() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    let silo = Silo::builder().store(SqliteStore::open(file).await.unwrap());
    let silo = silo.grain(|ledger, _| OldAccount(ledger)).start().await.unwrap();
    silo.grain::<OldAccount>(7_u32).remind().await.unwrap().unwrap();
    silo.shutdown().await.unwrap();

    assert_eq!(reminders(file).await, 1);
    run(&mut program(file, "0s"), 0);
    assert_eq!(reminders(file).await, 0);
}

#[tokio::test]
async fn without_the_upgrade_a_half_done_ledger_is_refused() {
    let (_folder, file) = &sample();
    let error = bank::audit(&open_bank(file).await, PATIENCE).await.unwrap_err();
    assert!(error.to_string().contains("call `bank::upgrade` first"), "{error}");
}
