//! The field that holds a grain's state.

use std::{
    fmt,
    future::poll_fn,
    ops::{Deref, DerefMut},
    sync::Arc,
    task::Waker,
};

use actors_core::{
    __private::host::{CallError, StateSeen, channel, current_host},
    AskError, ErrorKind,
};
use serde::Serialize;

use super::pipeline::CommitPipeline;
use crate::codec;

/// A grain's stored state. It derefs to the `T`, and any mutable use counts as a change.
///
/// Changes made through a `Cell` or a lock inside the `T` are not noticed.
///
/// ```
/// use actors_grains::prelude::*;
///
/// let mut visits = Stored::new(0_u32);
/// *visits += 1;
/// assert_eq!(*visits, 1);
/// Stored::delete(&mut visits);
/// assert_eq!(*visits, 0);
/// ```
// Not `Default`, or `mem::take` on the field would take the wrapper where its value was meant.
pub struct Stored<T> {
    value: T,
    /// The value is the default, and is to have no record.
    deleted: bool,
    link: Option<Link>,
}

/// Ties a value to one activation, so that one which outlives it can write nothing.
struct Link {
    pipeline: Arc<CommitPipeline>,
    epoch: u64,
}

impl Link {
    #[inline]
    fn mark_dirty(&self) {
        if self.pipeline.epoch() == self.epoch {
            self.pipeline.mark_dirty();
        }
    }
}

/// Assigning to the field drops the old value, and is a change like any other.
impl Drop for Link {
    fn drop(&mut self) {
        self.mark_dirty();
    }
}

impl<T> Stored<T> {
    /// A value that belongs to no grain and is never written, for unit tests.
    pub fn new(value: T) -> Self {
        Self { value, deleted: false, link: None }
    }

    /// Resets the value to its default. Unless it is changed again, the next commit removes the record.
    pub fn delete(this: &mut Self)
    where
        T: Default,
    {
        **this = T::default();
        this.deleted = true;
    }

    pub(crate) fn linked(value: T, pipeline: &Arc<CommitPipeline>) -> Self {
        let link = Link { pipeline: Arc::clone(pipeline), epoch: pipeline.epoch() };
        Self { value, deleted: false, link: Some(link) }
    }

    pub(crate) fn belongs_to(this: &Self, pipeline: &Arc<CommitPipeline>) -> bool {
        let is_current =
            |link: &Link| Arc::ptr_eq(&link.pipeline, pipeline) && link.epoch == pipeline.epoch();
        this.link.as_ref().is_some_and(is_current)
    }

    /// Takes over a value that a turn has put in the field.
    #[inline]
    pub(crate) fn attach(this: &mut Self, pipeline: &Arc<CommitPipeline>) {
        if !Self::belongs_to(this, pipeline) {
            this.link = Some(Link { pipeline: Arc::clone(pipeline), epoch: pipeline.epoch() });
            pipeline.mark_dirty();
        }
    }
}

impl<T: Serialize> Stored<T> {
    /// Starts to commit the value as it is now, and resolves once it is durable.
    ///
    /// # Errors
    ///
    /// `Codec` if it cannot be encoded and read back, `Storage` if it cannot be written. The turn goes
    /// on, but its reply fails too, and the grain reloads afterwards.
    /// After `Storage` the write may have been made.
    ///
    /// `Unsupported` if this turn has put a new `Stored` in the field, which the grain takes over only
    /// when the turn ends. Assign to the value instead: `*self.field = value`.
    ///
    /// # Cancel safety
    ///
    /// The write is made whether or not the future is polled.
    pub fn save(&mut self) -> impl Future<Output = Result<(), AskError>> + Send + 'static + use<T> {
        let waiting = self.link.as_ref().map(|Link { pipeline, .. }| {
            let (reply, receiver) = channel::<()>(Waker::noop());
            reply.put(());
            if Self::belongs_to(self, pipeline) {
                Self::stage(self, pipeline);
                pipeline.release(reply, StateSeen::BeforeTurn);
            } else {
                reply.fail(
                    CallError::not_run(ErrorKind::Aborted).because("its activation has ended"),
                );
            }
            (Arc::clone(pipeline), receiver)
        });
        let is_in_a_grain = waiting.is_none() && current_host().is_some();
        async move {
            let Some((pipeline, mut receiver)) = waiting else {
                return if is_in_a_grain { Err(not_in_its_field()) } else { Ok(()) };
            };
            let saved = poll_fn(|task| receiver.poll(task.waker())).await;
            saved.map_err(|error| pipeline.error("save", error))
        }
    }

    /// Encodes the value for its next commit, if it has changed.
    pub(crate) fn stage(this: &Self, pipeline: &Arc<CommitPipeline>) {
        if pipeline.is_dirty() {
            pipeline.stage((!this.deleted).then(|| codec::encode_state(&this.value)).transpose());
        }
    }
}

fn not_in_its_field() -> AskError {
    let cause = "no grain has taken this value over yet; \
                 write `*self.field = value`, not `self.field = Stored::new(value)`";
    CallError::not_run(ErrorKind::Unsupported).because(cause).into_error("Stored", None, "save")
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Stored<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.deleted = false;
        self.link.iter().for_each(Link::mark_dirty);
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stored").field(&self.value).finish()
    }
}
