//! The task's side of `caller_runs`: it lends the state to callers while it has nothing to do.
//!
//! The state is in a [`Loan`], which gives it to one side at a time. Each poll of the turn loop recalls it
//! first. A turn that fails or ends the actor is left unfinished with the state, and the task answers its
//! caller. So no other turn runs before the task has dealt with that one, and its caller hears no sooner than
//! it would by default.
//!
//! A plain actor whose code is all sync begins with its state lent, and with no task. The lender then
//! stands in for the task's waker, and spawns the task when it is first woken. That task takes the actor
//! over only in its first poll: a runtime that is shutting down drops it within the wake-up, where no user's
//! `Drop` may run. `shutdown_watch` ends such an actor.

use std::{
    future::poll_fn,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Poll, Wake, Waker},
};

use futures::FutureExt;

use super::{
    blocking::drop_lent_state,
    guarded::Interruption,
    hooks::log_failure,
    runner::{RunAsActor, Runner},
    shutdown_watch,
    sync_task::SyncTask,
};
use crate::{
    Context, Failure,
    cell::{ActorCell, Loan, reply_channel::ReplyTo},
    diagnostics::live_actors,
    dispatch::{ActorInbox, Handlers, Turn},
    sys::sync::Mutex,
};

/// What is lent.
pub(super) struct Idle<A> {
    pub(super) state: A,
    pub(super) unfinished: Option<Box<UnfinishedTurn>>,
}

impl<A> Idle<A> {
    /// For an actor whose runtime shuts down.
    fn into_last_state(self, cell: &ActorCell) -> A {
        if let Some(failure) = self.unfinished.and_then(|turn| turn.end(cell)?.into_failure()) {
            log_failure(cell, &failure);
        }
        self.state
    }
}

/// A turn whose handler a caller has run, and whose end is left to the actor's task.
pub(super) struct UnfinishedTurn(Turn, Result<(), Failure>);

impl UnfinishedTurn {
    #[cold]
    pub(super) fn new(reply: ReplyTo, turn: &mut Turn, outcome: Result<(), Failure>) -> Box<Self> {
        let turn_id = turn.turn_id.take();
        if let Some(turn_id) = turn_id {
            reply.begin(turn_id, false);
        }
        Box::new(Self(Turn { turn_id, reply, ..Turn::default() }, outcome))
    }

    fn end(mut self, cell: &ActorCell) -> Option<Interruption> {
        self.0.end(cell, self.1.map_err(Into::into)).err()
    }
}

/// What the task of an actor under `caller_runs` shares with its handles.
pub(crate) struct Lender<A: Handlers> {
    pub(super) loan: Loan<Idle<A>>,
    /// What the runner is to be made of, until a task takes it.
    parts: Mutex<Option<(Context<A>, ActorInbox<A>)>>,
    is_spawned: AtomicBool,
    /// Set under the lock of `parts`. So a wake-up that finds none comes before the first poll.
    task: OnceLock<Waker>,
}

impl<A: Handlers> Lender<A> {
    /// Without a state, it is for an actor that has a task from the start.
    pub(crate) fn new(state: Option<A>) -> Arc<Self> {
        let loan = Loan::new(state.map(|state| Idle { state, unfinished: None }));
        let (parts, is_spawned, task) = Default::default();
        Arc::new(Self { loan, parts, is_spawned, task })
    }

    /// Starts the actor whose state this was made with. Nobody may have a handle to it yet.
    pub(crate) fn start_without_task(self: Arc<Self>, cx: Context<A>, mut inbox: ActorInbox<A>) {
        let cell = Arc::clone(&cx.cell);
        inbox.set_waker(&Arc::clone(&self).into());
        inbox.park();
        *self.parts.lock() = Some((cx, inbox));
        cell.announce_task(None);
        cell.announce_start();
        live_actors::add(Arc::clone(&cell));
        shutdown_watch::ensure(cell.runtime().expect("only a detached context has no runtime"));
    }

    /// For a caller that has given the state back and found it recalled.
    #[cold]
    pub(super) fn after_recall(&self, cell: &ActorCell) {
        cell.wake();
        if cell.is_ending()
            && let Some(idle) = self.loan.recall()
        {
            drop_lent_state(cell, idle.into_last_state(cell));
        }
    }

    /// `None` the second time.
    fn take_runner(self: &Arc<Self>, task: Option<Waker>) -> Option<Runner<A>> {
        let mut parts = self.parts.lock();
        if let Some(task) = task {
            self.task.get_or_init(|| task);
        }
        let (cx, inbox) = parts.take()?;
        let mut runner = Runner::new(cx, inbox);
        (runner.lender, runner.is_lent_to_callers) = (Some(Arc::clone(self)), true);
        Some(runner)
    }

    async fn run(self: Arc<Self>) {
        let task = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
        let Some(runner) = self.take_runner(Some(task)) else { return };
        RunAsActor { cell: Arc::clone(&runner.cx.cell), future: SyncTask::Turning(runner) }.await;
    }

    #[cold]
    fn wake_without_task(self: &Arc<Self>) {
        if shutdown_watch::claim_wake_up() {
            // Its `Drop` ends the actor.
            return drop(self.take_runner(None));
        }
        let runtime = self.parts.lock().as_ref().and_then(|(cx, _)| cx.cell.runtime().cloned());
        if let Some(runtime) = runtime.filter(|_| !self.is_spawned.swap(true, Relaxed)) {
            runtime.spawn(Arc::clone(self).run().boxed());
        } else if let Some(task) = self.task.get() {
            task.wake_by_ref();
        }
    }
}

impl<A: Handlers> Wake for Lender<A> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        match self.task.get() {
            Some(task) => task.wake_by_ref(),
            None => self.wake_without_task(),
        }
    }
}

impl<A: Handlers> Runner<A> {
    /// Call when the turn loop is about to wait.
    #[inline(never)]
    pub(super) fn lend_to_callers(&mut self) {
        if let Some(lender) = &self.lender
            && let Some(state) = self.state.take_if(|_| self.scheduler.is_idle())
        {
            lender.loan.lend(Idle { state, unfinished: None });
            self.is_lent_to_callers = true;
        }
    }

    /// Takes the state back, and gives the failure of a turn that a caller ran.
    #[inline(never)]
    pub(super) fn poll_recall(&mut self) -> Poll<Option<Interruption>> {
        let lender = self.lender.as_ref().expect("the state is lent");
        let Some(Idle { state, unfinished }) = lender.loan.recall() else { return Poll::Pending };
        (self.state, self.is_lent_to_callers) = (Some(state), false);
        Poll::Ready(unfinished.and_then(|turn| turn.end(&self.cx.cell)))
    }

    /// For a task that its runtime drops. If a caller is running a turn, that caller drops the state.
    pub(super) fn recall_for_end(&mut self) {
        if std::mem::take(&mut self.is_lent_to_callers)
            && let Some(idle) = self.lender.as_ref().and_then(|lender| lender.loan.recall())
        {
            self.state = Some(idle.into_last_state(&self.cx.cell));
            self.cx.cell.end_lending();
        }
    }
}
