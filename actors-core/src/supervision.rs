//! Restarts from a factory, pools, and trees of supervised actors.
//!
//! A failed actor restarts itself, in `restarter`. Under a supervisor it first reports through its `link`,
//! and the supervisor's `task` decides who restarts with it, and when.

mod child;
mod link;
mod own_children;
mod pool;
mod report;
mod restarter;
mod supervisor;
mod task;

pub use self::{
    report::{KilledChild, StopReport},
    supervisor::Supervisor,
};
