//! The load on one silo: callers who order payments, and an operator who discards tips.

use std::time::Duration;

use actors_grains::prelude::*;
use fastrand::Rng;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    account::{Account, TIP_HANDLER},
    journal::{Event, Journal},
    order::{Answer, BUSY_ACCOUNTS, Order, TICK, current_tick},
};

const CALLERS: usize = 24;
const TIMEOUT: Duration = Duration::from_secs(2);
/// How old a repeated key may be. It spans the restart of a killed process.
const REPEATS_WITHIN: Duration = Duration::from_secs(1);

/// Runs until it is dropped, which cancels the calls that are under way.
#[derive(Debug)]
pub struct Load {
    _tasks: JoinSet<()>,
}

impl Load {
    /// Each caller waits for `pause` after each call.
    pub fn start(silo: &Silo, journal: &Journal, pause: Duration, mut rng: Rng) -> Self {
        let mut tasks = JoinSet::new();
        for _ in 0..CALLERS {
            tasks.spawn(caller(silo.clone(), journal.clone(), pause, rng.fork()));
        }
        tasks.spawn(operator(silo.clone(), journal.clone(), pause, rng));
        Self { _tasks: tasks }
    }
}

async fn caller(silo: Silo, journal: Journal, pause: Duration, mut rng: Rng) {
    let oldest = (REPEATS_WITHIN.as_millis() / TICK.as_millis()) as u64;
    let mut retry = None;
    loop {
        let order = retry.unwrap_or_else(|| match rng.u8(..4) {
            0 => Order::keyed(current_tick()),
            1 => Order::keyed(current_tick() - rng.u64(..oldest)),
            _ => Order::plain(&mut rng),
        });
        // Some callers give up while their call runs.
        let timeout = if rng.u8(..16) == 0 { Duration::from_millis(2) } else { TIMEOUT };
        let outcome = call(&silo, &journal, order, timeout).await;
        // The audit repeats the keys that are given up here.
        retry = (order.is_keyed && outcome.is_err() && rng.bool()).then_some(order);
        sleep(pause).await;
    }
}

pub(crate) async fn call(
    silo: &Silo,
    journal: &Journal,
    order: Order,
    timeout: Duration,
) -> Result<Answer, AskError> {
    let (id, payer) = (order.id, silo.grain::<Account>(order.from));
    journal.record(&Event::Called(order));
    let outcome = match order.is_keyed {
        true => payer.pay(order).once(id).timeout(timeout).await,
        false => payer.pay(order).timeout(timeout).await,
    };
    journal.record(&match &outcome {
        Ok(answer) => Event::Answered { id, answer: *answer },
        Err(error) => Event::Failed { id, failure: error.into() },
    });
    outcome
}

/// Races with delivery. A discard changes no revision, so only the store's condition on consumed messages
/// keeps the receiver from committing a tip that is gone.
async fn operator(silo: Silo, journal: Journal, pause: Duration, mut rng: Rng) {
    loop {
        sleep(pause + Duration::from_millis(rng.u64(..40))).await;
        // The other half stay undisturbed by the reloads that this causes.
        let account = rng.u64(..BUSY_ACCOUNTS / 2);
        let Ok(inbox) = silo.inbox::<Account>(account).await else { continue };
        let tips = Vec::from_iter(inbox.iter().filter(|message| message.handler() == TIP_HANDLER));
        let Some(id) = rng.choice(tips).map(|tip| tip.id()) else { continue };
        journal.record(&Event::Discarding { account });
        if let Ok(was_there) = silo.discard::<Account>(account, id).await {
            journal.record(&Event::Discarded { account, message: format!("{id:?}"), was_there });
        }
    }
}
