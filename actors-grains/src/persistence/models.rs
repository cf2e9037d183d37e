//! Loom models of the commit pipeline. A lost wake-up or a lost write shows as loom's deadlock.
//!
//! The main thread is the activation's task, and its state is a counter. A second thread takes the
//! place of the batch's task and the store. What the models only observe uses the standard atomics.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use actors_core::{
    __private::host::{ReplyReceiver, ReplyTo, StateSeen, channel},
    ErrorKind,
};
use loom::thread;

use super::{
    CommitPipeline, Identity, Owner, StateFormat, Storage, Stored, pipeline::Commit,
    storage::QueuedCommit,
};
use crate::{
    MemoryStore, StoreError, codec,
    error::{activation_ended, evicted},
    permit::Permit,
    store::GrainId,
    sys::{
        self, Mutex,
        models::{NotifyWaker, model},
    },
};

/// An activation with one open incarnation, and its store.
struct Rig {
    pipeline: Arc<CommitPipeline>,
    counter: Stored<u8>,
    task: Arc<NotifyWaker>,
    store: Arc<ModelStore>,
    store_thread: thread::JoinHandle<()>,
}

#[derive(Default)]
struct ModelStore {
    /// The counter as it is stored.
    durable: AtomicU8,
    is_closed: AtomicBool,
    wake: Arc<NotifyWaker>,
}

/// Notes what was durable each time that a reply ended. The lock is loom's, so that other threads can
/// run between a commit and the release of its replies.
struct Observer(Arc<ModelStore>, Mutex<Vec<u8>>);

impl Wake for Observer {
    fn wake(self: Arc<Self>) {
        let durable = self.0.durable.load(SeqCst);
        self.1.lock().push(durable);
    }
}

/// The caller of a turn, whose reply is the counter that the turn saw.
struct Caller(ReplyReceiver<u8>, Arc<Observer>);

impl Caller {
    /// Checks that the reply has ended once, and was released only after its commit.
    #[track_caller]
    fn outcome(mut self) -> Result<u8, ErrorKind> {
        let ends = self.1.1.lock().clone();
        let [durable] = ends[..] else { panic!("the reply ended {} times", ends.len()) };
        let Poll::Ready(outcome) = self.0.poll(Waker::noop()) else { unreachable!() };
        if let Ok(seen) = outcome {
            assert!(seen <= durable, "a reply that saw {seen} left when {durable} was stored");
        }
        outcome.map_err(|error| error.kind())
    }
}

impl Rig {
    /// The store fails any write of a counter above `most`.
    fn new(most: u8, permit: Option<Arc<Permit>>) -> Self {
        const FORMAT: StateFormat = StateFormat { version: 1, verify: None, downgrade: None };
        let (storage, (_, mut commits, _)) =
            Storage::new(Some(Arc::new(MemoryStore::new())), Arc::default(), Duration::MAX);
        let identity =
            Identity { id: GrainId::new("model", [0]), actor: "Model", name: "0".into() };
        let pipeline = CommitPipeline::new(identity, &FORMAT, storage, permit, Owner::Stateful);
        let (task, store) = (Arc::<NotifyWaker>::default(), Arc::<ModelStore>::default());
        pipeline.open(None, Arc::clone(&task).into());

        let its_store = Arc::clone(&store);
        let store_thread = thread::spawn(move || {
            let (store, mut revision) = (its_store, None);
            let waker = Waker::from(Arc::clone(&store.wake));
            loop {
                let Poll::Ready(commit) = commits.poll_recv(&mut Context::from_waker(&waker))
                else {
                    if store.is_closed.load(SeqCst) {
                        return;
                    }
                    store.wake.0.wait();
                    continue;
                };
                let Some(QueuedCommit::Pipeline { pipeline, .. }) = commit else {
                    unreachable!("the models queue only pipelines")
                };
                let Some(Commit::Write(write)) = pipeline.begin_write() else { continue };
                assert_eq!(write.expected(), revision, "a write expected a stale revision");
                let record = write.record().unwrap();
                let counter = codec::decode(record.data()).unwrap();
                // The store takes its time, during which the other threads may run.
                thread::yield_now();
                if counter <= most {
                    revision = Some(record.revision());
                    store.durable.store(counter, SeqCst);
                    pipeline.end_write(&write, Ok(true));
                } else {
                    pipeline.end_write(&write, Err(StoreError::new("it is full")));
                }
            }
        });
        Self { counter: Stored::linked(0, &pipeline), pipeline, task, store, store_thread }
    }

    fn reply(&self) -> (ReplyTo, Caller) {
        let observer = Arc::new(Observer(Arc::clone(&self.store), Mutex::default()));
        let (reply, receiver) = channel::<u8>(&Arc::clone(&observer).into());
        reply.put(*self.counter);
        (reply, Caller(receiver, observer))
    }

    fn read_turn(&self) -> Caller {
        let (reply, caller) = self.reply();
        self.pipeline.hold_or_release(reply, StateSeen::Latest);
        caller
    }

    fn write_turn(&mut self) -> Caller {
        *self.counter += 1;
        self.read_turn()
    }

    fn stage(&self) {
        Stored::stage(Some(&self.counter), &self.pipeline);
    }

    /// The end of an incarnation, as in `ActivationTask::discard`.
    fn discard(&self) {
        self.pipeline.close();
        self.pipeline.undo(&activation_ended());
        while self.pipeline.poll_committed().is_pending() {
            self.task.0.wait();
        }
    }

    /// Gives the counter that is stored in the end.
    fn finish(self) -> u8 {
        self.store.is_closed.store(true, SeqCst);
        self.store.wake.0.notify();
        self.store_thread.join().unwrap();
        self.store.durable.load(SeqCst)
    }
}

#[test]
fn a_passivation_ends_only_after_every_reply_is_committed_and_released() {
    model(|| {
        let mut rig = Rig::new(u8::MAX, None);
        let first = rig.write_turn();
        rig.stage();
        let (reader, second) = (rig.read_turn(), rig.write_turn());
        rig.stage();
        let last_reader = rig.read_turn();
        rig.discard();
        let outcomes = [first, reader, second, last_reader].map(Caller::outcome);
        assert_eq!(outcomes, [Ok(1), Ok(1), Ok(2), Ok(2)]);
        assert_eq!(rig.finish(), 2);
    });
}

#[test]
fn a_task_that_leaves_a_change_dirty_during_a_write_is_woken_to_stage_it() {
    model(|| {
        let mut rig = Rig::new(u8::MAX, None);
        let first = rig.write_turn();
        rig.stage();
        let second = rig.write_turn();
        // As `GrainTurnHooks::before_yield` does, each time that the task has been woken.
        while !rig.pipeline.is_clean() {
            if !rig.pipeline.status().is_writing {
                rig.stage();
            }
            rig.task.0.wait();
        }
        assert_eq!(rig.finish(), 2);
        assert_eq!([first, second].map(Caller::outcome), [Ok(1), Ok(2)]);
    });
}

#[test]
fn a_failed_write_fails_every_reply_that_saw_it() {
    model(|| {
        let mut rig = Rig::new(1, None);
        let first = rig.write_turn();
        rig.stage();
        let second = rig.write_turn();
        rig.stage();
        let (reader, third) = (rig.read_turn(), rig.write_turn());
        rig.stage();
        rig.discard();
        let durable = rig.finish();
        // The first change may have been replaced by the second, before a batch took it.
        assert_eq!(first.outcome(), if durable == 1 { Ok(1) } else { Err(ErrorKind::Storage) });
        assert_eq!([second, reader, third].map(Caller::outcome), [Err(ErrorKind::Storage); 3]);
    });
}

#[test]
fn a_reply_from_another_thread_fails_if_its_incarnation_ends_uncommitted() {
    model(|| {
        let mut rig = Rig::new(u8::MAX, None);
        *rig.counter += 1;
        let ((reply, caller), pipeline) = (rig.reply(), Arc::clone(&rig.pipeline));
        let seen = StateSeen::Epoch(pipeline.epoch());
        let handler = thread::spawn(move || pipeline.hold_or_release(reply, seen));
        rig.discard();
        rig.pipeline.open(None, Waker::noop().clone());
        handler.join().unwrap();
        assert_eq!((rig.finish(), caller.outcome()), (0, Err(ErrorKind::Aborted)));
    });
}

#[test]
fn an_eviction_that_races_a_write_ends_each_reply_once() {
    model(|| {
        let mut rig = Rig::new(u8::MAX, None);
        let (caller, pipeline) = (rig.write_turn(), Arc::clone(&rig.pipeline));
        let evictor = thread::spawn(move || pipeline.fail(evicted()));
        rig.stage();
        rig.discard();
        evictor.join().unwrap();
        rig.finish();
        assert!(matches!(caller.outcome(), Ok(1) | Err(ErrorKind::Unreachable)));
    });
}

#[test]
fn a_write_that_waits_for_the_permit_is_made_or_failed_when_that_changes() {
    for is_renewed in [true, false] {
        model(move || {
            let permit = Permit::new();
            let mut rig = Rig::new(u8::MAX, Some(Arc::clone(&permit)));
            let caller = rig.write_turn();
            rig.stage();
            let cluster = thread::spawn(move || {
                if is_renewed {
                    permit.extend(sys::real_now() + Duration::from_secs(3600));
                } else {
                    permit.revoke();
                }
                permit.resume();
            });
            rig.discard();
            cluster.join().unwrap();
            let expected = if is_renewed { (1, Ok(1)) } else { (0, Err(ErrorKind::Unreachable)) };
            assert_eq!((rig.finish(), caller.outcome()), expected);
        });
    }
}
