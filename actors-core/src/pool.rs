//! Several workers behind one mailbox.
//!
//! A sender wakes one idle worker. A worker that takes a message wakes the next if more is queued,
//! and otherwise leaves the mailbox ready to wake one. So no message waits while a worker is idle.

mod idle;

use std::{
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use self::idle::IdleWorkers;
use crate::{
    Actor, ActorId, ActorRef, Context, Options, StartError, Stats, StopReason,
    call::deadline::CallTimeout,
    guard::{seat, watchdog},
    mailbox::{Inbox, Mailbox, Park, SendMode},
    route::{Envelope, Local, Route},
    setback::PendingSend,
    spawn::runtime_for,
    sync::Mutex,
    task::{Runner, drain_to_dead_letters},
    vitals::{ActorCell, Flags},
};

/// A pool's handle, and its workers, which have neither state nor a task yet.
#[track_caller]
pub(crate) fn assemble<A: Actor>(options: &Options, size: usize) -> (ActorRef<A>, Vec<Runner<A>>) {
    let runtime = runtime_for(A::__NAME, options);
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let (mailbox, inbox) = Mailbox::shared(settings.mailbox, settings.overflow);
    let new_cell = || ActorCell::new::<A>(options, mailbox.clone(), Some(runtime.clone()));
    let pool_cell = new_cell();
    let workers: Arc<[_]> = (0..size).map(|_| new_cell()).collect();
    let idle = Arc::new(IdleWorkers::new(size));
    inbox.set_waker(&Arc::clone(&idle).into());
    let pool_state =
        Arc::new(Mutex::new(PoolState { starting: size, alive: size, worst: StopReason::Normal }));
    let route = Pool {
        route: Local { mailbox: Some(Arc::clone(&mailbox)), cell: Arc::clone(&pool_cell) },
        workers: Arc::clone(&workers),
        inbox: Mutex::new(inbox.share()),
    };
    let pool = ActorRef::new(Arc::new(route));
    let runners = workers.iter().enumerate().map(|(number, cell)| {
        cell.raise(Flags::LEAVES_MAILBOX_OPEN);
        cell.cold().pool.get_or_init(|| Arc::clone(&pool_cell));
        let mut runner =
            Runner::new(Context::new(Arc::clone(cell), pool.downgrade()), inbox.share());
        let (pool_cell, idle, pool_state) =
            (Arc::clone(&pool_cell), Arc::clone(&idle), Arc::clone(&pool_state));
        runner.join_pool(PoolWorker { number, counted: false, pool_cell, idle, pool_state });
        runner
    });
    let runners = runners.collect();
    (pool, runners)
}

/// How the workers are doing, together.
struct PoolState {
    starting: usize,
    alive: usize,
    worst: StopReason,
}

/// One worker's part in its pool.
pub(crate) struct PoolWorker {
    number: usize,
    /// Whether its first start, or its end without one, is in the roll.
    counted: bool,
    pool_cell: Arc<ActorCell>,
    idle: Arc<IdleWorkers>,
    pool_state: Arc<Mutex<PoolState>>,
}

impl PoolWorker {
    /// Call before parking.
    pub(crate) fn mark_idle(&mut self, waker: &Waker) {
        self.idle.add(self.number, waker);
    }

    /// Call before doing anything but wait for a message.
    pub(crate) fn mark_busy<T: Send>(&mut self, inbox: &mut Inbox<T>) {
        let others = self.idle.remove(self.number);
        if others && inbox.park() != Park::Asleep {
            self.idle.wake_by_ref();
            // Tokio keeps the task that was woken last for this thread, where it would wait for our
            // turn. A newer task takes that place, and the worker can go to another thread.
            self.pool_cell.runtime().map(|runtime| runtime.spawn(async {}));
        }
    }

    /// The pool has started once no worker is still starting, and one is running.
    pub(crate) fn count_start(&mut self) {
        let mut pool_state = self.pool_state.lock();
        if !std::mem::replace(&mut self.counted, true) {
            pool_state.starting -= 1;
            if pool_state.starting == 0 && pool_state.alive > 0 {
                self.pool_cell.announce_start();
            }
        }
    }

    /// The last worker ends the pool.
    pub(crate) fn end<A: Actor>(mut self, inbox: &mut Inbox<Envelope<A>>, reason: StopReason) {
        self.mark_busy(inbox);
        let mut pool_state = self.pool_state.lock();
        pool_state.alive -= 1;
        if !reason.is_normal() {
            pool_state.worst = reason;
        }
        let last = (pool_state.alive == 0).then(|| pool_state.worst.clone());
        drop(pool_state);
        self.count_start();
        if let Some(reason) = last {
            drain_to_dead_letters(inbox, &self.pool_cell, &reason);
            self.pool_cell.announce_end(reason);
        }
    }
}

struct Pool<A: Actor> {
    /// Has the pool's id, dead letters and end, but no task.
    route: Local<A>,
    workers: Arc<[Arc<ActorCell>]>,
    inbox: Mutex<Inbox<Envelope<A>>>,
}

impl<A: Actor> Pool<A> {
    /// Ready at once in a worker's own turn.
    fn wait_for_stop(&self) -> BoxFuture<'static, ()> {
        let (pool_cell, workers) = (Arc::clone(&self.route.cell), Arc::clone(&self.workers));
        Box::pin(async move {
            if !workers.iter().any(|worker| seat::is_running(worker)) {
                pool_cell.wait_for_stop().await;
            }
        })
    }
}

impl<A: Actor> Route<A> for Pool<A> {
    fn send(
        &self,
        envelope: Envelope<A>,
        send_mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> Result<(), Box<PendingSend>> {
        self.route.send(envelope, send_mode, limit)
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
        Some(self.workers.iter().map(|it| it.stats()).fold(self.route.stats()?, Stats::with_worker))
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        self.route.cell()
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        self.route.started()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.workers.iter().for_each(|worker| worker.stop());
        self.wait_for_stop()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        // No worker may take the close for a normal stop.
        self.workers.iter().for_each(|worker| worker.signal(Flags::KILLED));
        let mut inbox = self.inbox.lock().share();
        drain_to_dead_letters(&mut inbox, &self.route.cell, &StopReason::Killed);
        self.wait_for_stop()
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.route.stopped()
    }
}

impl<A: Actor> Drop for Pool<A> {
    fn drop(&mut self) {
        self.workers.iter().for_each(|worker| worker.stop());
    }
}
