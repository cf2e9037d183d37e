//! What reaches an actor's task past its mailbox.

use std::{ops::BitOr, sync::atomic::Ordering::SeqCst, task::Waker};

use super::ActorCell;
use crate::Failure;

/// Bits of one word. Every access is `SeqCst`: of two flags raised in a race the later sees the
/// earlier, and so do two actors that each raise `WAITS` and then read the other's.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u32);

impl Flags {
    /// The task can be woken.
    const POLLED: Self = Self(1);
    /// The first start succeeded.
    pub(crate) const STARTED: Self = Self(1 << 1);
    /// Somebody has waited for the start or the end.
    pub(crate) const AWAITED: Self = Self(1 << 2);
    pub(crate) const KILLED: Self = Self(1 << 3);
    /// Like `KILLED`, but only for the present state.
    pub(crate) const ABORTED: Self = Self(1 << 4);
    /// There is an [`ExitRequest`]. It changes only under the order's lock: the task leaves ready turns
    /// unpolled at the sight of it, and with no order to follow nothing would poll them.
    pub(crate) const EXIT_REQUESTED: Self = Self(1 << 5);
    /// A feed is new, or may have an item.
    pub(crate) const FEED_READY: Self = Self(1 << 6);
    /// A queued ask may have to go first.
    pub(crate) const URGENT: Self = Self(1 << 7);
    /// A turn waits on an actor.
    pub(crate) const WAITS: Self = Self(1 << 8);
    /// The state is ending, but the actor may go on.
    pub(crate) const RESTARTING: Self = Self(1 << 9);
    /// `cx.stop()` ends only the state.
    pub(crate) const LEAVES_MAILBOX_OPEN: Self = Self(1 << 10);
    /// A panic has dropped an open reply.
    pub(crate) const ORPHANS: Self = Self(1 << 11);
    /// The blocking pool has the state. If the runtime shuts down, whichever of the task and the
    /// pool's job finds this lowered already is the last, and announces the end.
    pub(crate) const LENT: Self = Self(1 << 12);
    /// Since the mailbox was last empty, `max_in_flight` has held up its oldest message.
    pub(crate) const SATURATED: Self = Self(1 << 13);
    /// The actor has a `ActorHost`.
    pub(crate) const HOSTED: Self = Self(1 << 14);
    /// Reentrant turns are being polled without the state, beside another turn.
    pub(crate) const WITHOUT_STATE: Self = Self(1 << 15);
    pub(crate) const ENDED: Self = Self(1 << 16);
    /// `stop()` was called on a handle, so its caller may be waiting for the end.
    pub(crate) const TOLD_TO_STOP: Self = Self(1 << 17);

    /// What the turn loop has to see to between two turns.
    pub(crate) const SIGNALS: Self = Self(
        Self::KILLED.0
            | Self::ABORTED.0
            | Self::EXIT_REQUESTED.0
            | Self::FEED_READY.0
            | Self::ORPHANS.0,
    );

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What the actor is to do once the running turn has ended.
pub(crate) enum ExitRequest {
    /// End this state normally, and leave the mailbox as it is.
    Stop,
    /// End this state because a sibling is restarted.
    Restart,
    Fail(Failure),
}

impl ActorCell {
    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        Flags(self.flags.load(SeqCst))
    }

    /// Sets flags without waking the task, and gives the earlier ones.
    pub(crate) fn raise(&self, flags: Flags) -> Flags {
        Flags(self.flags.fetch_or(flags.0, SeqCst))
    }

    /// Clears flags, and says whether any was set.
    #[inline]
    pub(crate) fn lower(&self, flags: Flags) -> bool {
        self.flags().has(flags) && Flags(self.flags.fetch_and(!flags.0, SeqCst)).has(flags)
    }

    /// Sets flags and wakes the task.
    pub(crate) fn signal(&self, flags: Flags) {
        if self.raise(flags).has(Flags::POLLED) {
            match self.cold_if_any().and_then(|cold| cold.own_waker.get()) {
                Some(waker) => waker.wake_by_ref(),
                None => self.mailbox.wake_reader(),
            }
        }
    }

    /// Called at the task's first poll, once its mailbox has its waker: a Tokio task keeps one for life.
    /// A worker of a pool needs one of its own.
    pub(crate) fn announce_task(&self, own: Option<&Waker>) {
        if let Some(waker) = own {
            self.cold().own_waker.get_or_init(|| waker.clone());
        }
        self.raise(Flags::POLLED);
    }

    pub(crate) fn wake(&self) {
        self.signal(Flags(0));
    }

    pub(crate) fn stop(&self) {
        self.mailbox.close();
        // Closing wakes only an actor that waits for messages, not one that waits to restart.
        self.wake();
    }

    /// Keeps queued calls from putting off the end of a start that hangs.
    pub(crate) fn note_told_to_stop(&self) {
        self.signal(Flags::TOLD_TO_STOP);
    }

    pub(crate) fn is_told_to_stop(&self) -> bool {
        let pool = self.cold_if_any().and_then(|cold| cold.pool.get());
        pool.map_or(self, |front| front).flags().has(Flags::TOLD_TO_STOP)
    }

    pub(crate) fn kill(&self) {
        // First, so that the actor cannot take the close for a normal stop.
        self.signal(Flags::KILLED);
        self.mailbox.close();
    }

    /// Drops the running turn at its next await and skips the hook, but keeps the mailbox.
    pub(crate) fn abort(&self) {
        self.signal(Flags::ABORTED | Flags::RESTARTING);
    }

    /// Whether the running turn is to be dropped.
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.flags().has(Flags::KILLED | Flags::ABORTED)
    }

    /// A failure outranks every later order, and a restart outranks leaving.
    pub(crate) fn request_exit(&self, request: ExitRequest) {
        let mut pending = self.cold().exit_request.lock();
        if !matches!(
            (&*pending, &request),
            (Some(ExitRequest::Fail(_)), _) | (Some(_), ExitRequest::Stop)
        ) {
            *pending = Some(request);
        }
        self.raise(Flags::EXIT_REQUESTED);
        drop(pending);
        self.wake();
    }

    pub(crate) fn take_exit_request(&self) -> Option<ExitRequest> {
        let mut pending =
            self.flags().has(Flags::EXIT_REQUESTED).then(|| self.cold().exit_request.lock())?;
        self.lower(Flags::EXIT_REQUESTED);
        pending.take()
    }
}

#[cfg(all(test, not(actors_loom)))]
mod tests {
    use super::{ExitRequest, Flags};
    use crate::{Actor, handlers};

    #[derive(Actor)]
    #[actor(crate = crate)]
    struct Plain;

    #[handlers(crate = crate)]
    impl Plain {}

    /// Nothing is awaited, so the actor's task never runs and the test takes its part.
    #[tokio::test]
    async fn the_flag_never_stands_without_an_order() {
        let cell = Plain.spawn().route().cell().unwrap();
        std::thread::scope(|scope| {
            let giver =
                scope.spawn(|| (0..100_000).for_each(|_| cell.request_exit(ExitRequest::Restart)));
            while !giver.is_finished() {
                if cell.flags().has(Flags::EXIT_REQUESTED) {
                    assert!(cell.take_exit_request().is_some());
                }
            }
        });
    }
}
