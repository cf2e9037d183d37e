//! Timers, streams and watchers.

use std::{task::Poll, time::Duration};

use actors_core::prelude::*;
use futures::{StreamExt, channel::mpsc, stream};
use tokio::time::{Instant, sleep};

use crate::support::*;

type Setup = Box<dyn FnOnce(&Context<Fed>) -> Task + Send>;

#[derive(Actor)]
struct Fed(Log<String>);

#[handlers]
impl Fed {
    fn set_up(&mut self, setup: Setup, cx: &Context<Self>) -> Task {
        setup(cx)
    }

    fn note(&mut self, text: String) {
        self.0.push(text);
    }

    async fn tick(&mut self, since: Instant, takes: u64) {
        self.0.push(since.elapsed().as_millis().to_string());
        sleep(ms(takes)).await;
    }

    #[reentrant]
    async fn overlap(this: &This<Self>, text: String, takes: u64) {
        let log = this.with(|me| me.0.clone()).await;
        log.push(text);
        sleep(ms(takes)).await;
    }

    #[interleave]
    async fn read(&self, since: Instant, takes: u64) {
        self.0.push(since.elapsed().as_millis().to_string());
        sleep(ms(takes)).await;
    }

    async fn pause(&mut self, millis: u64) {
        sleep(ms(millis)).await;
    }

    async fn count(&mut self) -> usize {
        tokio::task::yield_now().await;
        self.0.push(String::new());
        self.0.all().len()
    }

    fn explode(&mut self) {
        panic!("boom");
    }

    #[on_stop]
    fn finish(&mut self) {
        self.0.push("stop".into());
    }
}

fn fed(options: Options) -> (FedHandle, Log<String>) {
    let log = Log::default();
    (Fed(log.clone()).spawn_with(options), log)
}

async fn feed(to: &FedHandle, setup: impl FnOnce(&Context<Fed>) -> Task + Send + 'static) -> Task {
    to.set_up(Box::new(setup)).await.unwrap()
}

fn note_item(me: &FedHandle, item: Option<u32>) -> Call<Fed, ()> {
    me.note(format!("{item:?}"))
}

#[tokio::test(start_paused = true)]
async fn an_interval_does_not_drift() {
    let ((actor, log), start) = (fed(Options::new()), Instant::now());
    feed(&actor, move |cx| cx.every(ms(100), move |me| me.tick(start, 30))).await;
    sleep(ms(10_050)).await;
    assert_eq!(log.all(), (1..=100).map(|n| (n * 100).to_string()).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_busy_actor_gets_one_overdue_tick_and_then_the_old_rhythm() {
    let ((actor, log), start) = (fed(Options::new()), Instant::now());
    feed(&actor, move |cx| cx.every(ms(40), move |me| me.tick(start, 0))).await;
    actor.pause(1010).await.unwrap();
    sleep(ms(100)).await;
    assert_eq!(log.all(), ["1010", "1040", "1080"]);
}

#[tokio::test(start_paused = true)]
async fn ticks_take_no_room_and_do_not_pile_up() {
    let (actor, log) = fed(Options::new().mailbox(16));
    feed(&actor, |cx| cx.every(ms(1), |me| me.note("tick".into()))).await;
    actor.pause(10_001).try_tell().unwrap();
    let mut accepted = 0;
    for _ in 0..10_000 {
        settle().await;
        match actor.note("mail".into()).try_tell() {
            Ok(()) => accepted += 1,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Full),
        }
    }
    actor.stop().await;
    assert_eq!(accepted, 16);
    assert_eq!(log.all().iter().filter(|it| *it == "tick").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_overflow_policy_drops_a_feeds_call() {
    for policy in POLICIES {
        let (actor, log) = fed(Options::new().mailbox(1).overflow(policy));
        let (other, _) = recorder(Options::new());
        let (watched, (items, stream)) = (other.clone(), mpsc::unbounded());
        feed(&actor, move |cx| {
            cx.after(ms(5), |me| me.note("timer".into()));
            cx.attach(stream, note_item);
            cx.watch(&watched, |me, _| me.note("gone".into()))
        })
        .await;
        actor.pause(20).try_tell().unwrap();
        items.unbounded_send(1).unwrap();
        other.kill();
        for _ in 0..10 {
            settle().await;
            let _refused = actor.pause(0).try_tell();
        }
        sleep(ms(20)).await;
        let mut calls = log.all();
        calls.sort();
        assert_eq!(calls, ["Some(1)", "gone", "timer"], "{policy:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn feeds_keep_no_actor_alive() {
    let ((actor, log), (other, _)) = (fed(Options::new()), recorder(Options::new()));
    let watched = other.clone();
    feed(&actor, move |cx| {
        cx.after(ms(3_600_000), |me| me.note("late".into()));
        cx.attach(stream::pending(), note_item);
        cx.watch(&watched, |me, _| me.note("gone".into()));
        cx.every(ms(10), |me| me.note("tick".into()))
    })
    .await;
    sleep(ms(35)).await;
    let stopped = actor.stopped();
    drop(actor);
    assert!(within(15, stopped).await.is_normal());
    other.stop().await;
    sleep(ms(4_000_000)).await;
    assert_eq!(log.all(), ["tick", "tick", "tick", "stop"]);
}

#[tokio::test(start_paused = true)]
async fn an_async_handler_runs_to_its_end_however_it_is_reached() {
    let (actor, log) = fed(Options::new());
    for n in 0..10 {
        actor.count().await.unwrap();
        actor.count().tell().await.unwrap();
        feed(&actor, move |cx| cx.after(ms(n), |me| me.count())).await;
    }
    feed(&actor, |cx| cx.attach(stream::iter(0..9), |me, _| me.count())).await;
    sleep(ms(20)).await;
    assert_eq!(log.all().len(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_zero_delay_takes_no_time_and_the_longest_never_ends() {
    let ((actor, log), start) = (fed(Options::new()), Instant::now());
    feed(&actor, move |cx| {
        cx.after(Duration::MAX, |me| me.explode());
        cx.every(Duration::MAX, |me| me.explode());
        cx.after(Duration::ZERO, move |me| me.tick(start, 0))
    })
    .await;
    sleep(Duration::from_secs(86_400 * 365)).await;
    assert_eq!(log.all(), ["0"]);
}

#[tokio::test(start_paused = true)]
async fn a_zero_period_is_refused() {
    let (actor, _) = fed(Options::new());
    let error = actor.set_up(Box::new(|cx| cx.every(ms(0), |me| me.count()))).await.unwrap_err();
    assert!(error.to_string().contains("more than zero"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_stream_gives_its_items_in_order_and_then_none_once() {
    let (actor, log) = fed(Options::new());
    feed(&actor, |cx| cx.attach(stream::iter([1, 2]), note_item)).await;
    settle().await;
    assert_eq!(log.all(), ["Some(1)", "Some(2)", "None"]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_pulled_only_as_fast_as_it_is_handled() {
    let ((actor, _), pulled) = (fed(Options::new()), Log::default());
    let seen = pulled.clone();
    let items = stream::iter(0..).inspect(move |n| seen.push(*n));
    feed(&actor, |cx| cx.attach(items, |me, _| me.pause(10))).await;
    sleep(ms(25)).await;
    assert_eq!(pulled.all(), [0, 1, 2]);
}

#[tokio::test]
async fn endless_streams_share_the_actor_with_its_mailbox_and_let_it_stop() {
    let (actor, log) = fed(Options::new());
    for name in ["a", "b"] {
        feed(&actor, move |cx| cx.attach(stream::repeat(()), move |me, _| me.note(name.into())))
            .await;
    }
    let before = log.all().len();
    (0..100).for_each(|_| actor.note("mail".into()).try_tell().unwrap());
    within(5000, actor.stop()).await;
    let count = |name| log.all()[before..].iter().filter(|it| *it == name).count();
    assert_eq!(count("mail"), 100);
    assert!((49..=51).contains(&count("a")) && (49..=51).contains(&count("b")));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_feed_makes_no_call_even_one_that_is_due() {
    let (actor, log) = fed(Options::new());
    let (items, stream) = mpsc::unbounded();
    let tasks = [
        feed(&actor, |cx| cx.after(ms(5), |me| me.count())).await,
        feed(&actor, |cx| cx.every(ms(5), |me| me.count())).await,
        feed(&actor, |cx| cx.attach(stream, note_item)).await,
    ];
    actor.pause(20).try_tell().unwrap();
    sleep(ms(10)).await;
    items.unbounded_send(1).unwrap();
    tasks.iter().for_each(Task::cancel);
    sleep(ms(100)).await;
    assert_eq!((log.all().len(), items.is_closed()), (0, true));
}

#[tokio::test(start_paused = true)]
async fn nothing_from_an_old_states_feeds_reaches_the_new_one() {
    let (log, (other, _)) = (Log::default(), recorder(Options::new()));
    let (shared, watched, (items, stream)) = (log.clone(), other.clone(), mpsc::unbounded());
    let actor = Fed::supervise(move || Fed(shared.clone())).spawn();
    let last_words = move |cx: &Context<Fed>| {
        cx.after(ms(0), |me| me.count());
        cx.watch(&watched, |me, _| me.count());
        panic!("boom")
    };
    feed(&actor, |cx| {
        cx.every(ms(5), |me| me.count());
        cx.attach(stream, note_item)
    })
    .await;
    actor.set_up(Box::new(last_words)).await.unwrap_err();
    other.stop().await;
    sleep(ms(1000)).await;
    assert!(items.is_closed());
    feed(&actor, |cx| cx.after(ms(1), |me| me.note("new".into()))).await;
    sleep(ms(5)).await;
    assert_eq!(log.all(), ["stop", "new"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_stream_or_its_closure_fails_the_actor() {
    let setups: [Setup; 2] = [
        Box::new(|cx| cx.attach(stream::poll_fn(|_| panic!("bad feed")), note_item)),
        Box::new(|cx| cx.after(ms(1), |_| -> Call<Fed, ()> { panic!("bad feed") })),
    ];
    for setup in setups {
        let (actor, log) = fed(Options::new());
        actor.set_up(setup).await.unwrap();
        let reason = within(10, actor.stopped()).await;
        assert_eq!(reason.failure().unwrap().message(), "bad feed");
        assert_eq!(log.all(), ["stop"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_streams_drop_leaves_nobody_hanging() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("bad drop");
        }
    }
    let armed = |cx: &Context<Fed>| {
        let bomb = Bomb;
        let items = stream::poll_fn(move |_| {
            let _held = &bomb;
            Poll::Pending
        });
        cx.attach(items, note_item)
    };
    let (actor, log) = fed(Options::new());
    feed(&actor, armed).await.cancel();
    feed(&actor, armed).await;
    feed(&actor, armed).await;
    within(10, actor.stop()).await;
    assert_eq!(log.all(), ["stop"]);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_hears_once_why_an_actor_stopped_even_if_it_already_had() {
    let ((actor, log), (other, _)) = (fed(Options::new()), recorder(Options::new()));
    for _ in 0..2 {
        let watched = other.clone();
        feed(&actor, move |cx| {
            cx.watch(&watched, |me, reason| me.note(reason.failure().unwrap().message().into()))
        })
        .await;
        other.explode().await.unwrap_err();
        settle().await;
    }
    assert_eq!(log.all(), ["boom", "boom"]);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_does_not_keep_the_watched_actor_alive() {
    let ((actor, log), (other, _)) = (fed(Options::new()), recorder(Options::new()));
    feed(&actor, move |cx| cx.watch(&other, |me, why| me.note(why.is_normal().to_string()))).await;
    settle().await;
    assert_eq!(log.all(), ["true"]);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_hears_of_a_failed_start_and_the_queued_asks_fail() {
    #[derive(Actor)]
    struct Doomed(Act);

    #[handlers]
    impl Doomed {
        #[on_start]
        async fn start(&mut self) -> std::io::Result<()> {
            sleep(ms(10)).await;
            self.0.perform("no config")
        }

        fn ping(&self) {}
    }

    for act in [Act::Fail, Act::Panic] {
        let ((actor, log), doomed) = (fed(Options::new()), Doomed(act).spawn());
        let watched = doomed.clone();
        feed(&actor, move |cx| cx.watch(&watched, |me, reason| me.note(reason.to_string()))).await;
        for outcome in within(100, futures::future::join_all((0..3).map(|_| doomed.ping()))).await {
            assert_eq!(fault(outcome), (ErrorKind::StartFailed, false));
        }
        settle().await;
        assert!(matches!(&log.all()[..], [notice] if notice.contains("no config")), "{log:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_timer_has_one_tick_running() {
    let ((reader, reads), (reentrant, ticks), began) =
        (fed(Options::new()), fed(Options::new()), Instant::now());
    feed(&reader, move |cx| cx.every(ms(5), move |me| me.read(began, 12))).await;
    let now = move || began.elapsed().as_millis().to_string();
    feed(&reentrant, move |cx| cx.every(ms(5), move |me| me.overlap(now(), 12))).await;
    sleep(ms(45)).await;
    assert_eq!([reads.all(), ticks.all()], [["5", "17", "29", "41"]; 2]);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_has_left_its_stream_is_handled_or_counted() {
    for kills in [false, true] {
        let ((actor, log), pulled) = (fed(Options::new().max_in_flight(2)), Log::default());
        let items = stream::iter(0..).inspect({
            let pulled = pulled.clone();
            move |item| pulled.push(*item)
        });
        feed(&actor, |cx| cx.attach(items, |me, _| me.overlap("item".into(), 10))).await;
        sleep(ms(25)).await;
        within(100, if kills { actor.kill() } else { actor.stop() }).await;
        let handled = log.all().iter().filter(|it| *it == "item").count() as u64;
        assert_eq!(counts(&actor).2, u64::from(kills));
        assert_eq!(handled + counts(&actor).2, pulled.all().len() as u64);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tell_that_another_actor_refuses_is_a_dead_letter_of_the_feeds_actor() {
    let ((actor, _), (other, _)) = (fed(Options::new()), fed(Options::new()));
    other.stop().await;
    feed(&actor, |cx| cx.attach(stream::iter(0..3), move |_, item| note_item(&other, item))).await;
    settle().await;
    assert_eq!(counts(&actor).2, 4);
}
