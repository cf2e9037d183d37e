//! The Tokio task that runs an actor.
//!
//! Start with `lifecycle`, which takes an actor from its start to its end, and `turn_loop`, which runs its
//! messages. Both are methods of the `Runner`, which is everything that the task owns.

mod batch;
mod blocking;
mod feeds;
mod guarded;
mod hooks;
mod hosted;
mod lifecycle;
mod overlap;
mod overlapping_turn;
mod pool_worker;
mod runner;
mod scheduler;
mod start_timeout;
mod sync_task;
mod turn;
mod turn_hooks;
mod turn_loop;

pub use self::{
    feeds::Task,
    lifecycle::{Exit, Lifecycle, launch},
    runner::Runner,
    turn_hooks::{InFlight, OverlapLimit, TurnHooks},
};
pub(crate) use self::{
    feeds::{Feed, FeedSource},
    lifecycle::run,
    pool_worker::{IdleWorkers, PoolState, PoolWorker},
    runner::{drain_to_dead_letters, spawn_task},
    sync_task::SyncTask,
};
