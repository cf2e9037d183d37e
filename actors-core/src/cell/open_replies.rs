//! The *open replies* of an actor: asks whose handler took a `Reply`, which has yet to be sent.
//!
//! The cell keeps their channels, and a `Reply` only a number. So the actor can fail them all when its
//! incarnation ends, wherever the `Reply` values have gone. A stopping actor first waits until each is
//! sent or abandoned. It leaves its waker in the table and in one channel that is still awaited. Whoever
//! removes a reply, or abandons that one, wakes it to check again.

use std::{
    collections::BTreeMap,
    task::{Poll, Waker},
};

use super::{ActorCell, flags::Flags, reply_channel::ReplyTo};
use crate::{ErrorKind, error::CallError, sys::sync::Mutex};

impl ActorCell {
    /// Keeps a reply that a panicking turn has dropped, until the turn loop knows the panic's text.
    pub(crate) fn add_orphan(&self, reply: ReplyTo) {
        self.cold().replies.0.lock().orphans.push(reply);
        self.signal(Flags::ORPHANS);
    }

    pub(crate) fn fail_orphans(&self, error: impl Fn() -> CallError) {
        if self.clear(Flags::ORPHANS) {
            let orphans = std::mem::take(&mut self.cold().replies.0.lock().orphans);
            for reply in orphans {
                reply.fail(error());
            }
        }
    }

    /// Whether `max_in_flight` forbids opening a `Reply` for this message.
    pub(crate) fn has_no_room_for(&self, reply: &ReplyTo) -> bool {
        reply.unanswered().is_some()
            && self.cold().replies.0.lock().open.len() >= self.settings().max_in_flight
    }
}

pub(crate) fn reply_dropped() -> CallError {
    CallError::maybe_run(ErrorKind::Dropped).because("the actor dropped its `Reply`")
}

/// The asks that an actor has yet to answer through a [`Reply`](crate::Reply).
#[derive(Default)]
pub(crate) struct OpenReplies(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, ReplyTo>,
    opened: u64,
    /// Dropped by a panic that is still unwinding.
    orphans: Vec<ReplyTo>,
    /// How many are between `open` and their host, which would fail them if the incarnation ended first.
    sending: usize,
    stopping: Option<Waker>,
}

pub(crate) struct Sending<'a>(&'a OpenReplies);

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        self.0.change(|table| table.sending -= 1);
    }
}

impl OpenReplies {
    /// Keeps the channel, and gives the number under which to find it.
    pub(crate) fn open(&self, reply: ReplyTo) -> u64 {
        let mut table = self.0.lock();
        let serial = table.opened;
        table.opened += 1;
        table.open.insert(serial, reply);
        serial
    }

    /// `None` if the incarnation has ended, and with it the ask.
    pub(crate) fn take(&self, serial: u64) -> Option<ReplyTo> {
        self.change(|table| table.open.remove(&serial))
    }

    pub(crate) fn is_awaited(&self, serial: u64) -> bool {
        self.0.lock().open.get(&serial).and_then(ReplyTo::unanswered).is_some()
    }

    /// Makes a change that a stopping actor may be waiting for.
    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.0.lock();
        let (value, stopping) = (change(&mut table), table.stopping.take());
        drop(table);
        if let Some(waker) = stopping {
            waker.wake();
        }
        value
    }

    pub(crate) fn begin_sending(&self) -> Sending<'_> {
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

    pub(crate) fn fail_all(&self, error: impl Fn() -> CallError) {
        let mut table = self.0.lock();
        let (open, orphans) = (std::mem::take(&mut table.open), std::mem::take(&mut table.orphans));
        drop(table);
        for reply in open.into_values().chain(orphans) {
            reply.fail(error());
        }
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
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
