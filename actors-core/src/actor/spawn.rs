//! Putting an actor together: its mailbox, its vitals, its handle and its task.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use tokio::{runtime::Handle, sync::oneshot, time::Instant};

use super::Actor;
use crate::{
    ActorRef, Context, Options, StopReason, WeakHandle,
    cell::{ActorCell, ActorHost, Flags},
    config::CallTimeout,
    diagnostics::watchdog,
    dispatch::{CellRef, Envelope, Local, PendingSend, Route},
    mailbox::{Mailbox, SendMode},
    runtime::{HostedActor, Runner, SyncTask, launch},
};

#[track_caller]
pub(crate) fn plain<A: Actor>(
    options: &Options,
    build: impl FnOnce(&WeakHandle<A>) -> A,
) -> A::Handle {
    let (actor, mut runner) = assemble(options);
    runner.state = Some(build(&actor.downgrade()));
    let cell = Arc::clone(&runner.cx.cell);
    if SyncTask::<A>::SUITS {
        launch(cell, SyncTask::Turning(runner));
    } else {
        // A block, because an `async fn` would hold its argument twice.
        launch(cell, async move {
            let reason = runner.live().await;
            runner.end(reason);
        });
    }
    actor.into()
}

#[track_caller]
pub(crate) fn joinable<A: Actor>(
    state: A,
) -> (A::Handle, impl Future<Output = Result<A, StopReason>> + Send + 'static) {
    let (actor, mut runner) = assemble(&Options::new());
    runner.state = Some(state);
    let (hand_over, final_state) = oneshot::channel();
    launch(Arc::clone(&runner.cx.cell), async move {
        let reason = runner.live().await;
        if let Some(state) = runner.state.take_if(|_| reason.is_normal()) {
            runner.state = hand_over.send(state).err();
        }
        runner.end(reason);
    });
    let stopped = actor.stopped();
    let joined = async move {
        let reason = stopped.await;
        final_state.await.map_err(|_| reason)
    };
    (actor.into(), joined)
}

/// An actor that has neither state nor a task yet.
#[track_caller]
#[inline]
pub(crate) fn assemble<A: Actor>(options: &Options) -> (ActorRef<A>, Runner<A>) {
    let runtime = runtime_for(A::__NAME, options);
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let (mailbox, inbox) = Mailbox::new(settings.mailbox, settings.overflow);
    let cell = ActorCell::new::<A>(options, mailbox.clone(), Some(runtime));
    let route = Local { mailbox: Some(mailbox), cell: Arc::clone(&cell) };
    let actor = ActorRef::new(Arc::new(route));
    let runner = Runner::new(Context::new(cell, actor.downgrade()), inbox);
    (actor, runner)
}

#[track_caller]
pub(crate) fn runtime_for(actor: &str, options: &Options) -> Handle {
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

/// The sending end of a [`HostedActor`]. Dropping it closes the mailbox.
pub struct Address<A: Actor>(Local<A>);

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
        CellRef::of(&self.0.cell)
    }

    /// As [`CellRef::load`].
    pub fn load(&self) -> usize {
        self.0.cell.load()
    }
}

impl<A: Actor> fmt::Debug for Address<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Address").field(&self.0.cell).finish()
    }
}
