//! A grain's state, from its field to the store.
//!
//! - `stored.rs`: the field, which notices changes.
//! - `pipeline.rs`: one activation's commits, and the replies that are held for them. Start here.
//! - `storage.rs`: the silo's one user of the store, which batches loads and commits.
//! - `admission.rs` and `backlog.rs`: load shedding and backpressure when the store is slow.

mod admission;
mod backlog;
mod batches;
mod dirty_turns;
mod identity;
#[cfg(all(test, actors_loom))]
mod models;
mod pipeline;
mod storage;
mod stored;

pub(crate) use self::{
    backlog::{Backlog, BacklogEntry},
    batches::serve_in_batches,
    identity::Identity,
    pipeline::{CommitPipeline, PipelineStatus, StateFormat},
    storage::Storage,
};
pub use self::{pipeline::Downgrade, stored::Stored};
