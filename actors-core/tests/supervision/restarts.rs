//! An actor with a factory, alone and under a supervisor.

use std::io;

use crate::{node::*, shared::support::capture};

#[derive(Actor)]
struct Counter(u32, Option<Directive>);

#[handlers]
impl Counter {
    async fn connect(start: u32) -> io::Result<Self> {
        Ok(Self(start, None))
    }

    fn add(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }

    fn explode(&mut self) {
        panic!("boom");
    }

    fn never_answer(&mut self, reply: Reply<u32>, cx: &Context<Self>) {
        cx.after(MINUTE, move |me| {
            reply.send(0);
            me.add()
        });
    }

    #[reentrant]
    async fn add_later(this: &This<Self>) {
        sleep(ms(50)).await;
        this.with(|me| me.0 += 1).await;
    }

    #[on_error]
    fn failed(&mut self, _: &Failure) -> Directive {
        self.1.expect("no directive")
    }
}

/// Runs a test without a supervisor, and then under one.
async fn alone_and_supervised(
    describe: impl Fn(&World) -> Supervised<Node>,
    test: impl AsyncFn(World, NodeHandle),
) {
    for root in [None, Some(Supervisor::new(Strategy::OneForOne))] {
        let world = World::default();
        let node = match &root {
            Some(root) => root.child(describe(&world)).await.unwrap(),
            None => describe(&world).spawn(),
        };
        node.started().await.unwrap();
        world.take();
        test(world, node).await;
    }
}

fn slow(world: &World) -> Supervised<Node> {
    world.node("a").backoff(ms(30_000), ms(30_000))
}

#[tokio::test(start_paused = true)]
async fn a_factory_may_be_fallible_async_or_both() {
    let start = 3;
    let counters = [
        Counter::supervise(|| Counter(0, None)).spawn(),
        Counter::supervise(|| "1".parse::<u32>().map(|n| Counter(n, None))).spawn(),
        Counter::supervise(|| async { Counter(2, None) }).spawn(),
        Counter::supervise(move || Counter::connect(start)).spawn(),
    ];
    let values = join_all(counters.iter().map(|it| it.add())).await;
    assert_eq!(values.into_iter().flatten().collect::<Vec<_>>(), [1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn the_queue_the_handle_and_the_id_survive_and_the_failed_message_is_not_retried() {
    let test = async |world: World, node: NodeHandle| {
        let id = node.id();
        for n in 1..=100 {
            node.note(n, if n == 10 { Act::Panic } else { Act::Succeed }).try_tell().unwrap();
        }
        assert_eq!(node.add().await.unwrap(), 1);
        let log = world.take();
        let notes = log.split(", ").filter_map(|it| it[2..].parse::<u32>().ok());
        assert!(notes.eq(1..=100) && log.contains("a stop, a start"), "{log}");
        assert_eq!((node.id(), restarts(&node)), (id, 1));
    };
    alone_and_supervised(|world| world.node("a"), test).await;
    alone_and_supervised(|it| it.parent("a", |it| vec![it.node("x"), it.node("y")]), test).await;
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_the_queue_becomes_dead_letters() {
    let describe = |world: &World| world.node("a").limit(2, MINUTE).options(capture::traced());
    alone_and_supervised(describe, async |world, node| {
        (0..3).for_each(|_| node.explode().try_tell().unwrap());
        (0..10).for_each(|_| node.add().try_tell().unwrap());
        for outcome in join_all((0..5).map(|_| node.add())).await {
            assert_eq!(fault(outcome), (ErrorKind::Stopped, false));
        }
        assert_eq!(node.stopped().await.failure().unwrap().message(), "boom");
        assert_eq!(world.take(), "a stop, a start, a stop, a start, a stop");
        assert_eq!(node.stats().unwrap().dead_letters(), 15);
        assert_eq!(capture::events(&node, "dead letter")[0]["call"], "tell");
        // The next node is of the same type, and so shares the log's limit.
        tokio::time::sleep(ms(1000)).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn asks_behind_a_panic_fail_at_once_without_a_restart() {
    alone_and_supervised(
        |world| world.node("a").temporary(),
        async |_, node| {
            node.explode().try_tell().unwrap();
            for outcome in within(100, join_all((0..5).map(|_| node.add()))).await {
                assert_eq!(fault(outcome), (ErrorKind::Stopped, false));
            }
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn asks_time_out_during_a_back_off() {
    alone_and_supervised(slow, async |_, node| {
        node.explode().try_tell().unwrap();
        for outcome in within(1011, join_all((0..5).map(|_| node.add().timeout(ms(1000))))).await {
            assert_eq!(fault(outcome).0, ErrorKind::Timeout);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_directive_decides_the_fate_of_state_and_queue() {
    use Directive::*;
    // `None` is a panic in the hook.
    for (directive, expected) in [
        (Some(Restart), [Some(1), Some(2)]),
        (None, [Some(1), Some(2)]),
        (Some(Resume), [Some(4), Some(5)]),
        (Some(Stop), [None, None]),
    ] {
        let counter = Counter::supervise(move || Counter(0, directive)).spawn();
        (0..3).for_each(|_| counter.add().try_tell().unwrap());
        let (_, first, second) = tokio::join!(counter.explode(), counter.add(), counter.add());
        assert_eq!([first.ok(), second.ok()], expected, "{directive:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_back_off_doubles_up_to_its_longest() {
    let describe = |world: &World| world.node("a").backoff(ms(100), ms(800)).no_limit();
    alone_and_supervised(describe, async |_, node| {
        for nominal in [100, 200, 400, 800, 800, 800, 800, 800] {
            let start = Instant::now();
            tokio::join!(node.explode(), node.add()).1.unwrap();
            assert!(start.elapsed().abs_diff(ms(nominal)) <= ms(nominal / 5 + 1));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn cx_fail_restarts_after_the_turn_has_answered() {
    alone_and_supervised(
        |world| world.node("a"),
        async |_, node| {
            let (_, last, fresh) = tokio::join!(node.add(), node.give_up(), node.add());
            assert_eq!((last.unwrap(), fresh.unwrap(), restarts(&node)), (1, 1, 1));
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn feeds_end_with_their_state() {
    for (fails, expected) in [(false, 6), (true, 1)] {
        let world = World::default();
        let (node, watched) = (world.node("a").spawn(), world.node("b").spawn());
        node.feed(watched.clone()).await.unwrap();
        if fails {
            node.explode().await.unwrap_err();
        }
        watched.stop().await;
        sleep(ms(75)).await;
        assert_eq!(node.add().await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn running_turns_and_open_replies_end_with_their_state() {
    let counter = Counter::supervise(|| Counter(0, Some(Directive::Restart))).spawn();
    let (reply, turn, _) =
        tokio::join!(counter.never_answer(), counter.add_later(), counter.explode());
    assert_eq!([fault(reply), fault(turn)], [(ErrorKind::Dropped, true); 2]);
    sleep(MINUTE * 2).await;
    assert_eq!(counter.add().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_factory_a_hook_or_drop_is_contained() {
    for step in ["a build", "a start", "a stop", "a drop"] {
        alone_and_supervised(
            |world| world.node("a"),
            async |world, node| {
                world.trap(step);
                assert_eq!(tokio::join!(node.explode(), node.add()).1.unwrap(), 1, "{step}");
            },
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_start_is_retried_within_the_limit_and_fails_no_supervisor() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
    ["a build", "a start", "b start", "b start", "b start"].iter().for_each(|it| world.trap(it));
    let a = root.child(world.node("a").limit(2, MINUTE)).await.unwrap();
    let error = root.child(world.node("b").limit(2, MINUTE)).await.unwrap_err();
    assert_eq!(error.failure().message(), "trapped in start");
    assert_eq!((a.add().await.unwrap(), restarts(&a)), (1, 2));
    assert!(root.stop().await.failure().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_factory_that_always_fails_gives_callers_its_error() {
    let counter = Counter::supervise(|| Err::<Counter, _>("no route")).spawn();
    assert_eq!(fault(counter.add().await), (ErrorKind::StartFailed, false));
    assert_eq!(counter.started().await.unwrap_err().failure().message(), "no route");
}

#[tokio::test(start_paused = true)]
async fn stop_cuts_a_back_off_short() {
    alone_and_supervised(slow, async |world, node| {
        crash(&node).await;
        within(1, node.stop()).await;
        assert!(node.stopped().await.is_normal());
        assert_eq!(world.take(), "a stop");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn stop_during_a_back_off_still_handles_the_queue() {
    alone_and_supervised(slow, async |world, node| {
        crash(&node).await;
        node.note(1, Act::Succeed).try_tell().unwrap();
        within(1, node.stop()).await;
        assert_eq!(world.take(), "a stop, a start, a 1, a stop");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn kill_during_a_back_off_fails_the_queue() {
    alone_and_supervised(slow, async |_, node| {
        crash(&node).await;
        let (ask, ()) =
            within(1, async { tokio::join!(node.add(), async { node.kill().await }) }).await;
        assert_eq!(fault(ask), (ErrorKind::Stopped, false));
        assert!(matches!(node.stopped().await, StopReason::Killed));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_handle_ends_a_back_off() {
    let node = slow(&World::default()).spawn();
    crash(&node).await;
    let stopped = node.stopped();
    drop(node);
    assert!(within(1, stopped).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn kill_ends_a_factory_that_hangs() {
    let counter = Counter::supervise(std::future::pending::<Counter>).spawn();
    sleep(ms(1)).await;
    within(1, counter.kill()).await;
    assert!(counter.started().await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_panic_while_draining_spares_the_rest_of_the_queue() {
    alone_and_supervised(slow, async |world, node| {
        node.note(1, Act::Panic).try_tell().unwrap();
        node.note(2, Act::Succeed).try_tell().unwrap();
        within(1, node.stop()).await;
        assert_eq!(world.take(), "a 1, a stop, a start, a 2, a stop");
        assert!(node.stopped().await.is_normal());
    })
    .await;
}
