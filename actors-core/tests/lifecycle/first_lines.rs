//! An overlapping turn starts as it leaves the queue, whatever the older ones are doing.

use actors_core::prelude::*;

use crate::{busy::stay_busy, support::*};

#[derive(Actor, Default)]
struct Stage(Vec<&'static str>);

#[handlers]
impl Stage {
    #[reentrant]
    async fn busy(_this: &This<Self>) {
        stay_busy(100).await;
    }

    #[reentrant]
    async fn panic_after(_this: &This<Self>, polls: u32) {
        stay_busy(polls).await;
        panic!("boom");
    }

    #[reentrant]
    async fn open(_this: &This<Self>, started: Gate) {
        started.cancel();
        std::future::pending().await
    }

    #[reentrant]
    async fn enter(this: &This<Self>) {
        this.with(|me| me.0.push("reentrant")).await;
    }

    fn close(&mut self) -> Vec<&'static str> {
        self.0.push("exclusive");
        self.0.clone()
    }

    #[reentrant]
    async fn yield_and_enter(this: &This<Self>) {
        tokio::task::yield_now().await;
        this.with(|me| me.0.push("reentrant")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_turn_starts_before_the_message_behind_it() {
    for busy_turns in 0..6 {
        let stage = Stage::default().spawn();
        for _ in 0..busy_turns {
            stage.busy().try_tell().unwrap();
        }
        stage.enter().try_tell().unwrap();
        assert_eq!(stage.close().await.unwrap(), ["reentrant", "exclusive"], "{busy_turns}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_yield_lets_the_next_message_go_ahead() {
    let stage = Stage::default().spawn();
    stage.yield_and_enter().try_tell().unwrap();
    assert_eq!(stage.close().await.unwrap(), ["exclusive"]);
}

#[tokio::test(start_paused = true)]
async fn an_older_turns_panic_finds_a_call_either_started_or_still_queued() {
    for polls in 0..6 {
        let (stage, started) = (Stage::default().spawn(), Gate::new());
        stage.panic_after(polls).try_tell().unwrap();
        let error = stage.open(started.clone()).await.unwrap_err();
        assert_eq!(error.may_have_run(), started.is_cancelled(), "{polls}: {error}");
    }
}
