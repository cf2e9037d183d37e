//! The asks that an actor has yet to answer through a `Reply`.

use std::{
    collections::BTreeMap,
    task::{Poll, Waker},
};

use super::{ActorCell, reply_channel::ReplyTo};
use crate::{ErrorKind, error::CallError, sys::sync::Mutex};

impl ActorCell {
    /// Whether `max_in_flight` forbids opening a `Reply` for this message.
    pub(crate) fn has_no_room_for(&self, reply: &ReplyTo) -> bool {
        reply.unanswered().is_some()
            && self.cold().replies.0.lock().open.len() >= self.settings().max_in_flight
    }
}

pub(crate) fn dropped() -> CallError {
    CallError::maybe_run(ErrorKind::Dropped).because("the actor dropped its `Reply`")
}

/// The asks that an actor has yet to answer through a [`Reply`].
#[derive(Default)]
pub(crate) struct OpenReplies(pub(crate) Mutex<Table>);

#[derive(Default)]
pub(crate) struct Table {
    pub(crate) open: BTreeMap<u64, ReplyTo>,
    pub(crate) opened: u64,
    /// Dropped by a panic that is still unwinding.
    pub(crate) orphans: Vec<ReplyTo>,
    /// How many are between `open` and their host, which would fail them if its state ended first.
    pub(crate) sending: usize,
    pub(crate) stopping: Option<Waker>,
}

pub(crate) struct Sending<'a>(&'a OpenReplies);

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
