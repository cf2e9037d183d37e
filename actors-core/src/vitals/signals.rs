//! What reaches an actor's task past its mailbox.

use std::{ops::BitOr, sync::atomic::Ordering::SeqCst, task::Waker};

use super::Vitals;
use crate::Failure;

/// Bits of one word. Every access is `SeqCst`: of two flags raised in a race the later sees the
/// earlier, and so do two actors that each raise `WAITS` and then read the other's.
#[derive(Clone, Copy)]
pub(crate) struct Flag(u32);

impl Flag {
    /// The task can be woken.
    const POLLED: Self = Self(1);
    /// The first start succeeded.
    pub(crate) const STARTED: Self = Self(1 << 1);
    /// Somebody has waited for the start or the end.
    pub(crate) const AWAITED: Self = Self(1 << 2);
    pub(crate) const KILLED: Self = Self(1 << 3);
    /// Like `KILLED`, but only for the present state.
    pub(crate) const ABORTED: Self = Self(1 << 4);
    /// There is an [`Order`]. It changes only under the order's lock: the task leaves ready turns
    /// unpolled at the sight of it, and with no order to follow nothing would poll them.
    pub(crate) const ORDERED: Self = Self(1 << 5);
    /// A feed is new, or may have an item.
    pub(crate) const FED: Self = Self(1 << 6);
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
    /// The actor has a `Residence`.
    pub(crate) const RESIDENT: Self = Self(1 << 14);
    /// Reentrant turns are being polled without the state, beside another turn.
    pub(crate) const ASIDE: Self = Self(1 << 15);
    pub(crate) const ENDED: Self = Self(1 << 16);
    /// `stop()` was called on a handle, so its caller may be waiting for the end.
    pub(crate) const TOLD_TO_STOP: Self = Self(1 << 17);

    /// What the turn loop has to see to between two turns.
    pub(crate) const ATTENTION: Self =
        Self(Self::KILLED.0 | Self::ABORTED.0 | Self::ORDERED.0 | Self::FED.0 | Self::ORPHANS.0);

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl BitOr for Flag {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What the actor is to do once the running turn has ended.
pub(crate) enum Order {
    /// End this state normally, and leave the mailbox as it is.
    Leave,
    /// End this state because a sibling is restarted.
    Restart,
    Fail(Failure),
}

impl Vitals {
    #[inline]
    pub(crate) fn flags(&self) -> Flag {
        Flag(self.flags.load(SeqCst))
    }

    /// Sets flags without waking the task, and gives the earlier ones.
    pub(crate) fn raise(&self, flags: Flag) -> Flag {
        Flag(self.flags.fetch_or(flags.0, SeqCst))
    }

    /// Clears flags, and says whether any was set.
    #[inline]
    pub(crate) fn lower(&self, flags: Flag) -> bool {
        self.flags().has(flags) && Flag(self.flags.fetch_and(!flags.0, SeqCst)).has(flags)
    }

    /// Sets flags and wakes the task.
    pub(crate) fn signal(&self, flags: Flag) {
        if self.raise(flags).has(Flag::POLLED) {
            match self.rare_if_any().and_then(|rare| rare.own_waker.get()) {
                Some(waker) => waker.wake_by_ref(),
                None => self.door.wake_reader(),
            }
        }
    }

    /// Called at the task's first poll, once its mailbox has its waker: a Tokio task keeps one for life.
    /// A worker of a pool needs one of its own.
    pub(crate) fn announce_task(&self, own: Option<&Waker>) {
        if let Some(waker) = own {
            self.rare().own_waker.get_or_init(|| waker.clone());
        }
        self.raise(Flag::POLLED);
    }

    pub(crate) fn wake(&self) {
        self.signal(Flag(0));
    }

    pub(crate) fn stop(&self) {
        self.door.close();
        // Closing wakes only an actor that waits for messages, not one that waits to restart.
        self.wake();
    }

    /// Keeps queued calls from putting off the end of a start that hangs.
    pub(crate) fn note_told_to_stop(&self) {
        self.signal(Flag::TOLD_TO_STOP);
    }

    pub(crate) fn is_told_to_stop(&self) -> bool {
        let pool = self.rare_if_any().and_then(|rare| rare.pool.get());
        pool.map_or(self, |front| front).flags().has(Flag::TOLD_TO_STOP)
    }

    pub(crate) fn kill(&self) {
        // First, so that the actor cannot take the close for a normal stop.
        self.signal(Flag::KILLED);
        self.door.close();
    }

    /// Drops the running turn at its next await and skips the hook, but keeps the mailbox.
    pub(crate) fn abort(&self) {
        self.signal(Flag::ABORTED | Flag::RESTARTING);
    }

    /// Whether the running turn is to be dropped.
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.flags().has(Flag::KILLED | Flag::ABORTED)
    }

    /// A failure outranks every later order, and a restart outranks leaving.
    pub(crate) fn order(&self, order: Order) {
        let mut pending = self.rare().order.lock();
        if !matches!((&*pending, &order), (Some(Order::Fail(_)), _) | (Some(_), Order::Leave)) {
            *pending = Some(order);
        }
        self.raise(Flag::ORDERED);
        drop(pending);
        self.wake();
    }

    pub(crate) fn take_order(&self) -> Option<Order> {
        let mut pending = self.flags().has(Flag::ORDERED).then(|| self.rare().order.lock())?;
        self.lower(Flag::ORDERED);
        pending.take()
    }
}

#[cfg(all(test, not(actors_loom)))]
mod tests {
    use super::{Flag, Order};
    use crate::{Actor, handlers};

    #[derive(Actor)]
    #[actor(crate = crate)]
    struct Plain;

    #[handlers(crate = crate)]
    impl Plain {}

    /// Nothing is awaited, so the actor's task never runs and the test takes its part.
    #[tokio::test]
    async fn the_flag_never_stands_without_an_order() {
        let vitals = Plain.spawn().route().vitals().unwrap();
        std::thread::scope(|scope| {
            let giver = scope.spawn(|| (0..100_000).for_each(|_| vitals.order(Order::Restart)));
            while !giver.is_finished() {
                if vitals.flags().has(Flag::ORDERED) {
                    assert!(vitals.take_order().is_some());
                }
            }
        });
    }
}
