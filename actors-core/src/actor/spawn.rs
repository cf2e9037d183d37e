//! Putting an actor together: its mailbox, its cell, its handle and its task.

use std::sync::Arc;

use tokio::{runtime::Handle, sync::oneshot};

use super::Actor;
use crate::{
    ActorRef, Context, Options, StopReason, WeakHandle,
    cell::{ActorCell, ActorHost},
    config::ActorType,
    diagnostics::watchdog,
    dispatch::{Envelope, LocalRoute},
    mailbox::{Inbox, Mailbox},
    runtime::{Runner, SyncTask, launch, run, spawn_task},
    sys::tokio_internals,
};

#[track_caller]
pub(crate) fn plain<A: Actor>(
    options: &Options,
    build: impl FnOnce(&WeakHandle<A>) -> A,
) -> A::Handle {
    let (actor, mut runner) = assemble(options);
    runner.state = Some(build(&actor.downgrade()));
    if SyncTask::<A>::SUITS {
        spawn_task(Arc::clone(&runner.cx.cell), SyncTask::Turning(runner));
    } else {
        launch(runner);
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
    spawn_task(Arc::clone(&runner.cx.cell), async move {
        let reason = run(&mut runner).await;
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
    let (route, inbox) = new_route(options, runtime_for(A::__NAME, options));
    let (cell, actor) = (Arc::clone(&route.cell), ActorRef::new(Arc::new(route)));
    let runner = Runner::new(Context::new(cell, actor.downgrade()), inbox);
    (actor, runner)
}

#[inline]
fn new_route<A: Actor>(options: &Options, runtime: Handle) -> (LocalRoute<A>, Inbox<Envelope<A>>) {
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let (mailbox, inbox) = Mailbox::new(settings.mailbox, settings.overflow);
    let cell = ActorCell::new(actor_type::<A>(), options, mailbox.clone(), Some(runtime));
    (LocalRoute { mailbox: Some(mailbox), cell }, inbox)
}

#[track_caller]
pub(crate) fn runtime_for(actor: &str, options: &Options) -> Handle {
    let Some(runtime) = options.runtime.clone().or_else(|| Handle::try_current().ok()) else {
        panic!(
            "`{actor}` was spawned outside a Tokio runtime: \
             spawn it from async code, or name a runtime with `Options::runtime`"
        );
    };
    let _entered = options.runtime.as_ref().map(Handle::enter);
    tokio_internals::assert_timers_enabled();
    runtime
}

/// A hosted actor, which has neither state nor a task yet. `me` is what its `cx.handle()` gives.
pub fn new_hosted<A: Actor>(
    name: String,
    runtime: Handle,
    me: &ActorRef<A>,
    host: Arc<dyn ActorHost>,
) -> (LocalRoute<A>, Runner<A>) {
    let (route, inbox) = new_route(&Options::new().name(name), runtime);
    route.cell.set_host(host);
    let cx = Context::new(Arc::clone(&route.cell), me.downgrade());
    (route, Runner::new(cx, inbox))
}

pub(crate) fn actor_type<A: Actor>() -> &'static ActorType {
    const { &ActorType { name: A::__NAME, handlers: A::HANDLERS, settings: A::__SETTINGS } }
}
