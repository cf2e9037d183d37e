//! Whom a supervisor restarts, and when it gives up.

use crate::node::*;

#[tokio::test(start_paused = true)]
async fn each_strategy_restarts_its_group_in_order() {
    for (strategy, expected) in [
        (Strategy::OneForOne, "b stop, b start"),
        (Strategy::RestForOne, "b stop, c stop, b start, c start"),
        (Strategy::OneForAll, "b stop, c stop, a stop, a start, b start, c start"),
    ] {
        let (world, root) = (World::default(), Supervisor::new(strategy));
        let [_, b, _] = world.abc(&root).await;
        crash(&b).await;
        assert_eq!(world.take(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_temporary_sibling_stays_stopped_and_an_adopted_one_is_left_alone() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
    let a = root.child(world.node("a")).await.unwrap();
    let b = root.child(world.node("b").temporary()).await.unwrap();
    let c = root.adopt(world.state("c").spawn());
    c.add().await.unwrap();
    crash(&a).await;
    assert_eq!(fault(b.add().await), (ErrorKind::Stopped, false));
    assert_eq!(c.add().await.unwrap(), 2);
    crash(&c).await;
    assert_eq!((restarts(&a), restarts(&c)), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_kind_of_a_child_says_which_ends_restart_it() {
    for (crashes, expected) in
        [(false, [true, false, false, false]), (true, [true, true, true, false])]
    {
        let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
        let (bystander, mut alive) = (root.child(world.node("z")).await.unwrap(), Vec::new());
        for kind in [Supervised::permanent, Supervised::transient, |it| it, Supervised::temporary] {
            let node = root.child(kind(world.node("a"))).await.unwrap();
            let _ = if crashes { node.explode().await } else { node.quit().await };
            alive.push(node.add().await.is_ok());
            assert_eq!(restarts(&node) == 1, alive[alive.len() - 1]);
        }
        assert_eq!(alive, expected);
        assert_eq!((bystander.add().await.unwrap(), restarts(&bystander)), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn stop_and_kill_on_a_handle_are_final_even_for_a_permanent_child() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
    root.child(world.node("a").permanent()).await.unwrap().stop().await;
    root.child(world.node("b").permanent()).await.unwrap().kill().await;
    crash(&root.child(world.node("c")).await.unwrap()).await;
    assert_eq!(world.take(), "a start, a stop, b start, c start, c stop, c start");
}

#[tokio::test(start_paused = true)]
async fn failures_past_a_limit_stop_every_child_and_spaced_ones_never_do() {
    for shared in [false, true] {
        let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
        let root = if shared { root.limit(2, ms(5000)) } else { root };
        let [a, ..] = world.abc(&root).await;
        let d = root.child(world.node("d").limit(2, ms(5000))).await.unwrap();
        for _ in 0..10 {
            crash(&d).await;
            sleep(ms(6000)).await;
        }
        crash(if shared { &a } else { &d }).await;
        crash(&d).await;
        world.take();
        crash(&d).await;
        assert_eq!(world.take(), "d stop, c stop, b stop, a stop");
        let failure = root.stopped().await.failure().unwrap().to_string();
        assert!(failure.contains("restart limit") && failure.contains("boom"), "{failure}");
    }
}

#[tokio::test(start_paused = true)]
async fn siblings_that_fail_together_are_restarted_once() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll).limit(1, MINUTE));
    let nodes = world.abc(&root).await;
    join_all(nodes.iter().map(crash)).await;
    assert_eq!(nodes.map(|it| restarts(&it)), [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_sibling_finishes_its_turn_or_loses_it_at_the_deadline_and_keeps_its_queue() {
    for (nap, expected) in [(ms(500), None), (MINUTE, Some((ErrorKind::Dropped, true)))] {
        let root = Supervisor::new(Strategy::OneForAll).stop_deadline(ms(1000));
        let [a, b, _] = World::default().abc(&root).await;
        b.add().await.unwrap();
        let calls = async { tokio::join!(b.nap(nap), b.add(), crash(&a)) };
        let (napped, queued, ()) = within(1100, calls).await;
        assert_eq!(napped.err().map(|it| (it.kind(), it.may_have_run())), expected);
        assert_eq!(queued.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sibling_that_asks_the_failed_child_does_not_hold_up_the_restart() {
    let root = Supervisor::new(Strategy::OneForAll).stop_deadline(ms(1000));
    let [a, b, _] = World::default().abc(&root).await;
    let (asked, ()) = tokio::join!(b.ask_after(ms(5), a.clone()), crash(&a));
    assert_eq!(fault(asked), (ErrorKind::Dropped, true));
    assert_eq!(within(100, b.add()).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_in_a_group_restart_holds_back_later_children() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::RestForOne));
    let [a, ..] = world.abc(&root).await;
    world.trap("b start");
    crash(&a).await;
    assert_eq!(world.take(), "a stop, c stop, b stop, a start, b start, b start, c start");
}

#[tokio::test(start_paused = true)]
async fn a_child_that_ends_during_a_group_restart_strands_no_sibling() {
    // Each number of yields puts the end at another step of the restart.
    for (yields, kills) in (0..12).flat_map(|n| [(n, false), (n, true)]) {
        let (world, root) = (World::default(), Supervisor::new(Strategy::RestForOne));
        let [a, b, c] = world.abc(&root).await;
        world.trap("b start");
        a.explode().await.unwrap_err();
        sleep(ms(10)).await;
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        if kills {
            b.kill().await
        } else {
            b.stop().await
        }
        assert_eq!(within(100, c.add()).await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_child_that_is_stopping_restarts_no_sibling() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
    let [_, b, _] = world.abc(&root).await;
    b.explode().try_tell().unwrap();
    b.nap(ms(50)).try_tell().unwrap();
    b.stop().await;
    sleep(ms(100)).await;
    assert_eq!(world.take(), "b stop, b start, b stop");
}

#[tokio::test(start_paused = true)]
async fn a_pool_restarts_one_worker_alone_or_all_with_its_group() {
    for (strategy, expected) in [(Strategy::OneForOne, 1), (Strategy::OneForAll, 3)] {
        let (world, root) = (World::default(), Supervisor::new(strategy));
        let a = root.child(world.node("a")).await.unwrap();
        let shared = world.clone();
        let pool = root.child(Node::pool(3, move || shared.state("w"))).await.unwrap();
        crash(&pool).await;
        assert_eq!((restarts(&pool), restarts(&a)), (expected, expected / 3));
        world.take();
        assert!(root.stop().await.killed().is_empty());
        assert_eq!(world.take(), "w stop, w stop, w stop, a stop");
    }
}
