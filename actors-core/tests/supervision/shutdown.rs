//! How a tree stops, and what it reports and leaves behind.

use crate::node::*;

fn killed(report: &actors_core::StopReport) -> Vec<&str> {
    report.killed().iter().filter_map(|it| it.name()).collect()
}

#[tokio::test(start_paused = true)]
async fn children_stop_last_first_and_one_that_hangs_is_killed_at_its_deadline() {
    let world = World::default();
    let root = Supervisor::new(Strategy::OneForOne).stop_deadline(ms(1000));
    let [_, b, _] = world.abc(&root).await;
    b.nap(MINUTE).try_tell().unwrap();
    (0..3).for_each(|_| b.add().try_tell().unwrap());
    let stopping = root.stop();
    sleep(ms(999)).await;
    assert_eq!(world.take(), "c stop");
    let report = within(2, stopping).await;
    assert_eq!(world.take(), "a stop");
    assert_eq!((killed(&report), report.dead_letters()), (vec!["b"], 3));
    assert_eq!((report.killed()[0].id(), report.killed()[0].actor()), (b.id(), "Node"));
    assert!(report.to_string().starts_with("1 killed, 3 dead letters; killed"));
}

#[tokio::test(start_paused = true)]
async fn a_child_may_have_its_own_deadline() {
    let root = Supervisor::new(Strategy::OneForOne);
    let a = root.child(World::default().node("a").stop_deadline(ms(5))).await.unwrap();
    a.nap(MINUTE).try_tell().unwrap();
    assert_eq!(killed(&within(6, root.stop()).await), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn kill_overtakes_a_stop() {
    let root = Supervisor::new(Strategy::OneForOne);
    let [_, b, _] = World::default().abc(&root).await;
    b.nap(MINUTE).try_tell().unwrap();
    root.stop();
    sleep(ms(1)).await;
    assert_eq!(killed(&within(1, root.kill()).await), ["b", "a"]);
}

#[tokio::test(start_paused = true)]
async fn an_adopted_actor_stops_in_its_place() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    root.child(world.node("a")).await.unwrap();
    root.adopt(world.state("b").spawn()).started().await.unwrap();
    root.child(world.node("c")).await.unwrap();
    root.stop().await;
    assert_eq!(world.take(), "a start, b start, c start, c stop, b stop, a stop");
}

#[tokio::test(start_paused = true)]
async fn a_token_or_dropping_the_last_clone_stops_the_tree() {
    for by_token in [true, false] {
        let (world, root, token) =
            (World::default(), Supervisor::new(Strategy::OneForOne), Gate::new());
        let _handles = world.abc(&root).await;
        root.stop_on(token.clone().cancelled_owned());
        let stopped = root.stopped();
        drop(root.clone());
        sleep(MINUTE).await;
        assert_eq!(world.take(), "");
        if by_token {
            token.cancel()
        } else {
            drop(root)
        }
        stopped.await;
        assert_eq!(world.take(), "c stop, b stop, a stop");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_supervisor_takes_no_child() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    root.stop().await;
    assert!(root.child(world.node("a")).await.is_err());
    assert_eq!(world.take(), "");
    assert!(root.adopt(world.state("b").spawn()).stopped().await.is_normal());
    assert!(root.supervisor(Strategy::OneForAll).stopped().await.failure().is_none());
}

#[tokio::test(start_paused = true)]
async fn stop_and_kill_cut_a_group_restart_short() {
    for (kills, busy) in [(false, false), (false, true), (true, false), (true, true)] {
        let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
        let [a, b, c] = world.abc(&root).await;
        let d = root.child(world.node("d").backoff(MINUTE, MINUTE)).await.unwrap();
        b.nap(ms(if busy { 200 } else { 0 })).try_tell().unwrap();
        crash(&d).await;
        c.note(1, Act::Succeed).try_tell().unwrap();
        let report = within(101, if kills { root.kill() } else { root.stop() }).await;
        assert_eq!((world.take().contains("c 1"), report.dead_letters()), (!kills, kills.into()));
        for node in [a, b, c, d] {
            assert_eq!(node.stopped().await.is_normal(), !kills);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopping_child_can_still_use_an_earlier_one_that_fails() {
    for (strategy, fails_first) in [(Strategy::OneForOne, false), (Strategy::OneForAll, true)] {
        let root = Supervisor::new(strategy);
        let [a, _, c] = World::default().abc(&root).await;
        let (asked, _) = tokio::join!(c.ask_after(ms(50), a.clone()), async {
            if !fails_first {
                root.stop();
            }
            a.explode().await.unwrap_err();
            sleep(ms(1)).await;
            within(100, root.stop()).await
        });
        assert_eq!(asked.unwrap(), Ok(1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_hides_no_failure_past_the_limit() {
    for yields in 0..6 {
        let root = Supervisor::new(Strategy::OneForOne);
        let a = root.child(World::default().node("a").limit(0, MINUTE)).await.unwrap();
        a.explode().try_tell().unwrap();
        a.add().try_tell().unwrap();
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        assert_eq!(root.stop().await.dead_letters(), 1);
        assert_eq!(a.stopped().await.failure().unwrap().message(), "boom");
    }
}

#[tokio::test(start_paused = true)]
async fn children_that_ended_are_forgotten_but_their_dead_letters_are_not() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let mut weak = Vec::new();
    for _ in 0..100 {
        let node = root.child(world.node("a")).await.unwrap();
        node.add().try_tell().unwrap();
        node.kill().await;
        weak.push(node.downgrade());
    }
    assert!(weak.iter().filter_map(WeakHandle::upgrade).count() < 10);
    assert_eq!(root.stop().await.dead_letters(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_tree_that_has_ended_leaves_nothing_behind() {
    for ending in ["stop", "kill", "drop", "fail"] {
        let (world, root) =
            (World::default(), Supervisor::new(Strategy::OneForAll).limit(1, MINUTE));
        root.stop_on(std::future::pending::<()>());
        let inner = root.supervisor(Strategy::RestForOne);
        inner.child(world.parent("p", |it| vec![it.node("x")])).await.unwrap();
        let a = root.child(world.node("a")).await.unwrap();
        crash(&a).await;
        let weak = a.downgrade();
        match ending {
            "stop" => drop(root.stop()),
            "kill" => drop(root.kill()),
            "fail" => crash(&a).await,
            _ => drop(root),
        }
        drop(a);
        sleep(ms(1)).await;
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        assert_eq!((world.holders(), tasks, weak.upgrade()), (0, 0, None), "{ending}");
    }
}

#[test]
fn a_runtime_that_shuts_down_ends_the_tree_and_its_callers() {
    let (world, runtime) = (World::default(), threaded_runtime());
    let (root, parent, resting) = runtime.block_on(async {
        let root = Supervisor::new(Strategy::OneForOne);
        let inner = root.supervisor(Strategy::OneForAll);
        let parent = root.child(world.parent("p", |it| vec![it.node("x")])).await.unwrap();
        let resting = inner.child(world.node("a").backoff(MINUTE, MINUTE)).await.unwrap();
        resting.explode().await.unwrap_err();
        (root, parent, resting)
    });
    let mut ask = Box::pin(resting.add().no_timeout());
    runtime.block_on(async { assert!(futures::poll!(&mut ask).is_pending()) });
    drop(runtime);
    futures::executor::block_on(async {
        assert_eq!(fault(ask.await), (ErrorKind::Stopped, false));
        assert!(matches!(parent.stopped().await, StopReason::RuntimeShutdown));
        assert!(root.stop().await.failure().is_none());
    });
    assert_eq!(world.holders(), 0);
}
