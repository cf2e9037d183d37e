//! Supervisors under supervisors.

use crate::node::*;

#[tokio::test(start_paused = true)]
async fn a_supervisor_that_fails_is_restarted_with_its_handles_and_queues() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let outside = root.child(world.node("z")).await.unwrap();
    world.take();
    let [a, b, _] = world.abc(&root.supervisor(Strategy::OneForOne).limit(0, MINUTE)).await;
    a.add().await.unwrap();
    assert_eq!(tokio::join!(crash(&b), b.add()).1.unwrap(), 1);
    assert_eq!(world.take(), "b stop, c stop, a stop, a start, b start, c start");
    assert_eq!((a.add().await.unwrap(), restarts(&outside)), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_failure_climbs_to_the_root_and_nothing_restarts_for_its_queue() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne).limit(0, MINUTE));
    let middle = root.supervisor(Strategy::OneForAll).limit(0, MINUTE);
    let inner = middle.supervisor(Strategy::RestForOne).limit(0, MINUTE);
    let [_, b, _] = world.abc(&inner).await;
    assert_eq!(fault(tokio::join!(crash(&b), b.add()).1), (ErrorKind::Stopped, false));
    assert_eq!(world.take(), "b stop, c stop, a stop");
    for supervisor in [inner, middle, root] {
        let report = supervisor.stopped().await;
        assert!(report.failure().unwrap().message().contains("boom"));
        assert_eq!(report.dead_letters(), 1);
    }
    assert!(b.stopped().await.failure().unwrap().message().contains("boom"));
}

#[tokio::test(start_paused = true)]
async fn a_nested_tree_restarts_and_stops_in_its_place() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::RestForOne));
    let a = root.child(world.node("a")).await.unwrap();
    let inner = root.supervisor(Strategy::OneForOne).stop_deadline(ms(5));
    let b = inner.child(world.node("b")).await.unwrap();
    root.child(world.node("c")).await.unwrap();
    drop(inner);
    world.take();
    crash(&a).await;
    assert_eq!(world.take(), "a stop, c stop, b stop, a start, b start, c start");
    b.nap(MINUTE).try_tell().unwrap();
    assert_eq!(root.stop().await.killed()[0].id(), b.id());
    assert_eq!(world.take(), "c stop, a stop");
}

#[tokio::test(start_paused = true)]
async fn a_nested_supervisor_can_be_stopped_alone() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll));
    let inner = root.supervisor(Strategy::OneForOne);
    world.abc(&inner).await;
    inner.stop().await;
    crash(&root.child(world.node("z")).await.unwrap()).await;
    assert_eq!(world.take(), "c stop, b stop, a stop, z start, z stop, z start");
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_is_passed_below_during_a_stop_is_in_the_roots_report() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let inner = root.supervisor(Strategy::OneForOne);
    let frail = inner.child(world.node("frail").limit(0, MINUTE)).await.unwrap();
    let slow = inner.child(world.node("slow")).await.unwrap();
    slow.nap(MINUTE / 60).try_tell().unwrap();
    let crash_meanwhile = async {
        tokio::time::sleep(MINUTE / 120).await;
        frail.explode().try_tell().unwrap();
    };
    let (report, ()) = tokio::join!(root.stop(), crash_meanwhile);
    assert!(report.failure().is_some_and(|it| it.message().contains("frail")), "{report}");
}
