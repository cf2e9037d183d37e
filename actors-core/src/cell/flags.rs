//! The signals that reach an actor's task past its mailbox, and the phases of its life.
//!
//! # Protocol
//!
//! All are bits of one word, and code outside `cell` changes them only through the methods here. Every
//! access is `SeqCst`, so of two flags that are set in a race, the later setter sees the earlier.
//!
//! | Flag | Set by | Cleared by |
//! |---|---|---|
//! | `HOSTED`, `KEEPS_MAILBOX_OPEN` | whoever spawns the actor | nobody |
//! | `POLLED`, `STARTED`, `ENDING` | the task | nobody |
//! | `ENDED` | the task, or whoever still has the state when it is dropped | nobody |
//! | `KILLED`, `AWAITED` | anyone | nobody |
//! | `ABORTED`, `RESTARTING` | anyone | the task, once an incarnation has ended |
//! | `TOLD_TO_STOP` | anyone | a hosted actor's task, between incarnations |
//! | `EXIT_REQUESTED`, `FEED_READY`, `URGENT`, `ORPHANS` | anyone | the task, *before* it acts on them |
//! | `SATURATED`, `WITHOUT_STATE` | the task | the task |
//! | `LENT` | the task | the task, or whoever has the state |
//! | `WAITS` | a turn, under the lock of its waits | likewise |
//!
//! No signal is lost. A sender sets its flag and wakes the task if it finds `POLLED`. The task stores
//! its waker, sets `POLLED`, and reads the word after that and after every turn. So either the sender
//! sees `POLLED` or the task sees the signal. The task clears a flag before it acts on it, so a signal
//! that arrives meanwhile sets the flag again. `models.rs` checks these races.

use std::{sync::atomic::Ordering::SeqCst, task::Waker};

use super::ActorCell;
use crate::Failure;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct Flags: u32 {
        /// The task can be woken.
        const POLLED = 1;
        /// The first start succeeded.
        const STARTED = 1 << 1;
        /// Somebody has waited for the start or the end.
        const AWAITED = 1 << 2;
        const KILLED = 1 << 3;
        /// Like `KILLED`, but only for this incarnation.
        const ABORTED = 1 << 4;
        /// There is an [`ExitRequest`]. This changes only under the request's lock. The task stops
        /// polling overlapping turns when it sees the flag, and would hang if it found no request.
        const EXIT_REQUESTED = 1 << 5;
        /// A feed is new, or may have an item.
        const FEED_READY = 1 << 6;
        /// A queued ask may have to jump the queue, because a running turn waits for it.
        const URGENT = 1 << 7;
        /// A turn waits for another actor.
        const WAITS = 1 << 8;
        /// The incarnation is ending, but another may follow.
        const RESTARTING = 1 << 9;
        /// `cx.stop()` ends only the incarnation.
        const KEEPS_MAILBOX_OPEN = 1 << 10;
        /// A panic has dropped an open reply.
        const ORPHANS = 1 << 11;
        /// The blocking pool has the state, or a caller may have it while the task is dropped.
        const LENT = 1 << 12;
        /// Since the mailbox was last empty, `max_in_flight` has held up its oldest message.
        const SATURATED = 1 << 13;
        /// The actor has an `ActorHost`.
        const HOSTED = 1 << 14;
        /// Reentrant turns are being polled while another turn has the state.
        const WITHOUT_STATE = 1 << 15;
        const ENDED = 1 << 16;
        /// `stop()` was called on a handle, so its caller may be waiting for the end.
        const TOLD_TO_STOP = 1 << 17;
        /// The task is done with the actor. `ENDED` follows once the state has been dropped.
        const ENDING = 1 << 18;
    }
}

/// How the incarnation is to end, once the running turn has.
pub(crate) enum ExitRequest {
    /// Normally, and with the mailbox left as it is.
    Stop,
    /// Because a sibling is restarted.
    Restart,
    Fail(Failure),
}

/// The operations on the word.
impl ActorCell {
    /// Whether any of `flags` is set.
    #[inline]
    pub(super) fn has(&self, flags: Flags) -> bool {
        self.flags.load(SeqCst) & flags.bits() != 0
    }

    /// Sets flags without waking the task, and gives the earlier ones.
    pub(super) fn set(&self, flags: Flags) -> Flags {
        Flags::from_bits_retain(self.flags.fetch_or(flags.bits(), SeqCst))
    }

    /// Clears flags, and says whether any was set.
    #[inline]
    pub(super) fn clear(&self, flags: Flags) -> bool {
        self.has(flags) && self.flags.fetch_and(!flags.bits(), SeqCst) & flags.bits() != 0
    }

    /// Sets flags and wakes the task.
    pub(super) fn signal(&self, flags: Flags) {
        if self.set(flags).contains(Flags::POLLED) {
            match self.cold_if_any().and_then(|cold| cold.own_waker.get()) {
                Some(waker) => waker.wake_by_ref(),
                None => self.mailbox().wake_reader(),
            }
        }
    }

    /// Call at the task's first poll, once its mailbox has its waker: a Tokio task keeps one for life.
    /// A pool's worker shares its mailbox, so it gives a waker of its `own`.
    pub(crate) fn announce_task(&self, own: Option<&Waker>) {
        if let Some(waker) = own {
            self.cold().own_waker.get_or_init(|| waker.clone());
        }
        self.set(Flags::POLLED);
    }

    pub(crate) fn wake(&self) {
        self.signal(Flags::empty());
    }

    /// Whether the turn loop has something to do before it takes the next message.
    #[inline]
    pub(crate) fn has_signal(&self) -> bool {
        let ends = Flags::KILLED | Flags::ABORTED | Flags::EXIT_REQUESTED;
        self.has(ends | Flags::FEED_READY | Flags::ORPHANS)
    }
}

/// Stopping, killing and restarting.
impl ActorCell {
    pub(crate) fn stop(&self) {
        self.mailbox().close();
        // Closing wakes only an actor that waits for messages, not one that waits to restart.
        self.wake();
    }

    /// What `cx.stop()` does.
    pub(crate) fn stop_from_inside(&self) {
        match self.host() {
            Some(host) => host.request_stop(),
            None if self.has(Flags::KEEPS_MAILBOX_OPEN) => self.request_exit(ExitRequest::Stop),
            None => self.stop(),
        }
    }

    pub(crate) fn keep_mailbox_open(&self) {
        self.set(Flags::KEEPS_MAILBOX_OPEN);
    }

    /// From now on, a start that hangs is cut off even though calls are queued.
    pub(crate) fn note_told_to_stop(&self) {
        self.signal(Flags::TOLD_TO_STOP);
    }

    pub(crate) fn is_told_to_stop(&self) -> bool {
        let pool = self.cold_if_any().and_then(|cold| cold.pool.get());
        pool.map_or(self, |pool| pool).has(Flags::TOLD_TO_STOP)
    }

    /// Close the mailbox only after this, or the actor could take the close for a normal stop.
    pub(crate) fn signal_kill(&self) {
        self.signal(Flags::KILLED);
    }

    pub(crate) fn kill(&self) {
        self.signal_kill();
        self.mailbox().close();
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.has(Flags::KILLED)
    }

    /// Drops the running turn at its next await and skips the stop hook, but keeps the mailbox.
    pub(crate) fn abort(&self) {
        self.signal(Flags::ABORTED | Flags::RESTARTING);
    }

    /// Whether the running turn is to be dropped, after a kill or an abort.
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.has(Flags::KILLED | Flags::ABORTED)
    }

    /// A failure outranks every later request, and a restart outranks a stop.
    pub(crate) fn request_exit(&self, request: ExitRequest) {
        use ExitRequest::{Fail, Stop};
        let mut pending = self.cold().exit_request.lock();
        if !matches!((&*pending, &request), (Some(Fail(_)), _) | (Some(_), Stop)) {
            *pending = Some(request);
        }
        self.set(Flags::EXIT_REQUESTED);
        drop(pending);
        self.wake();
    }

    #[inline]
    pub(crate) fn is_exit_requested(&self) -> bool {
        self.has(Flags::EXIT_REQUESTED)
    }

    pub(crate) fn take_exit_request(&self) -> Option<ExitRequest> {
        let mut pending = self.is_exit_requested().then(|| self.cold().exit_request.lock())?;
        self.clear(Flags::EXIT_REQUESTED);
        pending.take()
    }

    /// True only the first time.
    pub(crate) fn begin_ending(&self) -> bool {
        !self.set(Flags::ENDING).contains(Flags::ENDING)
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.has(Flags::ENDING)
    }

    pub(crate) fn begin_restart(&self) {
        self.set(Flags::RESTARTING);
    }

    pub(crate) fn cancel_restart(&self) {
        self.clear(Flags::RESTARTING);
    }

    pub(crate) fn is_restarting(&self) -> bool {
        self.has(Flags::RESTARTING)
    }

    /// Forgets what was asked of the last incarnation. Call before the next is built.
    pub(crate) fn clear_exit_requests(&self) {
        self.take_exit_request();
        self.clear(Flags::ABORTED | Flags::RESTARTING);
        if self.host().is_some_and(|host| !host.is_stopping()) {
            self.clear(Flags::TOLD_TO_STOP);
        }
    }
}

/// Who has the state.
impl ActorCell {
    pub(crate) fn lend_state(&self) {
        self.set(Flags::LENT);
    }

    /// Says whether it was still lent. If the runtime shuts down, both the task and whoever has the
    /// state call this. The one that gets `false` is the last, and announces the actor's end.
    pub(crate) fn end_lending(&self) -> bool {
        self.clear(Flags::LENT)
    }

    /// Runs `poll`, which polls reentrant turns while another turn has the state. It must not unwind.
    pub(crate) fn without_state(&self, poll: impl FnOnce()) {
        let other_turn = self.turn_id();
        self.set(Flags::WITHOUT_STATE);
        poll();
        self.clear(Flags::WITHOUT_STATE);
        self.resume(other_turn);
    }
}

/// Turns that do not come from the front of the mailbox.
impl ActorCell {
    /// For the actor's own task, which needs no wake-up.
    pub(crate) fn set_feed_ready(&self) {
        self.set(Flags::FEED_READY);
    }

    pub(crate) fn signal_feed_ready(&self) {
        self.signal(Flags::FEED_READY);
    }

    pub(crate) fn is_feed_ready(&self) -> bool {
        self.has(Flags::FEED_READY)
    }

    pub(crate) fn take_feed_ready(&self) -> bool {
        self.clear(Flags::FEED_READY)
    }

    /// For the actor's own task, which needs no wake-up.
    pub(crate) fn set_urgent(&self) {
        self.set(Flags::URGENT);
    }

    pub(crate) fn signal_urgent(&self) {
        self.signal(Flags::URGENT);
    }

    pub(crate) fn take_urgent(&self) -> bool {
        self.clear(Flags::URGENT)
    }

    /// Says whether that is news. While it lasts, each ask from another actor's turn signals `URGENT`.
    pub(crate) fn set_saturated(&self) -> bool {
        !self.set(Flags::SATURATED).contains(Flags::SATURATED)
    }

    pub(crate) fn clear_saturated(&self) {
        self.clear(Flags::SATURATED);
    }

    pub(crate) fn is_saturated(&self) -> bool {
        self.has(Flags::SATURATED)
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::ExitRequest;
    use crate::{Actor, handlers};

    #[derive(Actor)]
    #[actor(crate = crate)]
    struct Plain;

    #[handlers(crate = crate)]
    impl Plain {}

    /// Nothing is awaited, so the actor's task never runs and the test takes its part.
    #[tokio::test]
    async fn the_flag_never_stands_without_a_request() {
        let cell = Plain.spawn().route().cell().unwrap();
        std::thread::scope(|scope| {
            let giver =
                scope.spawn(|| (0..100_000).for_each(|_| cell.request_exit(ExitRequest::Restart)));
            while !giver.is_finished() {
                if cell.is_exit_requested() {
                    assert!(cell.take_exit_request().is_some());
                }
            }
        });
    }
}
