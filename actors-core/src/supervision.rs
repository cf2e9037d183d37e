//! Restarts from a factory, and trees of supervised actors.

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
