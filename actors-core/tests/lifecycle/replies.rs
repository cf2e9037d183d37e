//! Answers that come after the turn, through `Reply`.

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::support::*;

#[derive(Actor, Default)]
struct Latch(Vec<Reply<u32>>);

#[handlers]
impl Latch {
    fn wait(&mut self, reply: Reply<u32>) {
        self.0.push(reply);
    }

    fn open(&mut self, value: u32) {
        self.0.drain(..).for_each(|reply| reply.send(value));
    }

    fn open_after(&mut self, millis: u64, cx: &Context<Self>) {
        cx.after(ms(millis), |me| me.open(9));
    }

    fn abandoned(&self) -> Vec<bool> {
        self.0.iter().map(Reply::is_abandoned).collect()
    }

    fn forget(&mut self) {
        self.0.clear();
    }

    fn hand_over(&mut self, millis: u64, reply: Reply<u32>) {
        tokio::spawn(async move {
            sleep(ms(millis)).await;
            reply.send(5);
        });
    }

    fn explode(&mut self, _reply: Reply<u32>) {
        panic!("boom");
    }

    async fn explode_async(&mut self, _reply: Reply<u32>) {
        settle().await;
        panic!("boom");
    }

    #[blocking]
    fn explode_blocking(&mut self, _reply: Reply<u32>) {
        panic!("boom");
    }

    #[interleave]
    async fn explode_interleaved(&self, _reply: Reply<u32>) {
        settle().await;
        panic!("boom");
    }

    #[reentrant]
    async fn explode_reentrant(_this: &This<Self>, _reply: Reply<u32>) {
        settle().await;
        panic!("boom");
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_turn_or_another_task_answers() {
    let latch = Latch::default().spawn();
    let answers = tokio::try_join!(biased; latch.hand_over(10), latch.wait(), latch.open(7));
    assert_eq!(answers.unwrap(), (5, 7, ()));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_reply_fails_its_ask() {
    let latch = Latch::default().spawn();
    let (waited, _) = tokio::join!(biased; latch.wait(), latch.forget());
    assert_eq!(fault(waited), (ErrorKind::Dropped, true));
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_any_kind_of_turn_reaches_the_caller_with_its_text() {
    let latch = Latch::supervise(Latch::default).spawn();
    for call in [
        latch.explode(),
        latch.explode_async(),
        latch.explode_blocking(),
        latch.explode_interleaved(),
        latch.explode_reentrant(),
    ] {
        let error = call.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Panicked && error.to_string().contains("boom"),
            "{error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_fails_open_replies_wherever_they_are() {
    let latch = Latch::supervise(Latch::default).spawn();
    for outcome in within(5, join_all([latch.wait(), latch.hand_over(50), latch.explode()])).await {
        assert!(fault(outcome).1);
    }
    assert_eq!(latch.hand_over(1).await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn at_the_bound_only_calls_that_would_open_a_reply_fail() {
    let latch = Latch::default().spawn_with(Options::new().max_in_flight(2));
    for _ in 0..2 {
        let (a, b, refused, opened) =
            tokio::join!(biased; latch.wait(), latch.wait(), latch.wait(), latch.open(1));
        assert_eq!((a.unwrap(), b.unwrap(), opened.is_ok()), (1, 1, true));
        assert_eq!(fault(refused), (ErrorKind::Full, false));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_knows_whether_anybody_waits() {
    let latch = Latch::default().spawn();
    latch.wait().tell().await.unwrap();
    latch.wait().timeout(ms(5)).await.unwrap_err();
    tokio::spawn(latch.wait());
    settle().await;
    assert_eq!(latch.abandoned().await.unwrap(), [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_open_replies_while_timers_go_on() {
    let (latch, start) = (Latch::default().spawn(), Instant::now());
    let answers = tokio::spawn(join_all([latch.wait(), latch.hand_over(80)]));
    latch.open_after(50).await.unwrap();
    latch.stop().await;
    assert_eq!(start.elapsed(), ms(80));
    assert!(matches!(answers.await.unwrap()[..], [Ok(9), Ok(5)]));
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_only_while_a_caller_does() {
    let (latch, start) = (Latch::default().spawn(), Instant::now());
    latch.wait().tell().await.unwrap();
    for patience in [20, 50, 30] {
        tokio::spawn(tokio::time::timeout(ms(patience), latch.wait()));
    }
    settle().await;
    latch.stop().await;
    assert_eq!(start.elapsed(), ms(50));
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_no_longer_than_its_timeout() {
    for (options, limit) in [(Options::new(), 30_000), (Options::new().stop_timeout(ms(70)), 70)] {
        let (latch, start) = (Latch::default().spawn_with(options), Instant::now());
        let (waited, ()) =
            tokio::join!(biased; latch.wait().no_timeout(), async { latch.stop().await });
        assert_eq!((fault(waited), start.elapsed()), ((ErrorKind::Stopped, true), ms(limit)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_kill_fails_open_replies_at_once_even_during_a_stop() {
    let latch = Latch::default().spawn();
    let answers = tokio::spawn(join_all([latch.wait(), latch.hand_over(80)]));
    settle().await;
    latch.stop();
    settle().await;
    latch.kill();
    for outcome in within(1, answers).await.unwrap() {
        assert_eq!(fault(outcome), (ErrorKind::Stopped, true));
    }
}

#[tokio::test]
async fn a_detached_reply_serves_a_bare_struct() {
    let ((reply, outcome), mut latch) = (Reply::detached(), Latch::default());
    latch.wait(reply);
    assert_eq!(latch.abandoned(), [false]);
    latch.open(3);
    assert_eq!(outcome.await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_reply_of_a_tell_does_not_count_towards_the_bound() {
    let latch = Latch::default().spawn();
    for _ in 0..5000 {
        latch.wait().tell().await.unwrap();
    }
    let (asked, kept, _) = tokio::join!(biased; latch.wait(), latch.abandoned(), latch.open(1));
    assert_eq!((asked.unwrap(), kept.unwrap().len()), (1, 5001));
    assert_eq!(counts(&latch).2, 0);
}
