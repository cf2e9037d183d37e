//! Putting an actor together: its mailbox, its cell, its handle and its task.

use std::sync::{Arc, Weak};

use tokio::{runtime::Handle, sync::oneshot};

use super::Actor;
use crate::{
    ActorRef, Context, Options, StopReason, WeakHandle,
    cell::{ActorCell, ActorHost},
    config::ActorType,
    diagnostics::watchdog,
    dispatch::{ActorInbox, CellRoute, LocalRoute, OwnMailbox},
    mailbox::{Inbox, Mailbox},
    runtime::{
        CallerRuns, CompactTask, Lender, Runner, is_all_sync, run, spawn_runner, spawn_task,
    },
    sys::tokio_internals,
};

#[track_caller]
pub(crate) fn plain<A: Actor>(options: &Options, state: A) -> A::Handle {
    if const { !is_all_sync::<A>() } || options.own_thread {
        let (actor, mut runner) = assemble(options);
        runner.state = Some(state);
        spawn_runner(runner);
        return actor.into();
    }
    let runtime = runtime_for(A::__NAME, options);
    if options.applied_to(&A::__SETTINGS).caller_runs {
        let (inbox, lender) = (new_inbox(options, runtime, Weak::new()), Lender::new(Some(state)));
        let (actor, cx) = caller_runs_handle(&inbox, Arc::clone(&lender));
        lender.start_without_task(cx, inbox);
        return actor.into();
    }
    let mut made = None;
    let route = Arc::new_cyclic(|route| {
        LocalRoute::to(made.insert(new_inbox(options, runtime, route.clone())).owner())
    });
    CompactTask::spawn(made.expect("`new_cyclic` has made it"), state);
    ActorRef::new(route).into()
}

#[track_caller]
pub(crate) fn cyclic<A: Actor>(build: impl FnOnce(&WeakHandle<A>) -> A) -> A::Handle {
    let (actor, mut runner) = assemble(&Options::new());
    runner.state = Some(build(&actor.downgrade()));
    spawn_runner(runner);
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
    let inbox = new_inbox(options, runtime_for(A::__NAME, options), Weak::new());
    if options.applied_to(&A::__SETTINGS).caller_runs {
        let lender = Lender::new(None);
        let (actor, cx) = caller_runs_handle(&inbox, Arc::clone(&lender));
        let mut runner = Runner::new(cx, inbox);
        runner.lender = Some(lender);
        return (actor, runner);
    }
    let actor = ActorRef::new(Arc::new(LocalRoute::to(inbox.owner())));
    let runner = Runner::new(Context::new(inbox.owner().clone(), actor.downgrade()), inbox);
    (actor, runner)
}

/// Makes the cell with its mailbox.
#[inline]
fn new_inbox<A: Actor>(
    options: &Options,
    runtime: Handle,
    route: Weak<LocalRoute<A>>,
) -> ActorInbox<A> {
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let mailbox = OwnMailbox { route, mailbox: Mailbox::new(settings.mailbox, settings.overflow) };
    Inbox::new(ActorCell::new(actor_type::<A>(), options, mailbox, Some(runtime)))
}

/// Also gives a context for the actor's task.
fn caller_runs_handle<A: Actor>(
    inbox: &ActorInbox<A>,
    lender: Arc<Lender<A>>,
) -> (ActorRef<A>, Context<A>) {
    let route = Arc::new_cyclic(|route: &Weak<CellRoute<CallerRuns<A>>>| {
        let cx = Context::new(inbox.owner().clone(), WeakHandle::new(route.clone()));
        let runtime = cx.cell.runtime().expect("only a detached context has no runtime").id();
        CellRoute(CallerRuns { cell: Arc::clone(inbox.owner()), cx, lender, runtime })
    });
    let cx = route.0.cx.share();
    (ActorRef::new(route), cx)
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
    let inbox = new_inbox(&Options::new().name(name), runtime, Weak::new());
    let cx = Context::new(inbox.owner().clone(), me.downgrade());
    cx.cell.set_host(host);
    (LocalRoute::to(inbox.owner()), Runner::new(cx, inbox))
}

pub(crate) fn actor_type<A: Actor>() -> &'static ActorType {
    const { &ActorType { name: A::__NAME, handlers: A::HANDLERS, settings: A::__SETTINGS } }
}
