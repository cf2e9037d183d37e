//! More asks than an actor can answer: it goes on answering as many as it can.

use std::{sync::Arc, time::Duration};

use actors_core::prelude::*;
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, join_all},
    stream,
};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use crate::{open_loop::*, support::*};

#[derive(Actor)]
struct Server;

#[handlers]
impl Server {
    async fn work(&mut self, time: Duration) {
        sleep(time).await;
    }

    #[interleave]
    async fn read(&self, time: Duration) {
        sleep(time).await;
    }

    #[skip_abandoned]
    async fn work_if_wanted(&mut self, time: Duration) {
        sleep(time).await;
    }

    fn note(&mut self) {}

    #[reentrant]
    async fn wait(_this: &This<Self>, time: Duration) {
        sleep(time).await;
    }

    #[reentrant]
    async fn work_locked(_this: &This<Self>, lock: Arc<Mutex<()>>, time: Duration) {
        let _locked = lock.lock().await;
        sleep(time).await;
    }

    async fn pass(&mut self, call: BoxFuture<'static, Outcome>) -> Outcome {
        call.await
    }

    #[reentrant]
    async fn pass_reentrantly(_this: &This<Self>, call: BoxFuture<'static, Outcome>) -> Outcome {
        call.await
    }
}

type Outcome = Result<(), AskError>;

fn flat(outcome: Result<Outcome, AskError>) -> Outcome {
    outcome?
}

#[tokio::test(start_paused = true)]
async fn with_the_defaults_nine_tenths_of_capacity_are_answered_at_every_moment() {
    for (millis, load, windows) in
        [(10, 1.3, 6), (10, 2.0, 4), (10, 5.0, 3), (200, 1.3, 8), (200, 5.0, 8)]
    {
        let (server, capacity) = (Server.spawn(), 1000.0 / millis as f64);
        let outcomes = offer(capacity * load, windows, || server.work(ms(millis))).await;
        assert_keeps_answering(&outcomes, 0, capacity, (millis, load));
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_timeout_is_met_under_every_policy_and_size_of_mailbox() {
    let policies = POLICIES.map(|policy| Options::new().overflow(policy));
    for options in
        policies.into_iter().chain([Options::new().unbounded(), Options::new().mailbox(1)])
    {
        for load in [1.3, 5.0] {
            let server = Server.spawn_with(options.clone().ask_timeout(ms(2000)));
            let outcomes = offer(100.0 * load, 1, || server.work(ms(10))).await;
            assert_keeps_answering(&outcomes, 0, 100.0, (&options, load));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn turns_of_uneven_length_are_answered_too() {
    for load in [1.3, 5.0] {
        let (server, mut random) = (Server.spawn(), fastrand::Rng::with_seed(1));
        // One turn in ten takes 92 ms, and the others 1 ms.
        let mut time = || ms(if random.u32(..10) == 0 { 92 } else { 1 });
        let outcomes = offer(99.0 * load, 4, || server.work(time()).timeout(ms(2000))).await;
        // By chance alone, what fits in one window varies by a twentieth.
        assert!(outcomes.answered.iter().sum::<u32>() > 120 * 94, "{load}: {outcomes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_overlapping_turns_and_skipped_asks_keep_answering() {
    let pool = Server::pool(8, || Server).spawn();
    assert_keeps_answering(&offer(400.0, 3, || pool.work(ms(100))).await, 0, 80.0, "pool");

    let server = Server.spawn_with(Options::new().max_in_flight(8));
    assert_keeps_answering(&offer(400.0, 3, || server.read(ms(100))).await, 0, 80.0, "reads");

    let server = Server.spawn();
    assert_keeps_answering(
        &offer(50.0, 4, || server.work_if_wanted(ms(100))).await,
        0,
        10.0,
        "skip",
    );
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_takes_most_of_the_timeout_gets_a_shorter_queue() {
    let pool = Server::pool(60, || Server).spawn();
    let outcomes = offer(100.0, 3, || pool.work(ms(1200)).timeout(ms(2000))).await;
    assert_keeps_answering(&outcomes, 1, 50.0, "slow turns");
}

#[tokio::test(start_paused = true)]
async fn callers_that_hang_up_before_their_deadline_are_answered_again() {
    for patience in [200, 1000, 5000] {
        let server = Server.spawn();
        let hanging_up = || {
            let call = timeout(ms(patience), server.work(ms(20)));
            async { call.await.unwrap_or_else(|_| Err(AskError::new(ErrorKind::Timeout, true))) }
        };
        assert_keeps_answering(&offer(100.0, 4, hanging_up).await, 2, 50.0, patience);
    }
}

#[tokio::test(start_paused = true)]
async fn bursts_are_cut_to_what_fits_in_a_timeout() {
    for (millis, seconds) in [(10, 2), (100, 30)] {
        let (server, fits) = (Server.spawn(), seconds * 1000 / millis);
        let burst = |millis| {
            let calls = (0..2 * fits).map(|_| server.work(ms(millis)).timeout(ms(seconds * 1000)));
            let calls = join_all(calls.collect::<Vec<_>>());
            async {
                let (outcomes, ()) = tokio::join!(calls, sleep(ms(seconds * 1000)));
                outcomes.iter().filter(|it| it.is_ok()).count() as u64
            }
        };
        let mut answered = Vec::new();
        for _ in 0..25 {
            answered.push(burst(millis).await);
        }
        assert!(answered[5..].iter().sum::<u64>() > 18 * fits, "{answered:?}");
        // Once turns are quick, whole bursts get in again.
        for _ in 0..15 {
            burst(0).await;
        }
        assert_eq!(burst(0).await, 2 * fits);
    }
}

#[tokio::test(start_paused = true)]
async fn reentrant_turns_that_queue_for_a_lock_keep_answering() {
    for (millis, limit, from_window) in [(50, 30_000, 5), (10, 2000, 1)] {
        let (server, lock) = (Server.spawn(), Arc::new(Mutex::new(())));
        let call = || server.work_locked(Arc::clone(&lock), ms(millis)).timeout(ms(limit));
        let capacity = 1000.0 / millis as f64;
        let outcomes = offer(2.0 * capacity, from_window + 2, call).await;
        assert_keeps_answering(&outcomes, from_window, capacity, millis);
    }
}

#[tokio::test(start_paused = true)]
async fn reentrant_turns_that_only_wait_get_nothing_refused() {
    let server = Server.spawn();
    (0..500).for_each(|_| server.wait(Duration::MAX).try_tell().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    // Long polls, of which two in three time out.
    let outcomes = offer(10.0, 8, || server.wait(ms(random.u64(..90_000)))).await;
    assert!(outcomes.refused == 0 && outcomes.timed_out > 1000, "{outcomes:?}");
}

#[tokio::test(start_paused = true)]
async fn service_comes_back_after_reentrant_turns_that_were_too_slow_or_hang() {
    let server = Server.spawn();
    (0..300).for_each(|_| server.wait(Duration::MAX).try_tell().unwrap());
    assert!(offer(10.0, 6, || server.wait(ms(40_000))).await.refused > 0);
    let outcomes = offer(10.0, 4, || server.wait(ms(100))).await;
    assert!(outcomes.answered[2..].iter().all(|count| *count >= 299), "{outcomes:?}");
}

#[tokio::test(start_paused = true)]
async fn asks_from_actors_are_shed_unless_they_are_callbacks() {
    let (front, back) = (Server.spawn(), Server.spawn());
    let through_a_session = || {
        let call = Server.spawn().pass(front.pass(back.work(ms(20)).boxed()).map(flat).boxed());
        call.map(flat)
    };
    let (outcomes, callbacks) = tokio::join!(offer(100.0, 4, through_a_session), async {
        sleep(ms(60_000)).await;
        let relay = Server.spawn();
        let callbacks =
            (0..20).map(|_| Server.spawn().pass(front.note().timeout(ms(25_000)).boxed()));
        let callbacks = futures::future::try_join_all(callbacks.map(|call| call.map(flat)));
        let callbacks = relay.pass(callbacks.map(|it| it.map(drop)).boxed()).map(flat).boxed();
        front.pass_reentrantly(callbacks).no_timeout().await
    });
    assert_keeps_answering(&outcomes, 0, 50.0, "sessions");
    flat(callbacks).unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_impatient_caller_gets_no_other_refused() {
    let server = Server.spawn();
    let impatient = async {
        loop {
            let _late = server.note().timeout(ms(15_000)).await;
            sleep(ms(500)).await;
        }
    };
    // Each waits for 20 s.
    let patient = stream::repeat_with(|| server.work(ms(100))).take(3000).buffer_unordered(200);
    tokio::select! {
        () = patient.for_each(|outcome| async { outcome.unwrap() }) => {}
        () = impatient => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_says_why_and_spares_tells_and_patient_asks() {
    let server = Server.spawn_with(capture::traced().ask_timeout(ms(2000)));
    offer(300.0, 1, || server.work(ms(10))).await;
    let refusals = join_all((0..10).map(|_| server.note()));
    let patient = (server.note().timeout(ms(60_000)), server.note().no_timeout());
    let (refusals, long, endless, told) =
        tokio::join!(biased; refusals, patient.0, patient.1, server.note().tell());
    let error = refusals.into_iter().find_map(Result::err).unwrap();
    assert_eq!((error.kind(), error.http_status()), (ErrorKind::Full, 503));
    assert!(error.to_string().contains("overloaded"), "{error}");
    assert!(long.is_ok() && endless.is_ok() && told.is_ok());
    assert_eq!(capture::events(&server, "dead letter").len(), 0);
    assert_eq!(server.stats().unwrap().dead_letters(), 0);
}

#[tokio::test(start_paused = true)]
async fn service_is_normal_once_the_overload_has_ended() {
    let server = Server.spawn();
    offer(300.0, 2, || server.work(ms(10))).await;
    let after = offer(25.0, 1, || server.work(ms(10))).await;
    assert!(after.refused <= 1 && after.timed_out == 0, "{after:?}");
    // A burst that takes nearly the whole timeout is let in again.
    assert!(join_all((0..2900).map(|_| server.work(ms(10)))).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_refused_that_a_stall_or_a_slow_start_only_delays() {
    let stalled = Server.spawn();
    stalled.work(ms(25_000)).try_tell().unwrap();
    let outcomes = offer(80.0, 2, || stalled.work(ms(2))).await;
    assert_eq!((outcomes.refused, outcomes.timed_out), (0, 0));

    let warming = Server.spawn();
    let times = [ms(1000); 20].into_iter().chain([ms(1); 5000]);
    assert!(join_all(times.map(|time| warming.work(time))).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn callers_that_each_wait_for_their_answer_in_time_are_never_refused() {
    let server = Server.spawn();
    let caller = || {
        let server = server.clone();
        tokio::spawn(async move {
            for _ in 0..4 {
                server.work(ms(10)).await.unwrap();
            }
        })
    };
    for caller in Vec::from_iter((0..2800).map(|_| caller())) {
        caller.await.unwrap();
    }
}
