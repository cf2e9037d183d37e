//! A grain's state, from its field to the store.

mod dirt;
mod journal;
mod stored;
mod versions;

pub(crate) use self::journal::{CommitPipeline, PipelineStatus};
pub(crate) use self::versions::restore;
pub use self::{
    stored::Stored,
    versions::{Comparable, Downgrade, Downgraded, OldRecord, downgrade},
};
