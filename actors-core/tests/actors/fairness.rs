//! Actors and senders give their thread back.

use std::time::Duration;

use actors_core::prelude::*;
use futures::FutureExt;

use crate::support::*;

#[derive(Actor)]
struct Runner(u32, Log<u32>);

#[handlers]
impl Runner {
    fn step(&mut self, cost: Duration) {
        let began = std::time::Instant::now();
        while began.elapsed() < cost {}
        self.1.push(self.0);
    }

    async fn step_async(&mut self) {
        self.1.push(self.0);
    }
}

/// The most turns in a row that one of two actors takes on one thread while the other waits.
async fn longest_run(
    options: Options,
    backlog: usize,
    call: impl Fn(&RunnerHandle) -> Call<Runner, ()>,
) -> usize {
    let log = Log::default();
    let actors = [0, 1].map(|id| Runner(id, log.clone()).spawn_with(options.clone().unbounded()));
    for actor in &actors {
        (0..backlog).for_each(|_| call(actor).try_tell().unwrap());
    }
    futures::future::join_all(actors.iter().map(|actor| actor.stop())).await;
    assert_eq!(log.all().len(), 2 * backlog);
    let mut runs: Vec<_> = log.all().chunk_by(|a, b| a == b).map(<[u32]>::len).collect();
    // An actor whose batches were shorter ends alone, and then holds up nobody.
    runs.pop();
    runs.into_iter().max().unwrap()
}

// Tokio may run yielded tasks in either order, so two batches of one actor can touch.
const BATCHES_IN_A_ROW: usize = 2;

#[tokio::test]
async fn a_backlog_gives_the_thread_back_after_throughput_messages() {
    for n in [1, 5, 50] {
        let options = Options::new().throughput(n as u32);
        let sync = longest_run(options.clone(), 500, |it| it.step(Duration::ZERO)).await;
        let not_sync = longest_run(options, 500, |it| it.step_async()).await;
        for run in [sync, not_sync] {
            assert!((n..=n * BATCHES_IN_A_ROW).contains(&run), "{run} turns, throughput {n}");
        }
    }
}

#[tokio::test]
async fn the_cooperative_budget_keeps_a_larger_throughput_within_128() {
    let options = Options::new().throughput(u32::MAX);
    let run = longest_run(options, 2000, |it| it.step(Duration::ZERO)).await;
    assert!(run <= 128 * BATCHES_IN_A_ROW, "{run} turns in a row");
}

#[tokio::test(start_paused = true)]
async fn under_a_paused_clock_a_default_batch_has_32_turns() {
    let run = longest_run(Options::new(), 2000, |it| it.step(Duration::ZERO)).await;
    assert!((32..=32 * BATCHES_IN_A_ROW).contains(&run), "{run} turns in a row");
}

#[tokio::test]
async fn a_default_batch_of_slow_turns_is_not_extended() {
    let run = longest_run(Options::new(), 200, |it| it.step(Duration::from_micros(2))).await;
    assert!(run <= 32 * BATCHES_IN_A_ROW, "{run} turns in a row");
}

#[tokio::test]
async fn a_throughput_deadline_ends_a_batch_of_slow_turns() {
    let options = Options::new().throughput(100).throughput_deadline(ms(2));
    let run = longest_run(options, 20, |it| it.step(ms(1))).await;
    assert!(run <= 2 * BATCHES_IN_A_ROW, "{run} turns in a row");
}

#[tokio::test]
async fn a_throughput_deadline_of_zero_still_makes_progress() {
    let options = Options::new().throughput_deadline(Duration::ZERO);
    assert!(longest_run(options, 20, |it| it.step_async()).await <= BATCHES_IN_A_ROW);
}

#[tokio::test]
async fn a_sender_that_never_has_to_wait_still_lets_others_run() {
    let (open, _) = recorder(Options::new().unbounded());
    let (closed, _) = recorder(Options::new());
    closed.stop().await;
    let forms: [&dyn Fn() -> futures::future::BoxFuture<'static, ()>; 3] = [
        &|| open.push(0).tell().map(drop).boxed(),
        &|| closed.push(0).tell().map(drop).boxed(),
        &|| closed.push(0).map(drop).boxed(),
    ];
    for call in forms {
        let neighbour = tokio::spawn(async {});
        for _ in 0..300 {
            call().await;
        }
        assert!(neighbour.is_finished());
    }
}
