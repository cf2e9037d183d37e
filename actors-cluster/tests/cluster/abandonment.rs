//! A remote call whose caller goes.

use std::sync::{Arc, Mutex};

use tokio::{sync::Semaphore, task::JoinHandle};

use crate::support::*;

#[derive(Actor, Grain)]
#[actor(mailbox = 4, max_in_flight = 4096)]
#[grain(key = u32)]
struct Jobs {
    workers: Vec<Reply<u32>>,
    seen: Arc<Seen>,
}

struct Seen {
    /// The tags of the calls that have run.
    tags: Mutex<Vec<u32>>,
    starts: Semaphore,
    turns: Semaphore,
}

#[handlers]
impl Jobs {
    #[on_start]
    async fn start(&mut self) {
        drop(self.seen.starts.acquire().await);
    }

    fn take(&mut self, tag: u32, reply: Reply<u32>) {
        self.seen.tags.lock().unwrap().push(tag);
        self.workers.push(reply);
    }

    fn take_and_watch(&mut self, tag: u32, reply: Reply<u32>, cx: &Context<Self>) {
        cx.spawn(reply.abandoned(), move |me, ()| me.search(tag + 1));
        self.take(tag, reply);
    }

    fn abandoned(&self) -> Vec<bool> {
        self.workers.iter().map(Reply::is_abandoned).collect()
    }

    #[skip_abandoned]
    fn search(&self, tag: u32) {
        self.seen.tags.lock().unwrap().push(tag);
    }

    async fn block(&mut self) {
        self.seen.turns.acquire().await.unwrap().forget();
    }
}

struct Rig {
    world: World,
    seen: Arc<Seen>,
    host: Host,
    local: Host,
}

impl Rig {
    async fn new() -> Self {
        Self::with(|cluster| cluster).await
    }

    async fn with(host: impl FnOnce(Cluster) -> Cluster) -> Self {
        let (starts, turns) = (Semaphore::new(1), Semaphore::new(0));
        let (world, seen) =
            (World::patient(), Arc::new(Seen { tags: <_>::default(), starts, turns }));
        let shared = Arc::clone(&seen);
        let jobs = move |(), _: &_| Jobs { workers: Vec::new(), seen: Arc::clone(&shared) };
        let host = world.silo_with(0, host, |builder| builder.grain::<Jobs>(jobs)).await;
        let local = world.silo(1).await;
        Self { world, seen, host, local }
    }

    fn tags(&self) -> Vec<u32> {
        self.seen.tags.lock().unwrap().clone()
    }

    /// Returns once the host has read all that `near` has sent so far.
    async fn flush(&self) {
        self.local.grain::<Jobs>(99).abandoned().await.unwrap();
    }
}

async fn drop_call<T>(call: JoinHandle<T>) {
    call.abort();
    assert!(call.await.is_err());
}

async fn await_abandoned(jobs: &JobsHandle, expected: &[bool]) {
    soon(async { while jobs.abandoned().await.unwrap() != expected {} }).await;
}

#[tokio::test]
async fn a_reply_is_abandoned_once_its_caller_has_dropped_the_call() {
    let rig = Rig::new().await;
    let client = rig.world.client().await;
    // The host's own first call to a grain is sent as bytes too.
    for jobs in [rig.local.grain::<Jobs>(0), client.grain::<Jobs>(1), rig.host.grain::<Jobs>(2)] {
        let [dropped, kept] = [0, 1].map(|tag| tokio::spawn(jobs.take(tag).no_timeout()));
        await_abandoned(&jobs, &[false, false]).await;
        drop_call(dropped).await;
        await_abandoned(&jobs, &[true, false]).await;
        assert!(!kept.is_finished());
    }
}

#[tokio::test]
async fn a_host_can_await_that() {
    let rig = Rig::new().await;
    let call = tokio::spawn(rig.local.grain::<Jobs>(0).take_and_watch(0).no_timeout());
    until(|| rig.tags() == [0]).await;
    drop_call(call).await;
    until(|| rig.tags() == [0, 1]).await;
}

#[tokio::test]
async fn a_call_that_was_encoded_comes_back_only_if_it_did_not_run() {
    let rig = Rig::new().await;
    let jobs = rig.local.grain::<Jobs>(0);
    let started = tokio::spawn(jobs.take(0).ask_or_return());
    until(|| rig.tags() == [0]).await;
    jobs.kill().await;
    assert!(started.await.unwrap().unwrap_err().into_call().unwrap_err().may_have_run());

    soon(rig.host.shutdown()).await.unwrap();
    let call = jobs.take(7).timeout(std::time::Duration::from_millis(100));
    let message = call.ask_or_return().await.unwrap_err().into_call().unwrap().into_message();
    assert!(matches!(message, JobsMessage::Take { tag: 7 }));
}

#[tokio::test]
async fn a_dropped_call_is_skipped_only_if_its_handler_says_so_even_when_it_waits_for_room() {
    let rig = Rig::new().await;
    let jobs = rig.local.grain::<Jobs>(0);
    jobs.block().tell().await.unwrap();
    let mut calls = Vec::new();
    for tag in 0..12 {
        calls.push(match tag % 2 {
            0 => tokio::spawn(futures::FutureExt::map(jobs.take(tag).no_timeout(), drop)),
            _ => tokio::spawn(futures::FutureExt::map(jobs.search(tag).no_timeout(), drop)),
        });
    }
    tokio::task::yield_now().await;
    rig.flush().await;
    join_all(calls.into_iter().map(drop_call)).await;
    rig.flush().await;
    rig.seen.turns.add_permits(1);
    await_abandoned(&jobs, &[true; 6]).await;
    assert_eq!(rig.tags(), [0, 2, 4, 6, 8, 10]);
    // It waits for every call that is under way.
    soon(rig.local.shutdown()).await.unwrap();
}

#[tokio::test]
async fn a_call_that_is_dropped_while_its_grain_starts_is_skipped() {
    let rig = Rig::new().await;
    rig.flush().await;
    let (jobs, no_start) = (rig.local.grain::<Jobs>(0), rig.seen.starts.acquire().await);
    let call = tokio::spawn(jobs.search(0));
    until(|| rig.host.active::<Jobs>().contains(&0)).await;
    drop_call(call).await;
    rig.flush().await;
    drop(no_start);
    jobs.search(1).await.unwrap();
    assert_eq!(rig.tags(), [1]);
}

#[tokio::test]
async fn dropped_calls_give_their_room_on_the_connection_back() {
    let rig = Rig::new().await;
    let jobs = rig.local.grain::<Jobs>(0);
    for round in 1..=3 {
        let calls = Vec::from_iter((0..1000).map(|tag| tokio::spawn(jobs.take(tag).no_timeout())));
        until(|| rig.tags().len() == round * 1000).await;
        join_all(calls.into_iter().map(drop_call)).await;
    }
    await_abandoned(&jobs, &[true; 3000]).await;
}

#[tokio::test]
async fn a_host_that_speaks_protocol_1_is_not_told() {
    let relay = Relay::to_protocol_1().await;
    let rig = Rig::with(|cluster| relay.before(cluster)).await;
    let jobs = rig.local.grain::<Jobs>(0);
    let call = tokio::spawn(jobs.take(0));
    await_abandoned(&jobs, &[false]).await;
    drop_call(call).await;
    rig.flush().await;
    assert_eq!(jobs.abandoned().await.unwrap(), [false]);
}
