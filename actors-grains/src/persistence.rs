//! A grain's state, from its field to the store.
//!
//! - `stored.rs`: the field, which notices changes.
//! - `pipeline.rs`: one activation's commits, and the replies that are held for them. Start here.
//! - `effects.rs`: the messages, receipts and rows that are committed with the state.
//! - `receipts.rs`: what an activation knows of the idempotency keys that are in use.
//! - `storage.rs`: the silo's one user of the store, which batches loads and commits.
//! - `admission.rs` and `backlog.rs`: load shedding and backpressure when the store is slow.

mod admission;
mod backlog;
mod batches;
mod dirty_turns;
mod effects;
mod identity;
#[cfg(all(test, actors_loom))]
mod models;
mod pipeline;
mod receipts;
mod storage;
mod stored;

#[cfg(feature = "_simulation")]
pub(crate) use self::pipeline::as_group;
pub(crate) use self::{
    backlog::{Backlog, BacklogEntry},
    batches::serve_in_batches,
    effects::add_beneath,
    identity::Identity,
    pipeline::{
        CommitPipeline, MessageTurns, Outcome, Owner, PipelineStatus, StateFormat, WholeTurn,
    },
    receipts::{KeyedAsk, Receipts},
    storage::{Answer, CommitListener, MESSAGES_PER_READ, Storage, TransactionReceipt, groups_of},
};
pub use self::{pipeline::Downgrade, stored::Stored};
