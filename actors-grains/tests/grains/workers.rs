//! Stateless workers.

use std::collections::HashSet;

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::sleep;

use crate::rig::*;

#[derive(Actor, Grain)]
#[grain(key = u32, stateless_worker = 4)]
struct Four;

#[handlers]
impl Four {
    async fn work(&mut self, cx: &Context<Self>) -> String {
        sleep(millis(10)).await;
        cx.id().to_string()
    }
}

#[derive(Actor, Grain)]
#[grain(key = u32, stateless_worker)]
struct PerCore;

#[handlers]
impl PerCore {
    fn work(&mut self, cx: &Context<Self>) -> String {
        cx.id().to_string()
    }
}

fn distinct(ids: Vec<Result<String, AskError>>) -> usize {
    ids.into_iter().map(Result::unwrap).collect::<HashSet<_>>().len()
}

#[tokio::test(start_paused = true)]
async fn the_pool_grows_to_its_limit_under_load_and_only_then() {
    let silo = Silo::builder().grain(|(), _| Four).start().await.unwrap();
    assert_eq!(distinct(join_all((0..100).map(|_| silo.grain::<Four>(1).work())).await), 4);
    let mut ids = Vec::new();
    for _ in 0..100 {
        ids.push(silo.grain::<Four>(2).work().await);
    }
    assert_eq!(distinct(ids), 1);
    silo.grain::<Four>(1).stop().await;
    assert_eq!(silo.active::<Four>(), [2]);
}

#[tokio::test(start_paused = true)]
async fn the_default_limit_is_one_for_each_core() {
    let silo = Silo::builder().grain(|(), _| PerCore).start().await.unwrap();
    let cores = std::thread::available_parallelism().unwrap().get();
    let calls = (0..cores * 3).map(|_| tokio::task::unconstrained(silo.grain::<PerCore>(1).work()));
    assert_eq!(distinct(tokio::task::unconstrained(join_all(calls)).await), cores);
}

#[derive(Actor, Grain)]
#[grain(key = u32, stateless_worker = 1)]
struct Single(Log);

#[handlers]
impl Single {
    fn work(&mut self) {}
}

impl Drop for Single {
    fn drop(&mut self) {
        self.0.note("gone");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn calls_that_race_a_workers_passivation_are_served_by_one_at_a_time() {
    let log = Log::default();
    let theirs = log.clone();
    let factory = move |(), _: &_| {
        theirs.note("built");
        Single(theirs.clone())
    };
    let silo = Silo::builder().grain(factory).start().await.unwrap();
    let worker = silo.grain::<Single>(1);
    for _ in 0..1000 {
        let calls = [worker.work(), worker.work()].map(tokio::spawn);
        worker.stop().await;
        join_all(calls).await.into_iter().for_each(|call| call.unwrap().unwrap());
    }
    silo.shutdown().await.unwrap();
    assert!(log.count("built") > 100);
    assert_eq!(log.all(), ["built", "gone"].repeat(log.count("built")));
}
