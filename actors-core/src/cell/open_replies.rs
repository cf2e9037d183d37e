//! The *open replies* of an actor: asks whose handler took a `Reply`, which has yet to be sent.
//!
//! The cell keeps their channels, and a `Reply` only a number. So the actor can fail them all when its
//! incarnation ends, wherever the `Reply` values have gone. A stopping actor first waits until each is
//! sent or abandoned. It leaves its waker in the table and in one channel that is still awaited. Whoever
//! removes a reply, or abandons that one, wakes it to check again.
//!
//! A channel has room for one such waker. So once `Reply::abandoned` has been called, the channel keeps that
//! of a [`Watcher`], which wakes both those futures and the actor.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    task::{Poll, Wake, Waker},
};

use super::{
    ActorCell,
    flags::Flags,
    reply_channel::{AnyChannel, ReplyTo},
};
use crate::{
    ErrorKind,
    error::CallError,
    sys::{sync::Mutex, watch::Watch},
};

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
    pub(crate) fn has_no_room_for(&self, channel: Option<&dyn AnyChannel>) -> bool {
        channel.and_then(AnyChannel::unanswered).is_some()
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
    open: BTreeMap<u64, OpenReply>,
    opened: u64,
    /// Dropped by a panic that is still unwinding.
    orphans: Vec<ReplyTo>,
    /// How many are between `open` and their host, which would fail them if the incarnation ended first.
    sending: usize,
    stopping: Option<Waker>,
}

struct OpenReply {
    reply: ReplyTo,
    watcher: Option<Arc<Watcher>>,
}

impl OpenReply {
    /// Call it under no lock, once it has left the table.
    fn close(self) -> ReplyTo {
        if let Some(watcher) = self.watcher {
            watcher.is_over.set(true);
        }
        self.reply
    }
}

/// Learns that nobody waits for one reply any more.
struct Watcher {
    is_over: Watch<bool>,
    actor: Option<Weak<ActorCell>>,
}

impl Wake for Watcher {
    fn wake(self: Arc<Self>) {
        self.is_over.set(true);
        if let Some(actor) = self.actor.as_ref().and_then(Weak::upgrade) {
            actor.wake();
        }
    }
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
        table.open.insert(serial, OpenReply { reply, watcher: None });
        serial
    }

    /// `None` if the incarnation has ended, and with it the ask.
    pub(crate) fn take(&self, serial: u64) -> Option<ReplyTo> {
        self.change(|table| table.open.remove(&serial)).map(OpenReply::close)
    }

    pub(crate) fn is_awaited(&self, serial: u64) -> bool {
        self.0.lock().open.get(&serial).and_then(|open| open.reply.unanswered()).is_some()
    }

    /// A future that resolves once this reply is no longer awaited. `None` if that is so already.
    pub(crate) fn abandoned(
        &self,
        serial: u64,
        actor: Option<&Arc<ActorCell>>,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let mut table = self.0.lock();
        let OpenReply { reply, watcher } = table.open.get_mut(&serial)?;
        let watcher = Arc::clone(watcher.get_or_insert_with(|| {
            let actor = actor.map(Arc::downgrade);
            let watcher = Arc::new(Watcher { is_over: Watch::new(false), actor });
            reply.wake_on_abandon(&Arc::clone(&watcher).into());
            watcher
        }));
        // Only now, so that a caller who has gone before the waker was set is seen here.
        reply.unanswered()?;
        Some(async move { watcher.is_over.wait_for(|is_over| *is_over).await })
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
        self.0.lock().open.values().any(|open| open.reply.unanswered().is_some())
    }

    /// Ready when no caller waits for any of them.
    pub(crate) fn poll_drained(&self, waker: &Waker) -> Poll<()> {
        let mut table = self.0.lock();
        // One that is still awaited is enough to watch.
        let awaited = table.sending > 0
            || table.open.values().any(|OpenReply { reply, watcher }| {
                if watcher.is_none() {
                    reply.wake_on_abandon(waker);
                }
                reply.unanswered().is_some()
            });
        table.stopping = awaited.then(|| waker.clone());
        if awaited { Poll::Pending } else { Poll::Ready(()) }
    }

    pub(crate) fn fail_all(&self, error: impl Fn() -> CallError) {
        let mut table = self.0.lock();
        let (open, orphans) = (std::mem::take(&mut table.open), std::mem::take(&mut table.orphans));
        drop(table);
        for reply in open.into_values().map(OpenReply::close).chain(orphans) {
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
