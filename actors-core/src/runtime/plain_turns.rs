//! The fast loop, for an actor that has only its mailbox to attend to.

use std::task;

use tokio::task::coop;

use super::{
    batch::Batch,
    guarded::{Interruption, run_caught},
};
use crate::{
    Context, OnBlock,
    config::Mode,
    dispatch::{ActorInbox, Handlers, Turn},
    mailbox::Park,
    sys::tokio_internals::{spend, wake_after_others},
    telemetry,
};

/// Why the fast loop has stopped.
pub(super) enum Stopped<M> {
    /// It has parked or yielded.
    Pending,
    /// A turn has begun that is not sync.
    Begun(Mode, M),
    Failed(Interruption),
    /// The general loop must take over.
    NotPlain,
}

/// Runs sync handlers straight from the mailbox, in a loop that stays in registers.
#[inline]
pub(super) fn run_plain_turns<A: Handlers>(
    (state, cx, turn): (&mut A, &Context<A>, &mut Turn),
    inbox: &mut ActorInbox<A>,
    batch: &mut Batch,
    task: &mut task::Context<'_>,
) -> Stopped<A::Message> {
    let cell = &*cx.cell;
    let settings = cell.settings();
    if telemetry::is_on()
        || settings.throughput_deadline.is_some()
        || settings.on_block == OnBlock::Fail
    {
        return Stopped::NotPlain;
    }
    let throughput = settings.throughput;
    while !cell.has_signal() {
        if !batch.admit_up_to(throughput) {
            wake_after_others(task);
            return Stopped::Pending;
        }
        if !batch.is_extended(throughput) && coop::poll_proceed(task).map(spend).is_pending() {
            return Stopped::Pending;
        }
        let Some(envelope) = inbox.try_pop() else {
            match inbox.park() {
                Park::Asleep => return Stopped::Pending,
                // Each try counts against the batch, so a stalled sender costs no more than that.
                Park::Busy if inbox.can_try_pop() => continue,
                Park::Busy | Park::Drained => {
                    batch.give_back();
                    break;
                }
            }
        };
        match turn.begin(cell, envelope) {
            Some((Mode::Sync, message)) => {
                // Two exits, so that a turn that succeeds never writes its outcome to memory.
                if let Err(failure) = run_caught(cell, || A::run_sync(state, message, cx, turn)) {
                    let ended = turn.end(cell, Err(failure.into()));
                    return ended.map_or_else(Stopped::Failed, |()| Stopped::NotPlain);
                }
                if let Err(interruption) = turn.end(cell, Ok(())) {
                    return Stopped::Failed(interruption);
                }
            }
            Some((mode, message)) => return Stopped::Begun(mode, message),
            None => {}
        }
    }
    Stopped::NotPlain
}
