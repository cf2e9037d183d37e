//! The grains that are in a silo's memory, and how a call finds one.

mod activation;
mod catalog;
mod context;
mod grain_type;
pub(crate) mod route;
mod serve;
mod silo_shared;
mod sweeper;

pub(crate) use self::{
    catalog::{AnyGrainType, Catalog, SiloOwner},
    grain_type::{GrainType, PassivationLimits},
    silo_shared::{Phase, SiloShared},
};
pub use self::{context::GrainContext, grain_type::shard_of, serve::Served};
