//! The silo and its grains, through the public API, on a store that misbehaves on request.

mod account;
mod activation;
mod checkpoints;
mod durability;
mod handles;
mod keys;
mod limits;
mod passivation;
mod records;
mod reminders;
mod rig;
mod shutdown;
mod store_faults;
mod storm;
mod turns;
mod workers;
