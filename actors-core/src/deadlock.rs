//! Finding cycles of actors that wait for each other.
//!
//! Each actor lists what its turns wait for. A turn adds its wait, raises its `WAITS` flag and then
//! reads the flag of the actor that it waits for, so of the waits that close a cycle at least one
//! sees all the others. Only then is the graph searched, without a global lock.
//!
//! Whether a wait still holds is read from its object (the ask's channel, the line, the other
//! actor), not from the waiter, which may not have woken up yet. A wait that is over never comes
//! back. So if all waits of a cycle hold in a second pass, they all held between the two passes.

mod breaking;
mod callback;
#[cfg(all(test, not(actors_loom)))]
mod growth;
mod list;
mod rank;
mod search;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

pub(crate) use self::callback::is_callback;
use self::{
    list::{Group, List},
    rank::Rank,
    search::Scope,
};
use crate::{
    ActorId,
    answer::{AnyChannel, Progress},
    dispatch::Mode,
    error::Fault,
    guard::seat,
    mailbox::{Number, Standing},
    sync::Mutex,
    vitals::{Activity, Flag, Vitals},
};

/// Advances when a cycle is given time, which tells the waits that were there from later ones.
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// Counts waits that are read, for the tests of how that grows.
#[inline]
fn tally(_waits: usize) {
    #[cfg(all(test, not(actors_loom)))]
    growth::READ.set(growth::READ.get() + _waits);
}

/// What a turn waits for, of another actor.
#[derive(Clone)]
pub(crate) enum Awaited {
    Answer {
        channel: Arc<dyn AnyChannel>,
        interleaved: bool,
    },
    Room(Number),
    Start,
    /// The future of `stop()`, which may resolve early.
    Stop(ActorId),
    /// The end, by a future that cannot resolve without it.
    End,
}

struct Wait {
    waiter: Arc<Vitals>,
    turn: Activity,
    mode: Mode,
    target: Arc<Vitals>,
    awaited: Awaited,
    epoch: u64,
    /// An ask's place in the target's line, if it had to wait for room.
    in_line: OnceLock<Number>,
    /// Written under the lock of the waiter's list.
    unlisted: AtomicBool,
    /// Set if this wait was broken to end a cycle.
    verdict: OnceLock<Fault>,
}

impl Wait {
    fn holds(&self) -> bool {
        if self.unlisted.load(Relaxed)
            || self.verdict.get().is_some()
            || self.waiter.is_interrupted()
        {
            return false;
        }
        let target = &self.target;
        match &self.awaited {
            Awaited::Answer { channel, .. } => {
                let refused =
                    |number: &_| target.door().standing(*number, None) == Standing::Closed;
                channel.unanswered().is_some() && !self.in_line.get().is_some_and(refused)
            }
            Awaited::Room(number) => {
                // Room that the target has not given back yet is no reason to fail a call.
                target.door().admit();
                target.door().standing(*number, None) == Standing::Waiting
            }
            Awaited::Start => !target.flags().has(Flag::STARTED) && !target.has_ended(),
            Awaited::Stop(id) => !target.is_past(*id),
            Awaited::End => !target.has_ended(),
        }
    }
}

/// The waits of one actor's turns.
#[derive(Default)]
pub(crate) struct Waits {
    list: Mutex<List>,
    rank: Rank,
}

impl Waits {
    pub(crate) fn targets(&self) -> Vec<Arc<Vitals>> {
        let waits = self.list.lock().all();
        waits.iter().filter(|wait| wait.holds()).map(|wait| Arc::clone(&wait.target)).collect()
    }

    fn change(vitals: &Vitals, remove: impl FnOnce(&mut List)) {
        let mut list = vitals.rare().waits.list.lock();
        remove(&mut list);
        if list.is_empty() {
            vitals.lower(Flag::WAITS);
        }
    }
}

/// A turn that has ended waits for nothing, even if a call that it polled lives on.
#[inline]
pub(crate) fn end_turn(vitals: &Vitals, turn: Activity) {
    #[cold]
    fn unlist(vitals: &Vitals, turn: Activity) {
        Waits::change(vitals, |waits| {
            let ended = waits.remove_all(Group::OfTurn(turn));
            ended.iter().for_each(|wait| wait.unlisted.store(true, Relaxed));
        });
    }

    if vitals.flags().has(Flag::WAITS) {
        unlist(vitals, turn);
    }
}

/// A future's entry in the list of the turn that polls it, if a turn does.
#[derive(Default)]
pub(crate) struct Waiting(Option<(Arc<Wait>, usize)>);

impl Waiting {
    /// Call at each poll that has to wait. Gives a fault if the wait was broken to end a cycle.
    #[inline]
    pub(crate) fn watch(
        &mut self,
        awaited: impl FnOnce() -> Option<(Arc<Vitals>, Awaited)>,
    ) -> Option<Fault> {
        if self.0.is_none() && !seat::is_taken() { None } else { self.watch_in_a_turn(awaited) }
    }

    #[inline(never)]
    fn watch_in_a_turn(
        &mut self,
        awaited: impl FnOnce() -> Option<(Arc<Vitals>, Awaited)>,
    ) -> Option<Fault> {
        if let Some(verdict) = self.verdict() {
            return Some(verdict);
        }
        let current = seat::current();
        let listed = self.0.as_ref().map(|(wait, _)| (wait.waiter.id(), wait.turn));
        if listed != current.as_ref().map(|(waiter, turn)| (waiter.id(), *turn)) {
            *self = Self::default();
            let (waiter, turn) = current?;
            let mode = waiter.mode_of(turn)?;
            let (target, awaited) = awaited()?;
            let (in_line, unlisted, verdict) = Default::default();
            let epoch = EPOCH.load(Relaxed);
            self.list(Wait {
                waiter,
                turn,
                mode,
                target,
                awaited,
                epoch,
                in_line,
                unlisted,
                verdict,
            });
        }
        self.verdict()
    }

    fn list(&mut self, wait: Wait) {
        let wait = Arc::new(wait);
        let waits = &wait.waiter.rare().waits;
        let mut list = waits.list.lock();
        let key = list.insert(Arc::clone(&wait));
        wait.waiter.raise(Flag::WAITS);
        drop(list);
        rank::pass_on(&waits.rank, &wait);
        if wait.target.flags().has(Flag::WAITS) {
            breaking::break_cycles_through(&wait, Scope::All);
        }
        self.0 = Some((wait, key));
    }

    #[inline]
    pub(crate) fn is_unlisted(&self) -> bool {
        self.0.is_none() && seat::is_taken()
    }

    fn verdict(&self) -> Option<Fault> {
        self.0.as_ref()?.0.verdict.get().cloned()
    }

    /// Call once an ask is sent, with its place in line if it has one.
    #[inline]
    pub(crate) fn sent(&self, in_line: impl FnOnce() -> Option<Number>) {
        let Some((wait, _)) = &self.0 else { return };
        if let Some(number) = in_line() {
            wait.in_line.get_or_init(|| number);
        }
        // A call to go first may have come before the message was there to be found.
        let is_urgent = matches!(&wait.awaited, Awaited::Answer { channel, interleaved: true }
            if channel.unanswered() == Some(Progress::Urgent));
        if is_urgent || wait.target.flags().has(Flag::SATURATED) {
            wait.target.signal(Flag::URGENT);
        }
    }
}

impl Drop for Waiting {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn unlist(wait: &Wait, key: usize) {
            Waits::change(&wait.waiter, |waits| {
                if !wait.unlisted.swap(true, Relaxed) {
                    waits.remove(key);
                }
            });
        }

        if let Some((wait, key)) = &self.0 {
            unlist(wait, *key);
        }
    }
}
