//! A grain's state, from its field to the store.

mod admission;
mod backlog;
mod batcher;
mod dirty_turns;
mod identity;
mod pipeline;
mod storage;
mod stored;

pub(crate) use self::{
    backlog::{Backlog, BacklogEntry, FULL_BACKLOG},
    batcher::{Queue, batcher},
    identity::Identity,
    pipeline::{CommitPipeline, PipelineStatus, StateFormat},
    storage::{Storage, new_revision},
};
pub use self::{pipeline::Downgrade, stored::Stored};
