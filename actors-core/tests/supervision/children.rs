//! The children that an actor owns.

use crate::node::*;

async fn family() -> (World, NodeHandle, [NodeHandle; 2]) {
    let world = World::default();
    let parent = world.parent("p", |it| vec![it.node("x"), it.node("y").limit(1, MINUTE)]).spawn();
    let children = parent.children().await.unwrap().try_into().unwrap();
    assert_eq!(world.take(), "p start, x start, y start");
    (world, parent, children)
}

#[tokio::test(start_paused = true)]
async fn children_stop_last_first_and_before_their_parent() {
    let (world, parent, _children) = family().await;
    parent.stop().await;
    assert_eq!(world.take(), "y stop, x stop, p stop");
}

#[tokio::test(start_paused = true)]
async fn a_restarted_parent_has_new_children() {
    let (world, parent, [x, _]) = family().await;
    crash(&parent).await;
    assert_eq!(world.take(), "y stop, x stop, p stop, p start, x start, y start");
    assert_eq!(fault(x.add().await), (ErrorKind::Stopped, false));
}

#[tokio::test(start_paused = true)]
async fn killing_a_parent_kills_its_children_first_even_during_a_stop() {
    for stops_first in [false, true] {
        let (world, parent, children) = family().await;
        children[1].nap(MINUTE).try_tell().unwrap();
        if stops_first {
            parent.stop();
        }
        sleep(ms(1)).await;
        within(1, parent.kill()).await;
        for child in children {
            let reason = futures::FutureExt::now_or_never(child.stopped());
            assert!(matches!(reason, Some(StopReason::Killed)));
        }
        assert_eq!(world.take(), "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_restarts_alone_until_its_limit_fails_the_parent() {
    let (world, parent, [_, y]) = family().await;
    crash(&y).await;
    assert_eq!(world.take(), "y stop, y start");
    crash(&y).await;
    assert_eq!(world.take(), "y stop, x stop, p stop, p start, x start, y start");
    assert_eq!(restarts(&parent), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_of_the_parent_stops_the_children_it_had() {
    let world = World::default();
    world.trap("y start");
    let parent = world.parent("p", |it| vec![it.node("x"), it.node("y").temporary()]);
    assert!(parent.temporary().spawn().started().await.is_err());
    assert_eq!(world.take(), "p start, x start, y start, x stop");
}

#[tokio::test(start_paused = true)]
async fn a_child_may_await_the_stop_of_its_parent() {
    let (world, parent, [x, _]) = family().await;
    within(100, x.stop_other(parent.clone())).await.unwrap();
    assert!(within(100, parent.stopped()).await.is_normal());
    assert_eq!(world.take(), "y stop, x stop, p stop");
}

#[tokio::test(start_paused = true)]
async fn a_child_that_asks_its_stopping_parent_is_refused() {
    let (_, parent, [x, _]) = family().await;
    let (asked, ()) = tokio::join!(x.ask_after(ms(250), parent.clone()), async {
        sleep(ms(50)).await;
        within(950, parent.stop()).await;
    });
    assert_eq!(asked.unwrap(), Err(ErrorKind::Stopped));
}

#[tokio::test(start_paused = true)]
async fn a_child_that_asks_its_restarting_parent_learns_of_the_deadlock() {
    // The ask comes during the restart, or is queued behind the failure.
    for delay in [250, 10] {
        let (_, parent, [x, _]) = family().await;
        parent.nap(ms(50)).try_tell().unwrap();
        parent.explode().try_tell().unwrap();
        let asked = within(1000, x.ask_after(ms(delay), parent.clone())).await;
        assert_eq!(asked.unwrap(), Err(ErrorKind::Deadlock));
        assert_eq!(within(100, parent.add()).await.unwrap(), 1);
    }
}
