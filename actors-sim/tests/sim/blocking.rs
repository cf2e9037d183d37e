//! `#[blocking]` handlers.

use std::{sync::Arc, time::Duration};

use actors_sim::prelude::*;
use tokio::time::{Instant, sleep};

use crate::{Account, FOR_EVER, accounts, failure_of, says, seconds};

#[derive(Actor, Grain)]
struct Worker(#[expect(dead_code, reason = "it is counted")] Arc<()>);

#[handlers]
impl Worker {
    #[blocking]
    fn deposit(&mut self, cents: i64, cx: &Context<Self>) -> Result<i64, AskError> {
        cx.grain::<Account>(1).deposit(cents).timeout(seconds(2)).blocking_ask()
    }

    #[blocking]
    fn insist(&mut self, cx: &Context<Self>) {
        while cx.grain::<Account>(1).deposit(1).blocking_ask().is_err() {}
    }

    /// Whether its helper runs on the simulation's thread.
    async fn shares_thread(&mut self) -> Result<bool, AskError> {
        let helper = Helper.spawn_with(Options::new().own_thread());
        helper.runs_on(std::thread::current().id()).await
    }

    #[blocking]
    fn fail(&mut self) {
        panic!("on a thread");
    }
}

#[derive(Actor)]
struct Helper;

#[handlers]
impl Helper {
    #[blocking]
    fn runs_on(&self, thread: std::thread::ThreadId) -> bool {
        thread == std::thread::current().id()
    }
}

fn workers<'a>(alive: &'a Arc<()>) -> Sim<'a> {
    Sim::new().seeds(3).silos(1, accounts).silos(1, |silo| {
        let alive = Arc::clone(alive);
        silo.grain(move |(), _| Worker(Arc::clone(&alive)))
    })
}

#[test]
fn it_can_wait_for_a_call_in_simulated_time() {
    workers(&Arc::default()).check(async |sim| {
        let worker = sim.grain::<Worker>("a");
        assert_eq!(worker.deposit(5).await.unwrap().unwrap(), 5);
        sim.pause(0, seconds(5));
        let began = Instant::now();
        assert_eq!(worker.deposit(1).await.unwrap().unwrap_err().kind(), ErrorKind::Timeout);
        assert!((seconds(2)..Duration::from_millis(2100)).contains(&began.elapsed()));
    });
}

#[test]
fn a_crash_ends_it_where_it_waits() {
    let alive = Arc::default();
    workers(&alive).check(async |sim| {
        sim.store_outage(FOR_EVER);
        sim.grain::<Worker>("a").insist().tell().await.unwrap();
        sleep(seconds(1)).await;
        sim.crash(1);
        sleep(seconds(1)).await;
        assert_eq!(Arc::strong_count(&alive), 1);
    });
}

#[test]
fn its_panic_fails_the_run() {
    let fail =
        || workers(&Arc::default()).check(async |sim| _ = sim.grain::<Worker>("a").fail().await);
    says(&failure_of(fail), "on a thread");
}

#[test]
fn an_actor_gets_no_thread_of_its_own_there() {
    workers(&Arc::default()).check(async |sim| {
        assert!(sim.grain::<Worker>("a").shares_thread().await.unwrap().unwrap());
    });
}
