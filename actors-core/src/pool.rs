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

use self::idle::Idle;
use crate::{
    Actor, ActorId, ActorRef, Context, Options, StartError, Stats, StopReason,
    call::deadline::Limit,
    guard::{seat, watchdog},
    mailbox::{Inbox, Mailbox, Park, Patience},
    route::{Envelope, Local, Route},
    setback::Setback,
    spawn::runtime_for,
    sync::Mutex,
    task::{Life, give_up},
    vitals::{Flag, Vitals},
};

/// A pool's handle, and its workers, which have neither state nor a task yet.
#[track_caller]
pub(crate) fn assemble<A: Actor>(options: &Options, size: usize) -> (ActorRef<A>, Vec<Life<A>>) {
    let runtime = runtime_for(A::__NAME, options);
    let settings = options.applied_to(&A::__SETTINGS);
    watchdog::keep_up_with(&settings);
    let (mailbox, inbox) = Mailbox::shared(settings.mailbox, settings.overflow);
    let new_vitals = || Vitals::new::<A>(options, mailbox.clone(), Some(runtime.clone()));
    let front = new_vitals();
    let workers: Arc<[_]> = (0..size).map(|_| new_vitals()).collect();
    let idle = Arc::new(Idle::new(size));
    inbox.set_waker(&Arc::clone(&idle).into());
    let roll =
        Arc::new(Mutex::new(Roll { starting: size, alive: size, worst: StopReason::Normal }));
    let route = Pool {
        front: Local { mailbox: Some(Arc::clone(&mailbox)), vitals: Arc::clone(&front) },
        workers: Arc::clone(&workers),
        inbox: Mutex::new(inbox.share()),
    };
    let pool = ActorRef::new(Arc::new(route));
    let lives = workers.iter().enumerate().map(|(number, vitals)| {
        vitals.raise(Flag::LEAVES_MAILBOX_OPEN);
        vitals.rare().pool.get_or_init(|| Arc::clone(&front));
        let mut life = Life::new(Context::new(Arc::clone(vitals), pool.downgrade()), inbox.share());
        let (front, idle, roll) = (Arc::clone(&front), Arc::clone(&idle), Arc::clone(&roll));
        life.join_pool(Shift { number, counted: false, front, idle, roll });
        life
    });
    let lives = lives.collect();
    (pool, lives)
}

/// How the workers are doing, together.
struct Roll {
    starting: usize,
    alive: usize,
    worst: StopReason,
}

/// One worker's part in its pool.
pub(crate) struct Shift {
    number: usize,
    /// Whether its first start, or its end without one, is in the roll.
    counted: bool,
    front: Arc<Vitals>,
    idle: Arc<Idle>,
    roll: Arc<Mutex<Roll>>,
}

impl Shift {
    /// Call before parking.
    pub(crate) fn stand_by(&mut self, waker: &Waker) {
        self.idle.add(self.number, waker);
    }

    /// Call before doing anything but wait for a message.
    pub(crate) fn step_away<T: Send>(&mut self, inbox: &mut Inbox<T>) {
        let others = self.idle.remove(self.number);
        if others && inbox.park() != Park::Asleep {
            self.idle.wake_by_ref();
            // Tokio keeps the task that was woken last for this thread, where it would wait for our
            // turn. A newer task takes that place, and the worker can go to another thread.
            self.front.runtime().map(|runtime| runtime.spawn(async {}));
        }
    }

    /// The pool has started once no worker is still starting, and one is running.
    pub(crate) fn count_start(&mut self) {
        let mut roll = self.roll.lock();
        if !std::mem::replace(&mut self.counted, true) {
            roll.starting -= 1;
            if roll.starting == 0 && roll.alive > 0 {
                self.front.announce_start();
            }
        }
    }

    /// The last worker ends the pool.
    pub(crate) fn end<A: Actor>(mut self, inbox: &mut Inbox<Envelope<A>>, reason: StopReason) {
        self.step_away(inbox);
        let mut roll = self.roll.lock();
        roll.alive -= 1;
        if !reason.is_normal() {
            roll.worst = reason;
        }
        let last = (roll.alive == 0).then(|| roll.worst.clone());
        drop(roll);
        self.count_start();
        if let Some(reason) = last {
            give_up(inbox, &self.front, &reason);
            self.front.announce_end(reason);
        }
    }
}

struct Pool<A: Actor> {
    /// Has the pool's id, dead letters and end, but no task.
    front: Local<A>,
    workers: Arc<[Arc<Vitals>]>,
    inbox: Mutex<Inbox<Envelope<A>>>,
}

impl<A: Actor> Pool<A> {
    /// Ready at once in a worker's own turn.
    fn gone(&self) -> BoxFuture<'static, ()> {
        let (front, workers) = (Arc::clone(&self.front.vitals), Arc::clone(&self.workers));
        Box::pin(async move {
            if !workers.iter().any(|worker| seat::is_taken_by(worker)) {
                front.gone().await;
            }
        })
    }
}

impl<A: Actor> Route<A> for Pool<A> {
    fn send(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
        limit: &Limit,
    ) -> Result<(), Box<Setback>> {
        self.front.send(envelope, patience, limit)
    }

    fn timeout(&self) -> Option<Duration> {
        self.front.timeout()
    }

    fn runtime(&self) -> Option<&Handle> {
        self.front.runtime()
    }

    fn id(&self) -> ActorId {
        self.front.id()
    }

    fn type_name(&self) -> &'static str {
        A::__NAME
    }

    fn name(&self) -> Option<Arc<str>> {
        self.front.name()
    }

    fn stats(&self) -> Option<Stats> {
        Some(self.workers.iter().map(|it| it.stats()).fold(self.front.stats()?, Stats::with_worker))
    }

    fn vitals(&self) -> Option<Arc<Vitals>> {
        self.front.vitals()
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        self.front.started()
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.workers.iter().for_each(|worker| worker.stop());
        self.gone()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        // No worker may take the close for a normal stop.
        self.workers.iter().for_each(|worker| worker.signal(Flag::KILLED));
        let mut inbox = self.inbox.lock().share();
        give_up(&mut inbox, &self.front.vitals, &StopReason::Killed);
        self.gone()
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.front.stopped()
    }
}

impl<A: Actor> Drop for Pool<A> {
    fn drop(&mut self) {
        self.workers.iter().for_each(|worker| worker.stop());
    }
}
