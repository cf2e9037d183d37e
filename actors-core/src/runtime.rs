//! The Tokio task that runs an actor.
//!
//! Start with `lifecycle`, which takes an actor from its start to its end, and `turn_loop`, which runs its
//! messages. Both are methods of the `Runner`, which is everything that the task owns.

mod batch;
mod blocking;
mod caller_runs;
mod compact_task;
mod feeds;
mod guarded;
mod hooks;
mod hosted;
mod lender;
mod lifecycle;
mod overlap;
mod overlapping_turn;
mod own_thread;
mod plain_turns;
mod pool_worker;
mod runner;
mod scheduler;
mod shutdown_watch;
mod start_timeout;
mod sync_task;
mod turn;
mod turn_hooks;
mod turn_loop;

pub(crate) use self::{
    caller_runs::CallerRuns,
    compact_task::{CompactTask, spawn_runner},
    feeds::{Feed, FeedSource},
    hooks::log_failure,
    lender::Lender,
    lifecycle::run,
    pool_worker::{IdleWorkers, PoolState, PoolWorker},
    runner::{drain_to_dead_letters, spawn_task},
    sync_task::is_all_sync,
};
pub use self::{
    feeds::Task,
    lifecycle::{Exit, Lifecycle, launch},
    runner::Runner,
    turn_hooks::{InFlight, NextStep, OverlapLimit, TurnHooks},
};
