//! `bank`: 200 tellers move money between 1,000 account actors.
//!
//! This follows the Savina suite's Bank Transaction. A teller asks the paying account, which asks
//! the receiving one from inside its turn and takes no other message until that has answered. Money
//! only moves to a higher account number, so no cycle can form. The transfers are drawn from a fixed
//! seed before the clock starts, and every balance is checked after it stops. The figure is for
//! one transfer, which is two asks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;

use super::roster::Roster;
use crate::{
    behavior::AsyncBehavior,
    frameworks::{Framework, Workload},
    row::Row,
    stage::Threads,
};

const ACCOUNTS: usize = 1_000;
const TELLERS: u64 = 200;
const TRANSFERS_PER_ITERATION: u64 = 5_000;
const OPENING_BALANCE: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub(super) struct Bank;

impl Workload for Bank {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_timed(F::NAME, TRANSFERS_PER_ITERATION, |threads, iterations| {
            time_transfers::<F>(threads, Plan::draw(iterations * TRANSFERS_PER_ITERATION / TELLERS))
        });
    }
}

struct Transfer {
    from: usize,
    to: usize,
    amount: u64,
}

struct Plan {
    by_teller: Vec<Vec<Transfer>>,
    closing_balances: Vec<u64>,
}

impl Plan {
    fn draw(transfers_each: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut closing_balances = vec![OPENING_BALANCE; ACCOUNTS];
        let mut draw = || {
            let one = random.usize(..ACCOUNTS);
            let other = (one + random.usize(1..ACCOUNTS)) % ACCOUNTS;
            let (from, to, amount) = (one.min(other), one.max(other), random.u64(1..1_000));
            closing_balances[from] -= amount;
            closing_balances[to] += amount;
            Transfer { from, to, amount }
        };
        let by_teller =
            (0..TELLERS).map(|_| (0..transfers_each).map(|_| draw()).collect()).collect();
        Self { by_teller, closing_balances }
    }
}

enum Message {
    Pay { to: usize, amount: u64 },
    Receive(u64),
    Balance,
}

struct Account<F: Framework> {
    bank: Arc<Roster<F, Self>>,
    balance: u64,
}

impl<F: Framework> AsyncBehavior for Account<F> {
    type Message = Message;

    async fn handle(&mut self, message: Message) -> u64 {
        match message {
            Message::Pay { to, amount } => {
                self.balance -= amount;
                self.bank.ask(to, Message::Receive(amount)).await;
            }
            Message::Receive(amount) => self.balance += amount,
            Message::Balance => {}
        }
        self.balance
    }
}

fn time_transfers<F: Framework>(threads: Threads, plan: Plan) -> Duration {
    F::STAGE.run(threads, |tasks| async move {
        let open = |_, bank| Account { bank, balance: OPENING_BALANCE };
        let bank = Roster::<F, Account<F>>::spawn(ACCOUNTS, open).await;
        expect_balances(&bank, &[OPENING_BALANCE; ACCOUNTS]).await;

        let start = Instant::now();
        let mut tellers = Vec::new();
        for transfers in plan.by_teller {
            let bank = bank.clone();
            tellers.push(tasks.spawn(async move {
                for Transfer { from, to, amount } in transfers {
                    bank.ask(from, Message::Pay { to, amount }).await;
                }
            }));
        }
        join_all(tellers).await;
        let elapsed = start.elapsed();

        expect_balances(&bank, &plan.closing_balances).await;
        elapsed
    })
}

async fn expect_balances<F: Framework>(bank: &Roster<F, Account<F>>, balances: &[u64]) {
    for (account, &balance) in balances.iter().enumerate() {
        assert_eq!(
            bank.ask(account, Message::Balance).await,
            balance,
            "transfers were lost or repeated"
        );
    }
}
