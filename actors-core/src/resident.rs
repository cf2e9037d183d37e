//! An actor whose life another crate directs: one state after another, behind one mailbox.
//!
//! This is all that a grain needs of the turn loop. The loop asks a [`Steward`] between turns, and
//! gives each answer to a [`Residence`], which may hold it back.

use std::{
    any::Any,
    fmt,
    sync::Arc,
    task::{self, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use crate::{
    Actor, ActorRef, Context, Options, Stats,
    answer::ReplyTo,
    call::deadline::Limit,
    error::Fault,
    guard::{seat, watchdog},
    mailbox::{Mailbox, Mark, Patience},
    observe::Cause,
    route::{Envelope, Local, Route},
    setback::Setback,
    task::{Life, Resident},
    vitals::{Flag, Vitals},
};

/// How much of the state an answer may reflect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    /// The state as it was before the exclusive turn that is now suspended.
    Earlier,
    /// The state as it is.
    Latest,
    /// The state as it is, in the answer to a reminder.
    Reminder,
    /// The state of this [epoch](Residence::epoch), from a thread that may have been overtaken by
    /// its end.
    Of(u64),
}

/// The part of a host that any thread can reach.
pub trait Residence: Any + Send + Sync {
    /// Releases or fails an answer, now or later.
    fn release(&self, reply: ReplyTo, sight: Sight);
    /// A number that changes when a state is loaded or ended.
    fn epoch(&self) -> u64;
    /// `cx.stop()`.
    fn leave(&self);
    /// Whether the state has been asked to end.
    fn is_leaving(&self) -> bool;
    /// Whether turns have causes, and so messages may carry them.
    fn follows_causes(&self) -> bool;
    /// The cause of a turn that starts, while it does follow them.
    fn cause_of(&self, turn: TurnStart) -> Cause;
    /// What the host keeps for that, for a callee that does not know the actor's type.
    fn causes(&self) -> &dyn Any;
    /// The state is in use, though no call has come.
    fn note_activity(&self);
    /// The code that had the state has let go of it, so what it changed is no part of a later failure.
    fn end_step(&self);
    /// The code that has the state has called `cx.fail()`.
    fn blame_step(&self);
    /// The fault of a call whose turn or open reply ends with the state.
    fn abandonment(&self) -> Fault;
}

/// A turn that starts.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct TurnStart {
    pub handler: &'static str,
    /// The cause that came with its message.
    pub carried: Option<Cause>,
    /// It comes from a feed, and not from the mailbox.
    pub is_fed: bool,
    pub has_more_mail: bool,
}

/// What a state has begun and not ended.
#[derive(Clone, Copy, Debug)]
pub struct Unfinished {
    /// Reentrant turns.
    pub turns: bool,
    /// Open replies that a caller waits for.
    pub replies: bool,
}

/// Which overlapping turns may start. A state that is to end must see the last of them, so each step
/// lets fewer start than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Intake {
    /// All.
    #[default]
    Open,
    /// Timers' calls wait or are skipped. The state may yet go on.
    PauseTimers,
    /// A feed that makes such a call ends.
    EndFeeds,
    /// And such calls stay in the mailbox, unless a turn has asked them.
    HoldMail,
}

/// The part of a host that sees one state between its turns.
pub trait Steward<A>: Send {
    /// Ready with whether the state goes on. `unfinished` wakes the task when its answer changes.
    fn poll_turn(
        &mut self,
        state: &mut A,
        unfinished: &dyn Fn() -> Unfinished,
        task: &mut task::Context<'_>,
    ) -> Poll<bool>;
    /// Whether more interleaved turns may start, which puts off [`Self::poll_turn`].
    fn can_wait(&self) -> bool;
    /// As of the last [`Self::poll_turn`].
    fn intake(&self) -> Intake;
    /// A turn is about to keep the state across its awaits. An exclusive async one names its handler.
    fn before_long_turn(&mut self, state: &mut A, handler: Option<usize>);
    /// An exclusive turn or a hook waits.
    fn after_suspension(&mut self);
    /// A failure is about to end the state.
    fn after_failure(&mut self, state: &mut A);
    /// The task is about to give its thread back.
    fn before_pause(&mut self, state: &mut A);
}

/// The sending end of a [`Resident`]. Dropping it closes the mailbox.
pub struct Address<A: Actor>(Local<A>);

/// Signals to a [`Resident`], and what can be seen of it from outside.
#[derive(Clone, Debug)]
pub struct Pulse(Arc<Vitals>);

/// A resident with no state yet. `me` is what its `cx.handle()` gives.
pub fn settle<A: Actor>(
    name: String,
    runtime: Handle,
    me: &ActorRef<A>,
    residence: Arc<dyn Residence>,
) -> (Address<A>, Resident<A>) {
    watchdog::keep_up_with(&A::__SETTINGS);
    let (mailbox, inbox) = Mailbox::new(A::__SETTINGS.mailbox, A::__SETTINGS.overflow);
    let vitals = Vitals::new::<A>(&Options::new().name(name), mailbox.clone(), Some(runtime));
    vitals.rare().residence.get_or_init(|| residence);
    vitals.raise(Flag::RESIDENT);
    let address = Address(Local { mailbox: Some(mailbox), vitals: Arc::clone(&vitals) });
    (address, Resident(Life::new(Context::new(vitals, me.downgrade()), inbox)))
}

/// The host of the actor that `cx` belongs to, if it has one.
pub fn residence_of<A>(cx: &Context<A>) -> Option<&dyn Residence> {
    cx.vitals.residence()
}

/// The host of the actor whose turn this thread is running, if it has one.
pub fn current_residence() -> Option<Arc<dyn Residence>> {
    seat::current()?.0.rare_if_any()?.residence.get().cloned()
}

impl<A: Actor> Address<A> {
    /// As [`Route::send`].
    #[inline]
    pub fn send(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
        limit: &Limit,
    ) -> Result<(), Box<Setback>> {
        self.0.send(envelope, patience, limit)
    }

    /// Its signals.
    pub fn pulse(&self) -> Pulse {
        Pulse(Arc::clone(&self.0.vitals))
    }

    /// As [`Pulse::load`].
    pub fn load(&self) -> usize {
        self.0.vitals.load()
    }
}

#[allow(missing_docs)]
impl Pulse {
    pub(crate) fn of(vitals: &Arc<Vitals>) -> Self {
        Self(Arc::clone(vitals))
    }

    pub fn into_vitals(self) -> Arc<Vitals> {
        self.0
    }

    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// Messages that are queued or in a turn.
    pub fn load(&self) -> usize {
        self.0.load()
    }

    pub fn has_mail(&self) -> bool {
        self.0.door().admit();
        self.0.door().depth() > 0
    }

    /// The end of what is queued now.
    pub fn mark(&self) -> Mark {
        self.0.door().mark()
    }

    /// The places from the oldest queued message up to `mark`. Above zero while one before it waits.
    pub fn queued_before(&self, mark: Mark) -> i64 {
        self.0.door().queued_before(mark)
    }

    /// Whether a caller waits for an open reply.
    pub fn owes_replies(&self) -> bool {
        self.0.rare().replies.is_any_awaited()
    }

    pub fn stop_timeout(&self) -> Duration {
        self.0.settings().stop_timeout
    }

    pub fn wake(&self) {
        self.0.wake();
    }

    /// Ends the present state at its next await.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Resolves once the state of this moment has gone, or at once in its own turn.
    pub fn state_gone(&self) -> BoxFuture<'static, ()> {
        Box::pin(Arc::clone(&self.0).gone())
    }

    /// As [`Self::state_gone`], but waits for later states too until `is_enough`.
    ///
    /// It has to be made before that can hold, which must be before the state's end is announced.
    pub fn states_gone(
        &self,
        is_enough: impl Fn() -> bool + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let (vitals, mut id) = (Arc::clone(&self.0), self.0.id());
        Box::pin(async move {
            loop {
                // A stop may have come by no handle of this state: from afar, or before it began.
                if !is_enough() {
                    vitals.note_told_to_stop();
                }
                Arc::clone(&vitals).past(id).await;
                let last = std::mem::replace(&mut id, vitals.id());
                if id == last || vitals.has_ended() || is_enough() {
                    return;
                }
            }
        })
    }
}

impl<A: Actor> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Address").field(&self.0.vitals).finish()
    }
}

impl Vitals {
    #[inline]
    pub(crate) fn residence(&self) -> Option<&dyn Residence> {
        self.flags().has(Flag::RESIDENT).then(|| self.rare().residence.get().map(|it| &**it))?
    }

    /// A turn has ended well, or a reentrant one waits. Beside an exclusive turn, it had no state.
    #[inline]
    pub(crate) fn end_step(&self) {
        if let Some(host) = self.residence().filter(|_| !self.flags().has(Flag::ASIDE)) {
            host.end_step();
        }
    }

    /// `cx.fail()`. A blocking turn has the state whatever the actor's task is doing meanwhile.
    pub(crate) fn blame_step(&self) {
        let has_state = !self.flags().has(Flag::ASIDE) || seat::is_blocking();
        self.residence().filter(|_| has_state).inspect(|host| host.blame_step());
    }

    /// Lets the asker of the turn that has just ended have its value, unless a host holds it back.
    #[inline(always)]
    pub(crate) fn release(&self, reply: ReplyTo) {
        if self.flags().has(Flag::RESIDENT) { self.release_to_host(reply) } else { reply.release() }
    }

    #[inline(never)]
    fn release_to_host(&self, reply: ReplyTo) {
        let Some(residence) = self.residence() else { return reply.release() };
        let sight = if self.flags().has(Flag::ASIDE) {
            Sight::Earlier
        } else if self.is_reminder(self.activity()) {
            Sight::Reminder
        } else {
            Sight::Latest
        };
        residence.release(reply, sight);
    }
}
