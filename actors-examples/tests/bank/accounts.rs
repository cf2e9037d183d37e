//! Transfers, histories and the audit, in memory.

use actors_examples::bank::{
    self, ACCOUNTS, Account, AccountId, AuditError, Entry, Ledger, TransferError,
};
use actors_grains::prelude::*;

use crate::rig::{PATIENCE, audited_histories};

async fn open(store: &MemoryStore) -> Silo {
    bank::register(Silo::builder().store(store.clone())).start().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_latest_entries_come_newest_first() {
    let silo = open(&MemoryStore::new()).await;
    let [payer, payee] = [0, 1].map(|id: AccountId| silo.grain::<Account>(id));
    // More than fit in one answer, so that the audit has to page.
    for number in 0..1001 {
        assert_eq!(payer.transfer(1, number % 100).await.unwrap(), Ok(number));
    }
    assert_eq!(bank::audit(&silo, PATIENCE).await.unwrap().entries, 2002);
    let received = |cents| Entry::Received { payer: 0, cents };
    assert_eq!(payee.latest(2).await.unwrap().unwrap(), [(1000, received(0)), (999, received(99))]);
    assert_eq!(payer.latest(usize::MAX).await.unwrap().unwrap().len(), 1000);
}

#[tokio::test(start_paused = true)]
async fn an_account_can_pay_itself() {
    let silo = open(&MemoryStore::new()).await;
    silo.grain::<Account>(7_u32).transfer(7, 25).await.unwrap().unwrap();
    assert_eq!(audited_histories(&silo).await[7].len(), 2);
}

#[tokio::test]
async fn a_refused_transfer_stores_nothing() {
    let silo = open(&MemoryStore::new()).await;
    let transfer = async |payer: AccountId, payee, cents| {
        silo.grain::<Account>(payer).transfer(payee, cents).await.unwrap().unwrap_err()
    };
    assert_eq!(transfer(0, 1, u64::MAX).await, TransferError::InsufficientFunds);
    assert_eq!(transfer(0, ACCOUNTS, 1).await, TransferError::NoSuchAccount(ACCOUNTS));
    assert_eq!(transfer(ACCOUNTS, 0, 1).await, TransferError::NoSuchAccount(ACCOUNTS));
    assert_eq!(silo.keys::<Account>().next_page().await.unwrap(), None);
}

/// A bank in which the next commit of `account` fails, since another silo has written its record.
async fn bank_with_a_stale(account: AccountId) -> Silo {
    let store = MemoryStore::new();
    let silo = open(&store).await;
    silo.grain::<Account>(account).started().await.unwrap();
    forge(&store, account, Ledger::default()).await;
    silo
}

#[tokio::test(start_paused = true)]
async fn a_debit_that_is_not_committed_credits_nobody() {
    let silo = bank_with_a_stale(0).await;
    silo.grain::<Account>(0_u32).transfer(1, 25).await.unwrap_err();
    assert_eq!(audited_histories(&silo).await.concat(), []);
}

#[tokio::test(start_paused = true)]
async fn a_credit_that_is_not_committed_is_delivered_again() {
    let silo = bank_with_a_stale(1).await;
    silo.grain::<Account>(0_u32).transfer(1, 25).await.unwrap().unwrap();
    assert_eq!(audited_histories(&silo).await[1], [Entry::Received { payer: 0, cents: 25 }]);
}

#[tokio::test(start_paused = true)]
async fn a_transfer_with_a_key_outlasts_a_failed_commit_and_is_made_once() {
    let silo = bank_with_a_stale(0).await;
    for _ in 0..2 {
        assert_eq!(silo.grain::<Account>(0_u32).transfer(1, 25).once("rent").await.unwrap(), Ok(0));
    }
    assert_eq!(audited_histories(&silo).await[0], [Entry::Paid { payee: 1, cents: 25 }]);
}

/// Writes an account's ledger behind the bank's back.
#[derive(Actor, Grain)]
#[grain(name = "account", key = AccountId)]
struct Forger(#[state(version = 2)] Stored<Ledger>);

#[handlers]
impl Forger {
    fn set(&mut self, ledger: Ledger) {
        *self.0 = ledger;
    }

    fn pay(&self, payee: AccountId, cx: &Context<Self>) {
        cx.send(cx.grain::<Self>(payee).set(Ledger::default()));
    }
}

async fn forger(store: &MemoryStore) -> Silo {
    let silo = Silo::builder().store(store.clone()).grain(|ledger, _| Forger(ledger));
    silo.start().await.unwrap()
}

async fn forge(store: &MemoryStore, id: AccountId, ledger: Ledger) {
    let silo = forger(store).await;
    silo.grain::<Forger>(id).set(ledger).await.unwrap();
    silo.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_forged_ledger_fails_the_audit() {
    let new = Ledger::default();
    for (id, ledger, complaint) in [
        (3, Ledger { balance: 1, ..new }, "account 3 does not agree with its history"),
        (4, Ledger { entries: 1, ..new }, "account 4 does not agree with its history"),
        (ACCOUNTS, new, "there is a ledger for 50, which is no account"),
    ] {
        let store = MemoryStore::new();
        forge(&store, id, ledger).await;
        let error = bank::audit(&open(&store).await, PATIENCE).await.unwrap_err();
        assert_eq!(error.to_string(), complaint);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_never_arrives_fails_the_audit() {
    let store = MemoryStore::new();
    let silo = forger(&store).await;
    // A silo that is shutting down handles the calls that it has, and delivers no message.
    silo.grain::<Forger>(0_u32).started().await.unwrap();
    silo.grain::<Forger>(0_u32).pay(1).tell().await.unwrap();
    silo.shutdown().await.unwrap();

    // An account has no handler for it.
    let outcome = bank::audit(&open(&store).await, PATIENCE).await;
    assert!(matches!(outcome, Err(AuditError::Unfinished(1))), "{outcome:?}");
}
