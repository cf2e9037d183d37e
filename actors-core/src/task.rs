//! The Tokio task that runs an actor, from its start to its end.

mod batch;
mod guarded;
mod hooks;
mod turns;

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::Poll,
};

use tokio::{runtime::Handle, time::Instant};

use self::{batch::Batch, guarded::Interruption};
use crate::{
    Actor, ActorRef, Context, Options, StartError, StopReason,
    failure::contain,
    guard::{
        seat::{self, Occupant},
        watchdog,
    },
    mailbox::{Inbox, Mailbox},
    route::{Envelope, Local},
    turn::Turn,
    vitals::{Vitals, Work},
};

#[track_caller]
pub(crate) fn spawn<A: Actor>(state: A, options: &Options) -> A::Handle {
    let runtime = runtime_for(A::__NAME, options);
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let (mailbox, inbox) = Mailbox::new(settings.mailbox, settings.overflow);
    let vitals = Vitals::new::<A>(options, mailbox.clone(), Some(runtime.clone()));
    let route = Local { mailbox: Some(mailbox), vitals: Arc::clone(&vitals) };
    let actor = ActorRef::new(Arc::new(route));

    let occupant = Some(Occupant { vitals: Arc::clone(&vitals), may_block: false });
    let cx = Context::new(vitals, actor.downgrade());
    let (turn, batch) = Default::default();
    let mut life = Life { state: Some(state), cx, inbox, turn, batch };
    // A block, because an `async fn` would hold its argument twice.
    runtime.spawn(Seated { occupant, future: async move { life.run().await } });
    actor.into()
}

#[track_caller]
fn runtime_for(actor: &str, options: &Options) -> Handle {
    static ANY_TIME: LazyLock<Instant> = LazyLock::new(Instant::now);

    let Some(runtime) = options.runtime.clone().or_else(|| Handle::try_current().ok()) else {
        panic!(
            "`{actor}` was spawned outside a Tokio runtime: \
             spawn it from async code, or name a runtime with `Options::runtime`"
        );
    };
    let _entered = options.runtime.as_ref().map(Handle::enter);
    // Tokio has no query for timers, but making one panics and says how to enable them.
    drop(tokio::time::sleep_until(*ANY_TIME));
    runtime
}

pin_project_lite::pin_project! {
    /// Shows the watchdog, during each poll, which actor has the thread.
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
struct Life<A: Actor> {
    /// `None` after the end, and while the blocking pool has it.
    state: Option<A>,
    cx: Context<A>,
    inbox: Inbox<Envelope<A>>,
    turn: Turn,
    batch: Batch,
}

impl<A: Actor> Life<A> {
    async fn run(&mut self) {
        poll_fn(|task| {
            self.inbox.set_waker(task.waker());
            self.cx.vitals.set_waker(task.waker());
            Poll::Ready(())
        })
        .await;
        // Hooks are rare and can be large, so their futures take no room in an idle task.
        if A::ON_START.is_some()
            && let Err(interruption) = Box::pin(self.run_on_start()).await
        {
            return self.end(self.failed_start(interruption));
        }
        self.cx.vitals.announce_start();
        let mut reason = self.serve().await;
        self.give_up_queue(&reason);
        if A::ON_STOP.is_some() && !matches!(reason, StopReason::Killed) && self.state.is_some() {
            reason = Box::pin(self.run_on_stop(reason)).await;
        }
        self.end(reason);
    }

    fn failed_start(&self, interruption: Interruption) -> StopReason {
        match interruption {
            Interruption::Failed(failure) => {
                hooks::log_failure(&self.cx.vitals, &failure);
                StopReason::StartFailed(StartError { label: self.cx.vitals.label(), failure })
            }
            Interruption::Ended(reason) => reason,
        }
    }

    /// Closes the mailbox, and makes dead letters of what is in it.
    fn give_up_queue(&mut self, reason: &StopReason) {
        let vitals = &self.cx.vitals;
        vitals.close_because(reason);
        vitals.begin(Work::DROP);
        let mut fault = None;
        self.inbox.drain(|envelope| {
            envelope
                .into_dead_letter(vitals, fault.get_or_insert_with(|| vitals.refusal()).clone());
        });
    }

    fn end(&mut self, mut reason: StopReason) {
        self.give_up_queue(&reason);
        std::mem::take(&mut self.turn.reply).fail(self.cx.vitals.refusal());
        if let Err(failure) = contain("drop", || self.state = None) {
            hooks::log_failure(&self.cx.vitals, &failure);
            reason = reason.and_then(failure);
        }
        self.cx.vitals.announce_end(reason);
    }
}

impl<A: Actor> Drop for Life<A> {
    /// Tokio drops an unfinished task only when its runtime shuts down.
    fn drop(&mut self) {
        if !self.cx.vitals.has_ended() {
            if self.batch.in_turn {
                self.cx.vitals.count_handled();
            }
            self.end(StopReason::RuntimeShutdown);
        }
    }
}
