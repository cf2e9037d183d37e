//! The grains that are in a silo's memory, and how a call reaches one.
//!
//! A call takes this path:
//!
//! 1. `catalog.rs` finds the [`GrainType`] when the handle is made.
//! 2. `route.rs` stands behind the handle, and sends each call here or to another silo.
//! 3. `grain_type.rs` finds the key's activation in its table, or makes one.
//! 4. `activation/lifecycle.rs` loads the state and runs the turns, with `activation/turn_hooks.rs`.
//! 5. `activation.rs` hands the reply to the commit pipeline.
//!
//! A call from another silo enters through `serve.rs`, in place of step 2. These parts name each other
//! by nature: an activation has a handle to itself, and a handle can activate.

mod activation;
mod catalog;
mod context;
mod grain_type;
#[cfg(feature = "admin")]
pub(crate) mod managed;
mod once;
pub(crate) mod route;
mod send;
mod serve;
mod silo_shared;
mod sweeper;
mod transaction;

#[cfg(any(feature = "admin", all(test, not(actors_loom))))]
pub(crate) use self::activation::Repair;
pub(crate) use self::{
    catalog::{AnyGrainType, Catalog},
    grain_type::{GrainType, PassivationLimits},
    silo_shared::{SiloOwner, SiloShared},
};
pub use self::{
    context::GrainContext,
    once::{GrainCall, OnceCall},
    serve::Served,
    transaction::{OnceTransaction, Participants, Transaction, Tx},
};
