//! Several workers behind one mailbox.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use crate::{
    Actor, ActorId, ActorRef, Context, Options, StartError, Stats, StopReason,
    actor::spawn::{actor_type, runtime_for},
    cell::{ActorCell, current},
    config::CallTimeout,
    diagnostics::watchdog,
    dispatch::{Envelope, LocalRoute, OwnMailbox, Route, SendResult},
    mailbox::{Inbox, Mailbox, SendMode},
    runtime::{IdleWorkers, PoolState, PoolWorker, Runner, drain_to_dead_letters},
    sys::sync::Mutex,
};

/// A pool's handle, and its workers, which have neither state nor a task yet.
#[track_caller]
pub(crate) fn assemble_pool<A: Actor>(
    options: &Options,
    size: usize,
) -> (ActorRef<A>, Vec<Runner<A>>) {
    let runtime = runtime_for(A::__NAME, options);
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let mailbox = OwnMailbox::from(Mailbox::shared(settings.mailbox, settings.overflow));
    let inbox =
        Inbox::new(ActorCell::new(actor_type::<A>(), options, mailbox, Some(runtime.clone())));
    let pool_cell: Arc<ActorCell> = inbox.owner().clone();
    let new_worker = |_| -> Arc<ActorCell> {
        let (mailbox, runtime) = (Arc::clone(&pool_cell), Some(runtime.clone()));
        Arc::new(ActorCell::new(actor_type::<A>(), options, mailbox, runtime))
    };
    let workers: Arc<[_]> = (0..size).map(new_worker).collect();
    let idle = Arc::new(IdleWorkers::new(size));
    inbox.set_waker(&Arc::clone(&idle).into());
    let pool_state =
        Arc::new(Mutex::new(PoolState { starting: size, alive: size, worst: StopReason::Normal }));
    let route = Pool { route: LocalRoute::to(inbox.owner()), workers: Arc::clone(&workers) };
    let pool = ActorRef::new(Arc::new(route));
    let runners = workers.iter().enumerate().map(|(number, cell)| {
        cell.keep_mailbox_open();
        cell.cold().pool.get_or_init(|| Box::new(Arc::clone(&pool_cell)));
        let mut runner = Runner::new(
            Context::new(Arc::clone(cell), pool.downgrade()),
            Inbox::of_shared(inbox.owner()),
        );
        let (pool_cell, idle, pool_state) =
            (Arc::clone(&pool_cell), Arc::clone(&idle), Arc::clone(&pool_state));
        runner.join_pool(PoolWorker { number, counted: false, pool_cell, idle, pool_state });
        runner
    });
    let runners = runners.collect();
    (pool, runners)
}

struct Pool<A: Actor> {
    /// Has the pool's id, dead letters and end, but no task.
    route: LocalRoute<A>,
    workers: Arc<[Arc<ActorCell>]>,
}

impl<A: Actor> Pool<A> {
    /// Ready at once in a worker's own turn.
    fn wait_for_stop(&self) -> BoxFuture<'static, ()> {
        let (pool_cell, workers) = (self.route.cell_ref().into_cell(), Arc::clone(&self.workers));
        Box::pin(async move {
            if !workers.iter().any(|worker| current::is_running(worker)) {
                pool_cell.wait_for_stop().await;
            }
        })
    }
}

impl<A: Actor> Route<A> for Pool<A> {
    fn send(&self, envelope: Envelope<A>, mode: SendMode<'_>, limit: &CallTimeout) -> SendResult {
        self.route.send(envelope, mode, limit)
    }

    fn timeout(&self) -> Option<Duration> {
        self.route.timeout()
    }

    fn runtime(&self) -> Option<&Handle> {
        self.route.runtime()
    }

    fn id(&self) -> ActorId {
        self.route.id()
    }

    fn type_name(&self) -> &'static str {
        A::__NAME
    }

    fn name(&self) -> Option<Arc<str>> {
        self.route.name()
    }

    fn stats(&self) -> Option<Stats> {
        Some(
            self.workers
                .iter()
                .map(|worker| worker.stats())
                .fold(self.route.stats()?, Stats::with_worker),
        )
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        self.route.cell()
    }

    fn workers(&self) -> Vec<Arc<ActorCell>> {
        self.workers.to_vec()
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        self.route.started()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        for worker in self.workers.iter() {
            worker.stop();
        }
        self.wait_for_stop()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        // No worker may take the close for a normal stop.
        for worker in self.workers.iter() {
            worker.signal_kill();
        }
        let mut inbox = Inbox::of_shared(self.route.typed_cell());
        drain_to_dead_letters(&mut inbox, &**self.route.typed_cell(), &StopReason::Killed);
        self.wait_for_stop()
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.route.stopped()
    }
}

impl<A: Actor> Drop for Pool<A> {
    fn drop(&mut self) {
        for worker in self.workers.iter() {
            worker.stop();
        }
    }
}
