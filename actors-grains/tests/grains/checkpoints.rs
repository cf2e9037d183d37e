//! `durability = checkpoint`: answers leave at once, and a failure loses at most one window.

use actors_grains::prelude::*;
use tokio::time::sleep;

use crate::{account::Bank, rig::*};

#[derive(Actor, Grain)]
#[grain(durability = checkpoint)]
struct Tally(#[state] Stored<i64>);

#[handlers]
impl Tally {
    fn add(&mut self) -> i64 {
        *self.0 += 1;
        *self.0
    }

    fn spoil(&mut self) {
        *self.0 = -1;
        blow_up()
    }

    async fn save(&mut self) -> Result<(), AskError> {
        self.0.save().await
    }

    #[reentrant]
    async fn watch(_this: &This<Self>) {
        std::future::pending().await
    }
}

#[derive(Actor, Grain)]
#[grain(durability = checkpoint, checkpoint_turns = 3, checkpoint_interval = "1s")]
struct Brisk(#[state] Stored<i64>);

#[handlers]
impl Brisk {
    fn add(&mut self) {
        *self.0 += 1;
    }
}

async fn tally() -> (Silo, Rig, TallyHandle) {
    let Bank { silo, store, .. } = Bank::with(|builder| {
        let builder = builder.shutdown_timeout(secs(2)).grain(|state, _| Brisk(state));
        builder.grain(|state, _| Tally(state))
    })
    .await;
    let tally = silo.grain::<Tally>("a");
    (silo, store, tally)
}

#[tokio::test(start_paused = true)]
async fn state_is_written_every_thousand_turns_or_five_seconds() {
    let (_silo, store, tally) = tally().await;
    for _ in 0..2500 {
        tally.add().await.unwrap();
    }
    sleep(millis(4990)).await;
    assert_eq!((store.calls(Op::Write), store.number("Tally", "a").await), (2, Some(2000)));
    sleep(millis(20)).await;
    assert_eq!(store.number("Tally", "a").await, Some(2500));
    sleep(secs(60)).await;
    assert_eq!(store.calls(Op::Write), 3);
}

#[tokio::test(start_paused = true)]
async fn both_limits_can_be_set() {
    let (silo, store, _) = tally().await;
    for _ in 0..4 {
        silo.grain::<Brisk>("a").add().await.unwrap();
    }
    assert_eq!(store.number("Brisk", "a").await, Some(3));
    sleep(millis(1010)).await;
    assert_eq!(store.number("Brisk", "a").await, Some(4));
}

#[tokio::test(start_paused = true)]
async fn a_stuck_store_stops_turns_at_the_end_of_the_window() {
    let (_silo, store, tally) = tally().await;
    store.hold(Op::Write);
    for _ in 0..1000 {
        tally.add().await.unwrap();
    }
    let one_more = begin(tally.add()).await;
    assert!(!one_more.is_finished());
    store.release(Op::Write);
    assert_eq!(one_more.await.unwrap().unwrap(), 1001);
}

#[tokio::test(start_paused = true)]
async fn a_panic_goes_back_to_the_last_checkpoint() {
    let (_silo, _, tally) = tally().await;
    for _ in 0..1010 {
        tally.add().await.unwrap();
    }
    tally.spoil().await.unwrap_err();
    assert_eq!(tally.add().await.unwrap(), 1001);
}

#[tokio::test(start_paused = true)]
async fn save_passivation_and_shutdown_each_write() {
    let (silo, store, tally) = tally().await;
    tally.add().await.unwrap();
    tally.save().await.unwrap().unwrap();
    assert_eq!(store.number("Tally", "a").await, Some(1));
    tally.add().await.unwrap();
    tally.stop().await;
    assert_eq!(store.number("Tally", "a").await, Some(2));
    tally.add().await.unwrap();
    silo.shutdown().await.unwrap();
    assert_eq!(store.number("Tally", "a").await, Some(3));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_writes_the_state_of_a_grain_that_it_has_to_kill() {
    let (silo, store, tally) = tally().await;
    tally.add().await.unwrap();
    let watching = begin(tally.watch()).await;
    assert_says(silo.shutdown().await.unwrap_err(), "killed");
    assert_eq!(failure(watching.await.unwrap()), (ErrorKind::Stopped, true));
    assert_eq!(store.number("Tally", "a").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_reports_a_last_write_that_failed() {
    let (silo, store, tally) = tally().await;
    tally.add().await.unwrap();
    store.next(Op::Write, Mishap::Fail);
    let error = silo.shutdown().await.unwrap_err();
    assert_says(&error, "Tally \"a\"");
    assert_says(&error, "the disk is full");
}
