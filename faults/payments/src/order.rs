//! What callers ask for, and what then travels between grains.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// The accounts below this pay only each other, all the time, so each pair has many messages under way.
pub(crate) const BUSY_ACCOUNTS: u64 = 4;
/// Every tip has this amount, since an operator who discards one cannot see its arguments.
pub(crate) const TIP: u64 = 7;
pub(crate) const TICK: Duration = Duration::from_millis(2);
/// The other accounts in use at one time. The window slides, so new accounts without a record keep coming,
/// and only a sweep wakes those that a fault has left behind.
const WINDOW: u64 = 32;
const TICKS_PER_ACCOUNT: u64 = 16;

/// The time since the Unix epoch, which delayed messages go by.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970")
}

pub(crate) fn current_tick() -> u64 {
    (now().as_millis() / TICK.as_millis()) as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Route {
    Direct,
    /// Direct too, but an operator may discard it.
    Tip,
    Relayed,
    Delayed(Duration),
    Escrowed(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) id: u64,
    /// Whether the id is also its idempotency key.
    pub(crate) is_keyed: bool,
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) cents: u64,
    pub(crate) route: Route,
}

impl Order {
    /// Each tick has one, so callers in any process repeat each other's keys without a word between them.
    pub(crate) fn keyed(tick: u64) -> Self {
        Self::new(tick, tick, true)
    }

    pub(crate) fn plain(rng: &mut Rng) -> Self {
        Self::new(rng.u64(1 << 63..), current_tick(), false)
    }

    fn new(id: u64, tick: u64, is_keyed: bool) -> Self {
        let mut rng = Rng::with_seed(id);
        let is_busy = rng.u8(..3) == 0;
        let (from, to) = if is_busy {
            (rng.u64(..BUSY_ACCOUNTS), rng.u64(..BUSY_ACCOUNTS))
        } else {
            let from = tick / TICKS_PER_ACCOUNT + rng.u64(..WINDOW);
            (from, from + rng.u64(..4))
        };
        let delay = Duration::from_micros(rng.u64(..1_500_000));
        let route = match rng.u8(..8) {
            0 => Route::Relayed,
            1 => Route::Delayed(delay),
            2 => Route::Escrowed(delay),
            3 | 4 if is_busy => Route::Tip,
            _ => Route::Direct,
        };
        // The busy accounts are not to run dry, and the others are to refuse some orders.
        let most = if is_busy { 10 } else { 500 };
        let cents = if route == Route::Tip { TIP } else { rng.u64(1..most) };
        Self { id, is_keyed, from, to, cents, route }
    }
}

/// An order that its payer has accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Payment {
    pub(crate) order: Order,
    /// Counts the payments from this payer to this payee.
    pub(crate) number: u64,
    pub(crate) sent: Duration,
}

/// Each holds something that a second run of the order would most likely change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Answer {
    Paid { place: u64 },
    Refused { balance: u64 },
}
