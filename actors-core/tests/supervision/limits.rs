//! Both sides of the default limits on restarts and stops.

use std::sync::mpsc;

use tokio::{task::yield_now, time::advance};

use crate::node::*;

fn by_default() -> Supervised<Node> {
    let world = World::default();
    Node::supervise(move || world.state("a"))
}

#[tokio::test(start_paused = true)]
async fn a_sixth_failure_within_60_seconds_fails_the_supervisor() {
    for (sixth, survives) in [(59_999, false), (60_000, true)] {
        let (root, began) = (Supervisor::new(Strategy::OneForOne), Instant::now());
        let node = root.child(by_default()).await.unwrap();
        for time in [0, 1000, 2000, 3000, 4000, sixth] {
            tokio::time::sleep_until(began + ms(time)).await;
            assert_eq!(fault(node.explode().await).0, ErrorKind::Panicked);
        }
        assert_eq!(node.add().await.is_ok(), survives);
        assert_eq!(root.stop().await.failure().is_none(), survives);
    }
}

#[tokio::test(start_paused = true)]
async fn the_pause_before_a_restart_doubles_from_10_ms_to_5_seconds() {
    let node = by_default().no_limit().spawn();
    for nominal in [10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5000, 5000, 5000] {
        let began = Instant::now();
        tokio::join!(biased; node.explode(), node.add()).1.unwrap();
        let jittered = ms((nominal * 4 / 5).max(10))..=ms((nominal * 6 / 5).min(5000));
        assert!(jittered.contains(&began.elapsed()), "{:?} for {nominal} ms", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_has_35_seconds_to_stop() {
    for (millis, killed) in [(34_999, 0), (35_001, 1)] {
        let root = Supervisor::new(Strategy::OneForOne);
        root.child(by_default()).await.unwrap().nap(ms(millis)).try_tell().unwrap();
        assert_eq!(root.stop().await.killed().len(), killed);
    }
}

#[derive(Actor)]
struct Blocker;

#[handlers]
impl Blocker {
    #[blocking]
    fn block(&mut self, entered: Gate, released: mpsc::Receiver<()>) {
        entered.cancel();
        let _ = released.recv_timeout(MINUTE);
    }
}

/// A paused clock does not move by itself while the blocking pool is busy.
#[tokio::test(start_paused = true)]
async fn a_supervisor_waits_one_second_for_a_killed_child_that_blocks() {
    let root = Supervisor::new(Strategy::OneForOne);
    let child = root.child(Blocker::supervise(|| Blocker)).await.unwrap();
    let (entered, (_release, released)) = (Gate::new(), mpsc::channel());
    child.block(entered.clone(), released).try_tell().unwrap();
    entered.cancelled().await;
    let killing = tokio::spawn(root.kill());
    for (step, has_gone_on) in [(0, false), (999, false), (1, true)] {
        advance(ms(step)).await;
        for _ in 0..20 {
            yield_now().await;
        }
        assert_eq!(killing.is_finished(), has_gone_on);
    }
    assert!(futures::FutureExt::now_or_never(child.stopped()).is_none());
}
