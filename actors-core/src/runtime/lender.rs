//! The task's side of `caller_runs`: it lends the state to callers while it has nothing to do.
//!
//! The state is in a [`Loan`], which gives it to one side at a time. Each poll of the turn loop recalls it
//! first. A turn that fails on a caller's task leaves its failure with the state, so no caller runs another
//! before the task has dealt with that.
//!
//! A plain actor whose code is all sync begins with its state lent, and with no task. The lender then
//! stands in for the task's waker, and spawns the task when it is first woken.

use std::{
    sync::{Arc, OnceLock},
    task::{self, Poll, Wake, Waker},
};

use super::{
    blocking::drop_lent_state, compact_task::spawn_runner, guarded::Interruption, runner::Runner,
    shutdown_watch,
};
use crate::{
    Context,
    cell::{ActorCell, Loan},
    diagnostics::live_actors,
    dispatch::{ActorInbox, Handlers},
    sys::sync::Mutex,
};

/// What is lent.
pub(super) struct Idle<A> {
    pub(super) state: A,
    pub(super) failure: Option<Box<Interruption>>,
}

/// What the task of an actor under `caller_runs` shares with its handles.
pub(crate) struct Lender<A: Handlers> {
    pub(super) loan: Loan<Idle<A>>,
    /// What the task is to be made of, until there is one.
    unspawned: Mutex<Option<(Context<A>, ActorInbox<A>)>>,
    /// Set under the lock of `unspawned`. So a wake-up that finds none comes before the first poll.
    task: OnceLock<Waker>,
}

impl<A: Handlers> Lender<A> {
    /// Without a state, it is for an actor that has a task from the start.
    pub(crate) fn new(state: Option<A>) -> Arc<Self> {
        let loan = Loan::new(state.map(|state| Idle { state, failure: None }));
        Arc::new(Self { loan, unspawned: Mutex::new(None), task: OnceLock::new() })
    }

    /// Starts the actor whose state this was made with. Nobody may have a handle to it yet.
    pub(crate) fn start_without_task(self: Arc<Self>, cx: Context<A>, mut inbox: ActorInbox<A>) {
        let cell = Arc::clone(&cx.cell);
        inbox.set_waker(&Arc::clone(&self).into());
        inbox.park();
        *self.unspawned.lock() = Some((cx, inbox));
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
            drop_lent_state(cell, idle);
        }
    }
}

impl<A: Handlers> Wake for Lender<A> {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let unspawned = self.task.get().is_none().then(|| self.unspawned.lock().take()).flatten();
        if let Some((cx, inbox)) = unspawned {
            let mut runner = Runner::new(cx, inbox);
            (runner.lender, runner.is_lent_to_callers) = (Some(Arc::clone(self)), true);
            spawn_runner(runner);
        } else if let Some(task) = self.task.get() {
            task.wake_by_ref();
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
            lender.loan.lend(Idle { state, failure: None });
            self.is_lent_to_callers = true;
        }
    }

    /// Takes the state back, and gives the failure of a turn that a caller ran.
    #[inline(never)]
    pub(super) fn poll_recall(
        &mut self,
        task: &task::Context<'_>,
    ) -> Poll<Option<Box<Interruption>>> {
        let lender = self.lender.as_ref().expect("the state is lent");
        if lender.task.get().is_none() {
            let _unspawned = lender.unspawned.lock();
            lender.task.get_or_init(|| task.waker().clone());
        }
        let Some(Idle { state, failure }) = lender.loan.recall() else { return Poll::Pending };
        (self.state, self.is_lent_to_callers) = (Some(state), false);
        Poll::Ready(failure)
    }

    /// For a task that its runtime drops. If a caller is running a turn, that caller drops the state.
    pub(super) fn recall_for_end(&mut self) {
        if std::mem::take(&mut self.is_lent_to_callers)
            && let Some(idle) = self.lender.as_ref().and_then(|lender| lender.loan.recall())
        {
            self.state = Some(idle.state);
            self.cx.cell.end_lending();
        }
    }
}
