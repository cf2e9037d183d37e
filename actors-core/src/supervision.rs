//! Restarts from a factory, and trees of supervised actors.

mod driver;
mod keeper;
mod leash;
mod member;
mod policy;
mod report;
mod supervised;
mod supervisor;

pub use self::{
    policy::Strategy,
    report::{KilledChild, StopReport},
    supervised::{Built, Supervised},
    supervisor::Supervisor,
};
