//! The field that holds a grain's state.

use std::{
    fmt,
    future::poll_fn,
    ops::{Deref, DerefMut},
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
    task::Waker,
};

use actors_core::{
    __private::host::{CallError, StateSeen, channel, current_host},
    AskError, ErrorKind,
};
use serde::Serialize;

use super::CommitPipeline;
use crate::{codec, error::unsupported, store::groups::RecordChange};

/// The field that holds a grain's persistent state. Mark it `#[state]`, and use it as a `T`.
///
/// Any mutable use counts as a change, and the silo writes changes to its store. By default a caller
/// gets its reply only once that write is durable.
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

/// Ties a value to one incarnation, so that one which outlives it can write nothing.
struct Link {
    pipeline: Arc<CommitPipeline>,
    epoch: u64,
}

// The pipeline outlives its grain's panics by design. Without these, what it holds would decide whether a
// `Stored` can cross `catch_unwind`.
impl UnwindSafe for Link {}
impl RefUnwindSafe for Link {}

const _: () = {
    const fn is_unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    is_unwind_safe::<Stored<u8>>();
};

impl Link {
    fn new(pipeline: &Arc<CommitPipeline>) -> Self {
        Self { pipeline: Arc::clone(pipeline), epoch: pipeline.epoch() }
    }

    #[inline]
    fn is_current(&self) -> bool {
        self.pipeline.epoch() == self.epoch
    }

    #[inline]
    fn mark_dirty(&self) {
        if self.is_current() {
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

    /// Deletes the grain's stored state, and resets the value to its default.
    ///
    /// The next commit removes the record, unless the value is changed again before that. The same commit
    /// clears all of the grain's [tables](crate::Table).
    pub fn delete(this: &mut Self)
    where
        T: Default,
    {
        **this = T::default();
        this.deleted = true;
        if let Some(link) = this.link.as_ref().filter(|link| link.is_current()) {
            link.pipeline.clear_tables();
        }
    }

    pub(crate) fn linked(value: T, pipeline: &Arc<CommitPipeline>) -> Self {
        Self { value, deleted: false, link: Some(Link::new(pipeline)) }
    }

    pub(crate) fn belongs_to(this: &Self, pipeline: &Arc<CommitPipeline>) -> bool {
        let Some(link) = &this.link else { return false };
        Arc::ptr_eq(&link.pipeline, pipeline) && link.is_current()
    }

    /// If a turn has put another `Stored` in the field, links that and counts it as a change.
    #[inline]
    pub(crate) fn attach(this: &mut Self, pipeline: &Arc<CommitPipeline>) {
        if !Self::belongs_to(this, pipeline) {
            this.link = Some(Link::new(pipeline));
            pipeline.mark_dirty();
            if this.deleted {
                pipeline.clear_tables();
            }
        }
    }
}

impl<T: Serialize> Stored<T> {
    /// Commits the value as it is now, and resolves once it is durable.
    ///
    /// Changes are committed without this. Use it when the rest of a turn must wait for the write, as
    /// before a call to a payment service. The messages and rows of the turn so far are committed with it.
    ///
    /// # Errors
    ///
    /// - `Codec`: the value cannot be encoded, or would not load again.
    /// - `Storage`: the store failed. The write may still have been made.
    /// - `Unsupported`: this turn has put a new `Stored` in the field, and the grain takes that over
    ///   only when the turn ends. Assign to the value instead: `*self.field = value`.
    /// - `Unsupported`: this turn is for a durable message or a call with an idempotency key, and so is
    ///   committed whole when it ends. If the handler then returns an `Err`, its turn is undone.
    /// - `Unsupported`: this turn is part of a [transaction](crate::Transaction).
    ///
    /// After `Codec` or `Storage` the turn goes on. Its reply fails too, and the grain then reloads.
    ///
    /// # Cancel safety
    ///
    /// The write is made whether or not the future is polled.
    pub fn save(&mut self) -> impl Future<Output = Result<(), AskError>> + Send + 'static + use<T> {
        let waiting = self.link.as_ref().map(|Link { pipeline, .. }| {
            let (reply, receiver) = channel::<()>(Waker::noop());
            reply.put(());
            if !Self::belongs_to(self, pipeline) {
                let cause = "its activation has ended";
                reply.fail(CallError::not_run(ErrorKind::Aborted).because(cause));
            } else if pipeline.is_locked() {
                reply.fail(unsupported(
                    "a turn in a transaction is committed with it, and cannot `save()`",
                ));
            } else if pipeline.is_in_whole_turn() {
                reply.fail(pipeline.refuse_save());
            } else {
                Self::stage(Some(self), pipeline);
                pipeline.hold_or_release(reply, StateSeen::BeforeSuspendedTurn);
            }
            (Arc::clone(pipeline), receiver)
        });
        let is_in_a_grain = waiting.is_none() && current_host().is_some();
        async move {
            let Some((pipeline, mut receiver)) = waiting else {
                return if is_in_a_grain { Err(not_in_its_field()) } else { Ok(()) };
            };
            let saved = poll_fn(|task| receiver.poll(task.waker())).await;
            saved.map_err(|error| pipeline.identity.error("save", error))
        }
    }

    /// Stages what has changed, for the next commit, unless that is a transaction's. `this` is `None` for a
    /// grain that has no state.
    pub(crate) fn stage(this: Option<&Self>, pipeline: &Arc<CommitPipeline>) {
        if pipeline.is_dirty()
            && !pipeline.is_locked()
            && let Ok(record) = Self::record_change(this, pipeline)
        {
            pipeline.stage(record);
        }
    }

    /// Encodes the state if it has changed. A failure ends the incarnation.
    pub(crate) fn record_change(
        this: Option<&Self>,
        pipeline: &CommitPipeline,
    ) -> Result<RecordChange, CallError> {
        pipeline.dirty_turns.end_turn();
        let Some(this) = this.filter(|_| pipeline.has_changed_state()) else {
            return Ok(RecordChange::Keep);
        };
        pipeline
            .record_change((!this.deleted).then(|| codec::encode_state(&this.value)).transpose())
    }
}

fn not_in_its_field() -> AskError {
    let cause = "no grain has taken this value over yet; \
                 write `*self.field = value`, not `self.field = Stored::new(value)`";
    unsupported(cause).into_error("Stored", None, "save")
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
        if let Some(link) = &self.link {
            link.mark_dirty();
        }
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stored").field(&self.value).finish()
    }
}
