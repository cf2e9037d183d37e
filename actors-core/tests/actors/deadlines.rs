//! Timeouts: what they cover and how exact they are.

use std::{pin::pin, time::Duration};

use actors_core::prelude::*;
use futures::{future::join_all, poll};
use tokio::time::{Instant, advance, sleep, timeout};

use crate::support::*;

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[track_caller]
fn assert_on_time(began: Instant, limit: Duration) {
    let took = began.elapsed();
    assert!(took >= limit, "{limit:?} ended early, after {took:?}");
    assert!(took <= limit + ms(1) + limit / 100, "{limit:?} ended late, after {took:?}");
}

async fn assert_times_out<T: std::fmt::Debug>(
    limit: Duration,
    call: impl Future<Output = Result<T, impl Into<AskError>>>,
) {
    let began = Instant::now();
    assert_eq!(fault(call.await).0, ErrorKind::Timeout);
    assert_on_time(began, limit);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_never_early_and_barely_late_at_any_length_and_start() {
    let (actor, _, _gate) = full().await;
    let lengths = std::iter::successors(Some(Duration::from_micros(1)), |it| Some(*it * 17 / 10));
    for limit in lengths.take_while(|it| *it < YEAR) {
        for offset in [0, 1, 333, 999].map(Duration::from_micros) {
            advance(offset).await;
            let mut call = pin!(assert_times_out(limit, actor.push(1).timeout(limit)));
            assert!(poll!(&mut call).is_pending());
            // A paused clock jumps by whole milliseconds, so put it back on one of Tokio's ticks.
            advance(ms(1) - offset).await;
            call.await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn overlapping_calls_with_mixed_timeouts_each_keep_their_own() {
    let (actor, _, _gate) = full().await;
    let limits = [3, 100, 127, 128, 129, 1000, 1001, 1010, 5000, 30_000].map(ms);
    let mut callers = Vec::new();
    for round in 0..300 {
        for &limit in &limits[round % limits.len()..] {
            let call = || actor.push(1).timeout(limit);
            callers.push(tokio::spawn(assert_times_out(limit, call())));
            callers.push(tokio::spawn(assert_times_out(limit, call().tell())));
        }
        settle().await;
    }
    join_all(callers).await.into_iter().for_each(Result::unwrap);
}

#[tokio::test(start_paused = true)]
async fn one_deadline_covers_the_wait_for_room_and_for_the_reply() {
    let (actor, log) = recorder(Options::new().mailbox(1));
    actor.push_after(ms(60), 1).tell().await.unwrap();
    actor.push_after(ms(60), 2).tell().await.unwrap();
    let began = Instant::now();
    assert_eq!(fault(actor.push(3).timeout(ms(100)).await), (ErrorKind::Timeout, true));
    assert_on_time(began, ms(100));
    actor.stop().await;
    assert_eq!(log.all(), [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_timed_out_waiting_for_room_never_runs() {
    let (actor, log, gate) = full().await;
    // Kept alive, so that the timeout has to withdraw them and not their drop.
    let mut ask = pin!(actor.push(1).timeout(ms(5)));
    let mut tell = pin!(actor.push(2).tell().timeout(ms(5)));
    assert_eq!(fault(ask.as_mut().await), (ErrorKind::Timeout, false));
    assert_eq!(fault(tell.as_mut().await), (ErrorKind::Timeout, false));
    gate.cancel();
    actor.push(3).await.unwrap();
    assert_eq!(log.all(), [0, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_late_reply_is_discarded_and_the_next_call_gets_its_own() {
    let (actor, _) = recorder(Options::new());
    assert_times_out(ms(100), actor.push_after(ms(300), 1).timeout(ms(100))).await;
    assert_eq!(actor.push(2).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_time_counts_from_the_first_poll() {
    let (actor, _, _gate) = full().await;
    let call = actor.push(1).timeout(ms(50));
    sleep(ms(500)).await;
    assert_times_out(ms(50), call).await;
}

#[tokio::test(start_paused = true)]
async fn the_default_is_thirty_seconds_for_asks_and_tells() {
    let (actor, _, _gate) = full().await;
    assert_times_out(ms(30_000), actor.push(1)).await;
    assert_times_out(ms(30_000), actor.push(1).tell()).await;
}

#[derive(Actor)]
#[actor(ask_timeout = "5s")]
struct Hasty;

#[handlers]
impl Hasty {
    async fn hang(&mut self) {
        std::future::pending::<()>().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_overrides_its_instance_which_overrides_its_type() {
    assert_times_out(ms(5000), Hasty.spawn().hang()).await;
    let actor = Hasty.spawn_with(Options::new().ask_timeout(ms(70)));
    assert_times_out(ms(70), actor.hang()).await;
    assert_times_out(ms(9000), actor.hang().timeout(ms(9000))).await;
    let patient = Hasty.spawn_with(Options::new().no_ask_timeout());
    assert!(timeout(YEAR, patient.hang()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn no_timeout_and_the_largest_timeouts_keep_waiting() {
    let (actor, _, _gate) = full().await;
    assert!(timeout(YEAR, actor.push(1).no_timeout()).await.is_err());
    assert!(timeout(YEAR, actor.push(1).no_timeout().tell()).await.is_err());
    assert!(timeout(YEAR, actor.push(1).tell().no_timeout()).await.is_err());
    for limit in [Duration::MAX, Duration::from_secs(u64::MAX / 2), YEAR * 99] {
        assert!(timeout(ms(100_000), actor.push(1).timeout(limit)).await.is_err());
        assert!(timeout(ms(100_000), actor.push(1).timeout(limit).tell()).await.is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_zero_timeout_fails_only_a_call_that_has_to_wait() {
    let (actor, _, _gate) = stuck(Options::new().mailbox(1)).await;
    actor.push(1).timeout(Duration::ZERO).tell().await.unwrap();
    assert_times_out(Duration::ZERO, actor.push(2).timeout(Duration::ZERO).tell()).await;
    assert_times_out(Duration::ZERO, actor.push(3).timeout(Duration::ZERO)).await;
}

#[test]
fn a_caller_on_another_runtime_times_out_by_its_own_clock() {
    let home = threaded_runtime();
    let (actor, _, _gate) = home.block_on(full());
    // Each runtime is gone before the next starts, on this same thread.
    for _ in 0..3 {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let away = builder.enable_time().start_paused(true).build().unwrap();
        assert!(away.block_on(async { timeout(ms(1), actor.push(1)).await }).is_err());
        away.block_on(assert_times_out(ms(30_000), actor.push(1)));
    }
}

#[test]
fn a_caller_outside_any_runtime_gets_replies_and_timeouts() {
    let home = threaded_runtime();
    let (actor, _, gate) = home.block_on(full());
    let began = std::time::Instant::now();
    let outcome = futures::executor::block_on(actor.push(1).timeout(ms(20)));
    assert_eq!(fault(outcome), (ErrorKind::Timeout, false));
    assert!(began.elapsed() >= ms(20));
    gate.cancel();
    assert_eq!(futures::executor::block_on(actor.push(2)).unwrap(), 2);
    assert_eq!(actor.push(3).timeout(Duration::MAX).blocking_ask().unwrap(), 3);
}
