//! What reminders need of a grain type, without knowing which it is.

use std::{pin::Pin, sync::Arc};

use actors_core::{
    __private::{
        host::{BoxError, has_started},
        macros::Reminder,
    },
    AskError, Call,
};

use crate::{Grain, grain::GrainInfo};

/// The outcome of a reminder's tick: whether it was delivered, and what the hook returned.
pub(crate) type TickOutcome = Result<Result<(), BoxError>, AskError>;

/// The call that delivers a tick.
pub(crate) trait TickCall: Future<Output = TickOutcome> + Send {
    fn has_started(&self) -> bool;
}

impl<G: Grain> TickCall for Call<G, Result<(), BoxError>> {
    fn has_started(&self) -> bool {
        has_started(self)
    }
}

/// A grain type that ticks are delivered to.
pub(crate) trait TickTarget: Send + Sync {
    fn info(&self) -> GrainInfo;
    /// `None` if the grain has no `#[on_reminder]`.
    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> Option<Pin<Box<dyn TickCall>>>;
}
