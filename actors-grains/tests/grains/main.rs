//! The silo and its grains, through the public API, on a store that misbehaves on request.

mod account;
mod activation;
mod capture;
mod checkpoints;
mod draining;
mod durability;
mod encoding;
mod handles;
mod keys;
mod leaving;
mod limits;
mod losses;
#[path = "../../../actors-core/tests/actors/open_loop.rs"]
mod open_loop;
mod overload;
mod passivation;
mod records;
mod reminders;
mod reports;
mod rig;
mod shutdown;
mod staying;
mod store_faults;
mod storm;
mod supervised;
mod turns;
mod versions;
mod workers;
