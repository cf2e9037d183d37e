//! An actor whose life another crate directs: one state after another, behind one mailbox.
//!
//! This is all that a grain needs of the turn loop. The loop asks a [`TurnHooks`] between turns, and
//! gives each answer to a [`ActorHost`], which may hold it back.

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
    call::deadline::CallTimeout,
    error::CallError,
    guard::{seat, watchdog},
    mailbox::{Mailbox, Position, SendMode},
    observe::CallChain,
    route::{Envelope, Local, Route},
    setback::PendingSend,
    task::{HostedActor, Runner},
    vitals::{ActorCell, Flags},
};

/// How much of the state an answer may reflect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateSeen {
    /// The state as it was before the exclusive turn that is now suspended.
    BeforeTurn,
    /// The state as it is.
    Latest,
    /// The state as it is, in the answer to a reminder.
    Reminder,
    /// The state of this [epoch](Residence::epoch), from a thread that may have been overtaken by
    /// its end.
    Epoch(u64),
}

/// The part of a host that any thread can reach.
pub trait ActorHost: Any + Send + Sync {
    /// Releases or fails an answer, now or later.
    fn release(&self, reply: ReplyTo, seen: StateSeen);
    /// A number that changes when a state is loaded or ended.
    fn epoch(&self) -> u64;
    /// `cx.stop()`.
    fn request_stop(&self);
    /// Whether the state has been asked to end.
    fn is_stopping(&self) -> bool;
    /// Whether turns have causes, and so messages may carry them.
    fn tracks_call_chains(&self) -> bool;
    /// The cause of a turn that starts, while it does follow them.
    fn call_chain_of(&self, turn: TurnStart) -> CallChain;
    /// What the host keeps for that, for a callee that does not know the actor's type.
    fn call_chains(&self) -> &dyn Any;
    /// The state is in use, though no call has come.
    fn note_activity(&self);
    /// The code that had the state has let go of it, so what it changed is no part of a later failure.
    fn complete_step(&self);
    /// The code that has the state has called `cx.fail()`.
    fn fail_step(&self);
    /// The fault of a call whose turn or open reply ends with the state.
    fn in_flight_error(&self) -> CallError;
}

/// A turn that starts.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct TurnStart {
    pub handler: &'static str,
    /// The cause that came with its message.
    pub carried: Option<CallChain>,
    /// It comes from a feed, and not from the mailbox.
    pub is_from_feed: bool,
    pub has_more_messages: bool,
}

/// What a state has begun and not ended.
#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    /// Reentrant turns.
    pub turns: bool,
    /// Open replies that a caller waits for.
    pub replies: bool,
}

/// Which overlapping turns may start. A state that is to end must see the last of them, so each step
/// lets fewer start than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum OverlapLimit {
    /// All.
    #[default]
    Open,
    /// Timers' calls wait or are skipped. The state may yet go on.
    PauseTimers,
    /// A feed that makes such a call ends.
    EndFeeds,
    /// And such calls stay in the mailbox, unless a turn has asked them.
    HoldMessages,
}

/// The part of a host that sees one state between its turns.
pub trait TurnHooks<A>: Send {
    /// Ready with whether the state goes on. `in_flight` wakes the task when its answer changes.
    fn poll_turn(
        &mut self,
        state: &mut A,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut task::Context<'_>,
    ) -> Poll<bool>;
    /// Whether more interleaved turns may start, which puts off [`Self::poll_turn`].
    fn can_wait(&self) -> bool;
    /// As of the last [`Self::poll_turn`].
    fn overlap_limit(&self) -> OverlapLimit;
    /// A turn is about to keep the state across its awaits. An exclusive async one names its handler.
    fn before_long_turn(&mut self, state: &mut A, handler: Option<usize>);
    /// An exclusive turn or a hook waits.
    fn after_suspension(&mut self);
    /// A failure is about to end the state.
    fn after_failure(&mut self, state: &mut A);
    /// The task is about to give its thread back.
    fn before_pause(&mut self, state: &mut A);
}

/// The sending end of a [`HostedActor`]. Dropping it closes the mailbox.
pub struct Address<A: Actor>(Local<A>);

/// Signals to a [`HostedActor`], and what can be seen of it from outside.
#[derive(Clone, Debug)]
pub struct CellRef(Arc<ActorCell>);

/// A resident with no state yet. `me` is what its `cx.handle()` gives.
pub fn new_hosted<A: Actor>(
    name: String,
    runtime: Handle,
    me: &ActorRef<A>,
    host: Arc<dyn ActorHost>,
) -> (Address<A>, HostedActor<A>) {
    watchdog::keep_up_with(&A::__SETTINGS);
    let (mailbox, inbox) = Mailbox::new(A::__SETTINGS.mailbox, A::__SETTINGS.overflow);
    let cell = ActorCell::new::<A>(&Options::new().name(name), mailbox.clone(), Some(runtime));
    cell.cold().host.get_or_init(|| host);
    cell.raise(Flags::HOSTED);
    let address = Address(Local { mailbox: Some(mailbox), cell: Arc::clone(&cell) });
    (address, HostedActor(Runner::new(Context::new(cell, me.downgrade()), inbox)))
}

/// The host of the actor that `cx` belongs to, if it has one.
pub fn host_of<A>(cx: &Context<A>) -> Option<&dyn ActorHost> {
    cx.cell.host()
}

/// The host of the actor whose turn this thread is running, if it has one.
pub fn current_host() -> Option<Arc<dyn ActorHost>> {
    seat::current()?.0.cold_if_any()?.host.get().cloned()
}

impl<A: Actor> Address<A> {
    /// As [`Route::send`].
    #[inline]
    pub fn send(
        &self,
        envelope: Envelope<A>,
        send_mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> Result<(), Box<PendingSend>> {
        self.0.send(envelope, send_mode, limit)
    }

    /// Its signals.
    pub fn cell_ref(&self) -> CellRef {
        CellRef(Arc::clone(&self.0.cell))
    }

    /// As [`CellRef::load`].
    pub fn load(&self) -> usize {
        self.0.cell.load()
    }
}

#[allow(missing_docs)]
impl CellRef {
    pub(crate) fn of(cell: &Arc<ActorCell>) -> Self {
        Self(Arc::clone(cell))
    }

    pub fn into_cell(self) -> Arc<ActorCell> {
        self.0
    }

    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// Messages that are queued or in a turn.
    pub fn load(&self) -> usize {
        self.0.load()
    }

    pub fn has_messages(&self) -> bool {
        self.0.mailbox().admit();
        self.0.mailbox().depth() > 0
    }

    /// The end of what is queued now.
    pub fn end_position(&self) -> Position {
        self.0.mailbox().end_position()
    }

    /// The places from the oldest queued message up to `end`. Above zero while one before it waits.
    pub fn queued_before(&self, end: Position) -> i64 {
        self.0.mailbox().queued_before(end)
    }

    /// Whether a caller waits for an open reply.
    pub fn owes_replies(&self) -> bool {
        self.0.cold().replies.is_any_awaited()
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
    pub fn incarnation_ended(&self) -> BoxFuture<'static, ()> {
        Box::pin(Arc::clone(&self.0).wait_for_stop())
    }

    /// As [`Self::incarnation_ended`], but waits for later states too until `is_enough`.
    ///
    /// It has to be made before that can hold, which must be before the state's end is announced.
    pub fn incarnations_ended(
        &self,
        is_enough: impl Fn() -> bool + Send + 'static,
    ) -> BoxFuture<'static, ()> {
        let (cell, mut id) = (Arc::clone(&self.0), self.0.id());
        Box::pin(async move {
            loop {
                // A stop may have come by no handle of this state: from afar, or before it began.
                if !is_enough() {
                    cell.note_told_to_stop();
                }
                Arc::clone(&cell).wait_for_end_of(id).await;
                let last = std::mem::replace(&mut id, cell.id());
                if id == last || cell.has_ended() || is_enough() {
                    return;
                }
            }
        })
    }
}

impl<A: Actor> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Address").field(&self.0.cell).finish()
    }
}

impl ActorCell {
    #[inline]
    pub(crate) fn host(&self) -> Option<&dyn ActorHost> {
        self.flags().has(Flags::HOSTED).then(|| self.cold().host.get().map(|it| &**it))?
    }

    /// A turn has ended well, or a reentrant one waits. Beside an exclusive turn, it had no state.
    #[inline]
    pub(crate) fn complete_step(&self) {
        if let Some(host) = self.host().filter(|_| !self.flags().has(Flags::WITHOUT_STATE)) {
            host.complete_step();
        }
    }

    /// `cx.fail()`. A blocking turn has the state whatever the actor's task is doing meanwhile.
    pub(crate) fn fail_step(&self) {
        let has_state = !self.flags().has(Flags::WITHOUT_STATE) || seat::is_blocking();
        self.host().filter(|_| has_state).inspect(|host| host.fail_step());
    }

    /// Lets the asker of the turn that has just ended have its value, unless a host holds it back.
    #[inline(always)]
    pub(crate) fn release(&self, reply: ReplyTo) {
        if self.flags().has(Flags::HOSTED) { self.release_to_host(reply) } else { reply.release() }
    }

    #[inline(never)]
    fn release_to_host(&self, reply: ReplyTo) {
        let Some(host) = self.host() else { return reply.release() };
        let seen = if self.flags().has(Flags::WITHOUT_STATE) {
            StateSeen::BeforeTurn
        } else if self.is_reminder(self.turn_id()) {
            StateSeen::Reminder
        } else {
            StateSeen::Latest
        };
        host.release(reply, seen);
    }
}
