//! `#[interleave]` turns.

use actors_core::prelude::*;
use futures::{future::join_all, stream};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[derive(Actor)]
struct Shelf(Instant);

/// When a turn began and ended, in milliseconds.
type Span = (u128, u128);

#[handlers]
impl Shelf {
    #[interleave]
    async fn read(&self, millis: u64) -> Span {
        let began = self.0.elapsed().as_millis();
        sleep(ms(millis)).await;
        (began, self.0.elapsed().as_millis())
    }

    async fn write(&mut self, millis: u64) -> Span {
        self.read(millis).await
    }

    #[interleave]
    async fn read_through(&self, delay: u64, call: Box<Call<Shelf, Relayed>>) -> Relayed {
        sleep(ms(delay)).await;
        (*call).await?
    }

    #[interleave]
    async fn read_from(&self, call: Box<Call<Shelf, Span>>) -> Relayed {
        (*call).await
    }

    async fn relay(&mut self, delay: u64, call: Box<Call<Shelf, Span>>) -> Relayed {
        sleep(ms(delay)).await;
        (*call).await
    }

    #[interleave]
    async fn explode(&self, millis: u64) -> Span {
        sleep(ms(millis)).await;
        panic!("boom");
    }

    fn read_forever(&mut self, cx: &Context<Self>) {
        cx.attach(stream::repeat(()), |me, _| me.read(30));
    }

    fn read_often(&mut self, cx: &Context<Self>) {
        cx.every(ms(10), |me| me.read(30));
    }
}

type Relayed = Result<Span, AskError>;

fn shelf(options: Options) -> ShelfHandle {
    Shelf(Instant::now()).spawn_with(options)
}

async fn spans<const N: usize>(calls: [Call<Shelf, Span>; N]) -> Vec<Span> {
    join_all(calls).await.into_iter().map(Result::unwrap).collect()
}

#[tokio::test(start_paused = true)]
async fn reads_overlap_and_a_write_overlaps_none_and_holds_back_later_ones() {
    let a = shelf(Options::new());
    let read = || a.read(100);
    let spans = spans([read(), read(), read(), read(), read(), a.write(100), read(), read()]).await;
    assert_eq!(spans[..5], [(0, 100); 5]);
    assert_eq!(spans[5..], [(100, 200), (200, 300), (200, 300)]);
}

#[tokio::test(start_paused = true)]
async fn a_read_joins_those_that_are_running() {
    let a = shelf(Options::new());
    a.read(100).tell().await.unwrap();
    sleep(ms(10)).await;
    assert_eq!(a.read(5).await.unwrap(), (10, 15));
}

#[tokio::test(start_paused = true)]
async fn a_call_back_goes_past_a_queued_writer_and_a_full_mailbox_whichever_call_came_first() {
    for room in [1, 8] {
        for (out, back) in [(10, 20), (20, 10)] {
            let (a, b) = (shelf(Options::new().mailbox(room)), shelf(Options::new()));
            let call_back = tokio::spawn(b.relay(back, a.read(1).into()));
            let reader = tokio::spawn(a.read_through(out, b.relay(0, a.read(1).into()).into()));
            settle().await;
            assert_eq!(a.write(1).await.unwrap(), (22, 23), "{room} {out} {back}");
            assert_eq!(call_back.await.unwrap().unwrap().unwrap(), (20, 21));
            assert_eq!(reader.await.unwrap().unwrap().unwrap(), (21, 22));
        }
    }
}

#[test]
fn call_backs_among_writers_never_fail_on_two_threads() {
    threaded_runtime().block_on(async {
        let (a, b) = (shelf(Options::new().mailbox(2)), shelf(Options::new().mailbox(2)));
        let client = |_| {
            let (a, b) = (a.clone(), b.clone());
            tokio::spawn(async move {
                for _ in 0..30 {
                    a.read_through(0, b.relay(0, a.read(0).into()).into()).await.unwrap().unwrap();
                    a.write(0).tell().await.unwrap();
                }
            })
        };
        join_all((0..4).map(client)).await.into_iter().for_each(Result::unwrap);
    });
}

#[tokio::test(start_paused = true)]
async fn a_read_may_ask_its_own_actor_for_a_read_but_not_for_a_write() {
    let a = shelf(Options::new());
    let (read, _) = tokio::join!(biased; a.read_from(a.read(1).into()), a.write(1));
    assert_eq!(read.unwrap().unwrap(), (0, 1));
    assert_eq!(fault(a.read_from(a.write(1).into()).await.unwrap()), (ErrorKind::Deadlock, false));
    assert_eq!(fault(a.relay(0, a.read(1).into()).await.unwrap()), (ErrorKind::Deadlock, false));
}

#[tokio::test(start_paused = true)]
async fn a_call_back_at_the_bound_fails_at_once() {
    let a = shelf(Options::new().max_in_flight(1));
    let outcome = within(1, a.read_from(a.read(1).into())).await.unwrap();
    assert_eq!(fault(outcome), (ErrorKind::Deadlock, false));
}

#[tokio::test(start_paused = true)]
async fn overlapping_turns_cannot_defeat_the_mailboxs_bound() {
    let a = shelf(Options::new().mailbox(2).max_in_flight(3));
    let mut accepted = 0;
    for _ in 0..20 {
        accepted += u32::from(a.read(100).try_tell().is_ok());
        settle().await;
    }
    assert_eq!((accepted, counts(&a)), (5, (2, 0, 0)));
    a.stop().await;
    assert_eq!(counts(&a), (0, 5, 0));
}

#[tokio::test(start_paused = true)]
async fn after_a_panic_running_reads_finish_and_new_ones_wait_for_the_restart() {
    let start = Instant::now();
    let a = Shelf::supervise(move || Shelf(start)).backoff(ms(10), ms(10)).spawn();
    let running = tokio::spawn(a.read(50));
    assert_eq!(fault(a.explode(10).await), (ErrorKind::Panicked, true));
    assert_eq!(a.read(1).await.unwrap(), (60, 61));
    assert_eq!(running.await.unwrap().unwrap(), (0, 50));
}

#[tokio::test(start_paused = true)]
async fn a_kill_ends_every_read() {
    let a = shelf(Options::new());
    let calls = tokio::spawn(join_all([a.read(50), a.read(50), a.write(1)]));
    settle().await;
    within(1, a.kill()).await;
    let faults: Vec<_> = calls.await.unwrap().into_iter().map(fault).collect();
    assert_eq!(faults, [true, true, false].map(|ran| (ErrorKind::Stopped, ran)));
}

#[tokio::test(start_paused = true)]
async fn reads_from_a_feed_starve_neither_a_write_nor_a_stop() {
    for start in [ShelfHandle::read_often, ShelfHandle::read_forever] {
        let a = shelf(Options::new().max_in_flight(8));
        start(&a).await.unwrap();
        sleep(ms(45)).await;
        within(100, a.write(1)).await.unwrap();
        sleep(ms(45)).await;
        within(100, a.stop()).await;
    }
}
