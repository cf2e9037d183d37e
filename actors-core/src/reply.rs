//! Answers that a later turn, or another task, gives.

use std::{
    collections::BTreeMap,
    fmt,
    future::poll_fn,
    marker::PhantomData,
    sync::Arc,
    task::{Poll, Waker},
};

use crate::{
    Actor, AskError, Context, ErrorKind,
    answer::{self, ReplyTo},
    error::{CallError, FailedCall},
    guard::seat,
    resident::StateSeen,
    sync::Mutex,
    turn::Turn,
    vitals::{ActorCell, Flags},
};

/// The answer that a caller waits for. A handler takes one in place of returning a value.
///
/// Dropping it fails the ask with `Dropped`. An actor has at most `max_in_flight` open at once;
/// past that, an ask that would open another fails with `Full`. That of a tell does not count.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor, Default)]
/// struct Latch(Vec<Reply<u8>>);
///
/// #[handlers]
/// impl Latch {
///     fn wait(&mut self, reply: Reply<u8>) {
///         self.0.push(reply);
///     }
///
///     fn open(&mut self, value: u8) {
///         self.0.drain(..).for_each(|reply| reply.send(value));
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let latch = Latch::default().spawn();
/// let (waited, _) = tokio::join!(latch.wait(), latch.open(7));
/// assert_eq!(waited.unwrap(), 7);
/// # }
/// ```
pub struct Reply<R> {
    /// `None` once sent, or if nobody ever waited.
    owner: Option<Owner>,
    value: PhantomData<fn(R)>,
}

enum Owner {
    /// The actor holds the channel, so that it can fail the ask when it ends.
    Actor(Arc<ActorCell>, u64),
    Detached(ReplyTo),
}

/// Makes the `Reply` argument of a handler.
pub fn open_reply<A: Actor, R>(cx: &Context<A>, turn: &mut Turn) -> Reply<R> {
    let reply = std::mem::take(&mut turn.reply);
    if reply.unanswered().is_none() {
        return Reply { owner: None, value: PhantomData };
    }
    let mut table = cx.cell.cold().replies.0.lock();
    let serial = table.opened;
    table.opened += 1;
    table.open.insert(serial, reply);
    Reply { owner: Some(Owner::Actor(Arc::clone(&cx.cell), serial)), value: PhantomData }
}

impl ActorCell {
    /// Whether `max_in_flight` forbids opening a `Reply` for this message.
    pub(crate) fn has_no_room_for(&self, reply: &ReplyTo) -> bool {
        reply.unanswered().is_some()
            && self.cold().replies.0.lock().open.len() >= self.settings().max_in_flight
    }
}

impl<R: Send + 'static> Reply<R> {
    /// A reply without an actor, and what its caller would get, for unit tests of a handler.
    pub fn detached() -> (Self, impl Future<Output = Result<R, AskError>> + Send + 'static) {
        let (reply, mut answer) = answer::channel(Waker::noop());
        let unnamed = |error| AskError(FailedCall::unnamed(error));
        let outcome = poll_fn(move |task| answer.poll(task.waker()).map_err(unnamed));
        (Self { owner: Some(Owner::Detached(reply)), value: PhantomData }, outcome)
    }

    /// Answers the caller. If nobody waits, the value is dropped.
    pub fn send(mut self, value: R) {
        let host = match &self.owner {
            Some(Owner::Actor(cell, _)) => {
                cell.cold().host.get().map(|host| (Arc::clone(host), Arc::clone(cell)))
            }
            _ => None,
        };
        let _sending = host.as_ref().map(|(_, cell)| cell.cold().replies.begin_sending());
        // Read first: if the reply is still open afterwards, its state had not been replaced.
        let host = host.as_ref().map(|(host, _)| (StateSeen::Epoch(host.epoch()), host));
        let Some(reply) = self.take() else { return };
        let _unwanted = reply.put(value);
        match host {
            Some((seen, host)) if reply.is_ask() => host.release(reply, seen),
            _ => reply.release(),
        }
    }

    /// Whether nobody waits: the call was a tell, timed out or was dropped.
    pub fn is_abandoned(&self) -> bool {
        match &self.owner {
            Some(Owner::Actor(cell, serial)) => {
                let table = cell.cold().replies.0.lock();
                table.open.get(serial).and_then(ReplyTo::unanswered).is_none()
            }
            Some(Owner::Detached(reply)) => reply.unanswered().is_none(),
            None => true,
        }
    }
}

impl<R> Reply<R> {
    fn take(&mut self) -> Option<ReplyTo> {
        match self.owner.take()? {
            Owner::Detached(reply) => Some(reply),
            Owner::Actor(cell, serial) => {
                let mut table = cell.cold().replies.0.lock();
                let (reply, stopping) = (table.open.remove(&serial), table.stopping.take());
                drop(table);
                stopping.into_iter().for_each(Waker::wake);
                reply
            }
        }
    }
}

impl<R> Drop for Reply<R> {
    fn drop(&mut self) {
        let unwinding_turn = match &self.owner {
            Some(Owner::Actor(cell, _)) if std::thread::panicking() && seat::is_running(cell) => {
                Some(Arc::clone(cell))
            }
            _ => None,
        };
        let Some(reply) = self.take() else { return };
        match unwinding_turn {
            // The turn loop is about to learn the text of the panic.
            Some(cell) => {
                cell.cold().replies.0.lock().orphans.push(reply);
                cell.signal(Flags::ORPHANS);
            }
            None => reply.fail(dropped()),
        }
    }
}

impl<R> fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

pub(crate) fn dropped() -> CallError {
    CallError::maybe_run(ErrorKind::Dropped).because("the actor dropped its `Reply`")
}

/// The asks that an actor has yet to answer through a [`Reply`].
#[derive(Default)]
pub(crate) struct OpenReplies(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, ReplyTo>,
    opened: u64,
    /// Dropped by a panic that is still unwinding.
    orphans: Vec<ReplyTo>,
    /// How many are between `open` and their host, which would fail them if its state ended first.
    sending: usize,
    stopping: Option<Waker>,
}

struct Sending<'a>(&'a OpenReplies);

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        let mut table = self.0.0.lock();
        table.sending -= 1;
        let stopping = table.stopping.take();
        drop(table);
        stopping.into_iter().for_each(Waker::wake);
    }
}

impl OpenReplies {
    fn begin_sending(&self) -> Sending<'_> {
        self.0.lock().sending += 1;
        Sending(self)
    }

    pub(crate) fn is_any_awaited(&self) -> bool {
        self.0.lock().open.values().any(|reply| reply.unanswered().is_some())
    }

    /// Ready when no caller waits for any of them.
    pub(crate) fn poll_drained(&self, waker: &Waker) -> Poll<()> {
        let mut table = self.0.lock();
        // One that is still awaited is enough to watch.
        let awaited = table.sending > 0
            || table.open.values().filter_map(ReplyTo::channel).any(|channel| {
                channel.wake_on_abandon(waker);
                channel.unanswered().is_some()
            });
        table.stopping = awaited.then(|| waker.clone());
        if awaited { Poll::Pending } else { Poll::Ready(()) }
    }

    pub(crate) fn fail_orphans(&self, error: &CallError) {
        let orphans = std::mem::take(&mut self.0.lock().orphans);
        orphans.into_iter().for_each(|reply| reply.fail(error.clone()));
    }

    pub(crate) fn fail_all(&self, error: impl Fn() -> CallError) {
        let mut table = self.0.lock();
        let (open, orphans) = (std::mem::take(&mut table.open), std::mem::take(&mut table.orphans));
        drop(table);
        open.into_values().chain(orphans).for_each(|reply| reply.fail(error()));
    }
}

#[cfg(all(test, not(actors_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_reply_on_its_way_to_the_host_is_still_owed() {
        let replies = OpenReplies::default();
        let sending = replies.begin_sending();
        assert!(replies.poll_drained(Waker::noop()).is_pending());
        drop(sending);
        assert!(replies.0.lock().stopping.is_none(), "the stopping actor was not woken");
        assert!(replies.poll_drained(Waker::noop()).is_ready());
    }
}
