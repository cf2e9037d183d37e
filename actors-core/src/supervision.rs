//! Restarts from a factory, pools, groups, and trees of supervised actors.
//!
//! A failed actor restarts itself, in `restarter`. Under a supervisor it first reports through its `link`,
//! and the supervisor's `task` decides who restarts with it, and when.

mod child;
mod child_info;
mod group;
mod link;
mod member;
mod own_children;
mod pool;
mod report;
mod restarter;
mod service;
mod shared;
mod supervisor;
mod task;

pub use self::{
    child_info::ChildInfo,
    group::Group,
    report::{KilledChild, StopReport},
    service::{Service, ServiceEnd, adopt_service},
    supervisor::Supervisor,
};
