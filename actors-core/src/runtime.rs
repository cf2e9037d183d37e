//! The Tokio task that runs an actor.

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
    hosted::HostedActor,
    turn_hooks::{InFlight, OverlapLimit, TurnHooks},
};
pub(crate) use self::{
    feeds::{Feed, FeedSource},
    lifecycle::Host,
    pool_worker::{IdleWorkers, PoolState, PoolWorker},
    runner::{Runner, drain_to_dead_letters, launch},
    sync_task::SyncTask,
};
