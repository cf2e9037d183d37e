//! An idle actor's handler runs on the actor's own task. `caller_runs` gives each of these up.

use std::{
    sync::{Arc, Barrier, mpsc},
    thread,
};

use actors_core::prelude::*;
use futures::FutureExt;

use crate::support::*;

tokio::task_local!(static USER: u8);

#[derive(Actor)]
#[actor(on_block = ignore)]
struct Probe;

#[handlers]
impl Probe {
    fn wait_for(&self, signal: mpsc::Receiver<()>) {
        let _ = signal.recv_timeout(ms(20_000));
    }

    fn meet(&self, other: Arc<Barrier>) {
        other.wait();
    }

    fn surroundings(&self) -> (thread::ThreadId, Option<tokio::task::Id>, Option<u8>) {
        (thread::current().id(), tokio::task::try_id(), USER.try_get().ok())
    }
}

async fn idle() -> ProbeHandle {
    let actor = Probe.spawn();
    actor.surroundings().await.unwrap();
    settle().await;
    actor
}

/// Keeps Tokio's timers running while a handler holds the worker that last looked at them.
fn wake_the_other_worker() {
    tokio::spawn(async {});
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deadline_fires_during_a_sync_turn() {
    let (actor, (_release, signal)) = (idle().await, mpsc::channel());
    let (outcome, ()) = tokio::join!(actor.wait_for(signal).timeout(ms(10)), async {
        wake_the_other_worker();
    });
    assert_eq!(fault(outcome), (ErrorKind::Timeout, true));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_timer_in_a_select_fires_during_a_sync_turn() {
    let (actor, (_release, signal)) = (idle().await, mpsc::channel());
    tokio::select! {
        biased;
        _ = actor.wait_for(signal) => panic!("the turn ended first"),
        () = async { wake_the_other_worker(); tokio::time::sleep(ms(10)).await } => {}
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn joined_asks_to_two_actors_run_in_parallel() {
    let (one, other, both) = (idle().await, idle().await, Arc::new(Barrier::new(2)));
    tokio::try_join!(one.meet(both.clone()), other.meet(both)).unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handler_has_neither_its_callers_thread_nor_its_task_locals() {
    let actor = idle().await;
    let (thread, task, user) = USER.scope(7, actor.surroundings()).await.unwrap();
    assert_ne!(thread, thread::current().id());
    assert!(task.is_some());
    assert_eq!(user, None);
}

/// So it is not on its caller's stack, and can take a lock that its caller holds during that poll.
#[tokio::test]
async fn a_handler_does_not_run_within_its_callers_poll() {
    let actor = idle().await;
    assert!(actor.surroundings().now_or_never().is_none());
    assert_eq!(counts(&actor), (1, 1, 0));
}
