//! The Tokio task that runs an actor, from its start to its end.

mod batch;
mod bounds;
mod desk;
mod directed;
mod guarded;
mod hooks;
mod hosted;
mod lean;
mod overlap;
mod running;
mod start_limit;
mod turns;

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker},
};

pub use self::directed::Resident;
use self::{
    desk::Desk,
    guarded::{Guarded, Interruption},
};
pub(crate) use self::{hosted::Host, lean::Lean};
use crate::{
    Actor, Context, StartError, StopReason,
    failure::{contain, discard},
    guard::seat::{self, Occupant},
    mailbox::Inbox,
    pool::Shift,
    route::Envelope,
    snapshot::census,
    turn::Turn,
    vitals::{Flag, Vitals, Work},
};

/// Spawns an actor's task on its runtime.
#[inline]
pub(crate) fn launch(vitals: Arc<Vitals>, future: impl Future<Output = ()> + Send + 'static) {
    let runtime = vitals.runtime().expect("only a detached context has no runtime").clone();
    census::add(Arc::clone(&vitals));
    runtime.spawn(Seated { occupant: Some(Occupant { vitals, blocking: None }), future });
}

pin_project_lite::pin_project! {
    /// Shows the watchdog and the deadlock detector, during each poll, which actor has the thread.
    struct Seated<F> {
        occupant: Option<Occupant>,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Seated<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut std::task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        seat::occupy(this.occupant, || this.future.poll(task))
    }
}

/// Everything that an actor's task owns.
pub(crate) struct Life<A: Actor> {
    /// `None` between two states, and while the blocking pool or reentrant turns have it.
    pub(crate) state: Option<A>,
    pub(crate) cx: Context<A>,
    /// The exclusive turn.
    turn: Turn,
    desk: Desk<A>,
}

impl<A: Actor> Life<A> {
    pub(crate) fn new(cx: Context<A>, inbox: Inbox<Envelope<A>>) -> Self {
        Self { state: None, cx, turn: Turn::default(), desk: Desk::new(inbox) }
    }

    /// Makes this one of the workers of a pool.
    pub(crate) fn join_pool(&mut self, shift: Shift) {
        self.desk.extras().shift = Some(shift);
    }

    fn set_waker(&mut self, waker: &Waker) {
        self.desk.inbox.set_waker(waker);
        self.cx.vitals.announce_task(self.desk.shift().map(|_| waker));
    }

    async fn set_wakers(&mut self) {
        poll_fn(move |task| {
            self.set_waker(task.waker());
            Poll::Ready(())
        })
        .await;
    }

    /// Runs the one state of an actor that has no factory, up to the moment to drop it.
    pub(crate) async fn live(&mut self) -> StopReason {
        self.set_wakers().await;
        // What is rare and can be large is boxed, so that it takes no room in an idle task.
        if A::ON_START.is_some()
            && let Err(reason) = Box::pin(self.start_or_close()).await
        {
            return reason;
        }
        self.cx.vitals.announce_start();
        let (reason, _) = self.serve().await;
        Box::pin(self.close(reason, true)).await
    }

    async fn start_or_close(&mut self) -> Result<(), StopReason> {
        let Err(interruption) = self.run_on_start().await else { return Ok(()) };
        Err(self.close(self.failed_start(interruption), false).await)
    }

    /// Fails the queue before it winds up, so that no caller waits for a slow hook.
    async fn close(&mut self, reason: StopReason, started: bool) -> StopReason {
        self.give_up_queue(&reason);
        self.wind_up(reason, started).await
    }

    fn failed_start(&self, interruption: Interruption) -> StopReason {
        match interruption {
            Interruption::Failed(failure) | Interruption::Unheard(failure) => {
                hooks::log_failure(&self.cx.vitals, &failure);
                StopReason::StartFailed(StartError {
                    label: self.cx.vitals.label().into(),
                    failure,
                })
            }
            Interruption::Ended(reason) => reason,
        }
    }

    /// Ends what a state has set going, and then runs its stop hook.
    async fn wind_up(&mut self, mut reason: StopReason, started: bool) -> StopReason {
        self.desk.clear(&self.cx.vitals);
        self.stop_children().await;
        if A::ON_STOP.is_some() && started && self.state.is_some() {
            reason = self.run_on_stop(reason).await;
            self.stop_children().await;
        }
        reason
    }

    async fn stop_children(&mut self) {
        let vitals = &self.cx.vitals;
        let Some(children) = vitals.rare_if_any().and_then(|rare| rare.children.lock().take())
        else {
            return;
        };
        vitals.begin(Work::CHILDREN);
        if vitals.is_interrupted()
            || Guarded::new(children.stop(), vitals, &mut self.desk).await.is_err()
        {
            children.kill().await;
        }
    }

    /// Closes the mailbox, and makes dead letters of what is in it. A worker leaves that to its pool.
    fn give_up_queue(&mut self, reason: &StopReason) {
        self.cx.vitals.lower(Flag::RESTARTING);
        if self.desk.shift().is_none() {
            self.cx.vitals.begin(Work::DROP);
            give_up(&mut self.desk.inbox, &self.cx.vitals, reason);
        }
    }

    fn drop_state(&mut self, reason: StopReason) -> StopReason {
        let vitals = &self.cx.vitals;
        self.turn.abandon(vitals);
        self.desk.clear(vitals);
        if let Some(rare) = vitals.rare_if_any() {
            rare.replies.fail_all(|| vitals.abandonment());
            // Only a runtime that shuts down leaves any.
            let children = rare.children.lock().take();
            discard(children);
        }
        match contain("drop", || self.state = None) {
            Ok(()) => reason,
            Err(failure) => {
                hooks::log_failure(vitals, &failure);
                reason.and_then(failure)
            }
        }
    }

    pub(crate) fn end(&mut self, reason: StopReason) {
        self.give_up_queue(&reason);
        let reason = self.drop_state(reason);
        census::remove(&self.cx.vitals);
        if !self.cx.vitals.lower(Flag::LENT) {
            self.cx.vitals.announce_end(reason.clone());
        }
        if let Some(shift) = self.desk.take_shift() {
            shift.end(&mut self.desk.inbox, reason);
        }
    }
}

/// Closes a mailbox, and makes dead letters of what is in it.
pub(crate) fn give_up<A: Actor>(inbox: &mut Inbox<Envelope<A>>, vitals: &Vitals, why: &StopReason) {
    vitals.close_because(why);
    let mut fault = None;
    inbox.drain(|envelope| {
        envelope.into_dead_letter(vitals, fault.get_or_insert_with(|| vitals.refusal()).clone());
    });
}

impl<A: Actor> Drop for Life<A> {
    /// Tokio drops an unfinished task only when its runtime shuts down. A life that has no task yet
    /// is dropped by a panic in `spawn_cyclic`.
    fn drop(&mut self) {
        if !self.cx.vitals.has_ended() {
            let unborn = std::thread::panicking() && self.state.is_none();
            self.end(if unborn { StopReason::Killed } else { StopReason::RuntimeShutdown });
        }
    }
}
