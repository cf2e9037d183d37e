//! What the core asks of a *host*: another crate that decides when an actor starts and stops.
//!
//! `actors-grains` is the host of every grain. The core hands each of the actor's replies to
//! [`ActorHost::release`], which may hold it until the state that the turn saw has been committed.

use std::{any::Any, sync::Arc};

use super::{ActorCell, current, flags::Flags, reply_channel::ReplyTo};
use crate::{config::Mode, error::CallError, telemetry::CallChain};

/// How much of the state a reply may reflect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateSeen {
    /// The state as it was before the exclusive turn that is now suspended.
    BeforeSuspendedTurn,
    /// The state as it is.
    Latest,
    /// The state as it is, in the reply to a reminder.
    Reminder,
    /// The state of this [epoch](ActorHost::epoch), from a thread that may have been overtaken by
    /// its end.
    Epoch(u64),
}

/// The part of a host that any thread can reach.
pub trait ActorHost: Any + Send + Sync {
    /// Releases or fails a reply, now or later.
    fn release(&self, reply: ReplyTo, seen: StateSeen);
    /// A number that changes when an incarnation begins or ends.
    fn epoch(&self) -> u64;
    /// `cx.stop()`.
    fn request_stop(&self);
    /// Whether the incarnation has been asked to end.
    fn is_stopping(&self) -> bool;
    /// Whether turns have call chains, and so messages may carry them.
    fn tracks_call_chains(&self) -> bool;
    /// The call chain of a turn that starts, while it tracks them.
    fn call_chain_of(&self, turn: TurnStart) -> CallChain;
    /// What the host keeps to track them, for a callee that does not know the actor's type.
    fn call_chains(&self) -> &dyn Any;
    /// The state is in use, though no call has come.
    fn note_activity(&self);
    /// A *step* has succeeded: a turn, or a reentrant turn up to an await. A later failure does not undo it.
    fn complete_step(&self);
    /// What the turn with this [number](stateless_turn) has done so far will not be undone.
    fn complete_stateless_step(&self, turn: u64);
    /// The running step has called `cx.fail()`, so its changes are to be undone.
    fn fail_step(&self, has_state: bool);
    /// The error of a call whose turn or open reply ends with the incarnation.
    fn in_flight_error(&self) -> CallError;
    /// What the host keeps of the actor's lock, if a transaction has ever asked for that.
    fn lock(&self) -> Option<&dyn HostLock>;
}

/// The lock that gives one transaction all of a hosted actor's turns.
pub trait HostLock: Any {
    /// Names the transaction that holds it, and those that wait for it in their order.
    fn holder_and_waiters(&self) -> (Option<String>, Vec<String>);
}

/// A turn that starts.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct TurnStart {
    pub handler: &'static str,
    /// The call chain that came with its message.
    pub carried: Option<CallChain>,
    /// It comes from a feed, and not from the mailbox.
    pub is_from_feed: bool,
    pub has_more_messages: bool,
}

/// The host of the actor whose turn this thread is running, if it has one.
pub fn current_host() -> Option<Arc<dyn ActorHost>> {
    current::current()?.0.cold_if_any()?.host.get().cloned()
}

/// A number for the turn that this thread is running, if that cannot change its actor's state now: it is
/// interleaved, or is reentrant and runs beside an exclusive turn.
pub fn stateless_turn() -> Option<u64> {
    let (cell, turn_id) = current::current().filter(|_| !current::is_blocking())?;
    let is_stateless =
        cell.has(Flags::WITHOUT_STATE) || cell.mode_of(turn_id) == Some(Mode::Interleaved);
    is_stateless.then(|| turn_id.bits())
}

impl ActorCell {
    pub(crate) fn set_host(&self, host: Arc<dyn ActorHost>) {
        self.cold().host.get_or_init(|| host);
        self.set(Flags::HOSTED);
    }

    pub(crate) fn is_hosted(&self) -> bool {
        self.has(Flags::HOSTED)
    }

    #[inline]
    pub(crate) fn host(&self) -> Option<&dyn ActorHost> {
        self.has(Flags::HOSTED).then(|| self.cold().host.get().map(|host| &**host))?
    }

    /// A turn has ended well, or a reentrant one waits. Beside an exclusive turn, it had no state.
    #[inline]
    pub(crate) fn complete_step(&self) {
        if let Some(host) = self.host().filter(|_| !self.has(Flags::WITHOUT_STATE)) {
            host.complete_step();
        }
    }

    /// An overlapping turn waits, or `has_ended` well. An interleaved turn is one step.
    #[inline]
    pub(crate) fn complete_overlapping_step(&self, has_ended: bool) {
        if let Some(host) = self.host()
            && (has_ended || self.mode_of(self.turn_id()) == Some(Mode::Reentrant))
        {
            host.complete_stateless_step(self.turn_id().bits());
        }
    }

    /// `cx.fail()`. A blocking turn has the state whatever the actor's task is doing meanwhile.
    pub(crate) fn fail_step(&self) {
        let has_state = !self.has(Flags::WITHOUT_STATE) || current::is_blocking();
        if let Some(host) = self.host() {
            host.fail_step(has_state);
        }
    }

    /// Lets the asker of the turn that has just ended have its value, unless a host holds it back.
    #[inline(always)]
    pub(crate) fn release(&self, reply: ReplyTo) {
        if self.has(Flags::HOSTED) { self.release_to_host(reply) } else { reply.release() }
    }

    #[inline(never)]
    fn release_to_host(&self, reply: ReplyTo) {
        let Some(host) = self.host() else { return reply.release() };
        let seen = if self.has(Flags::WITHOUT_STATE) {
            StateSeen::BeforeSuspendedTurn
        } else if self.is_reminder(self.turn_id()) {
            StateSeen::Reminder
        } else {
            StateSeen::Latest
        };
        host.release(reply, seen);
    }
}
