//! Large trees, and random failures on real threads.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use fastrand::Rng;

use crate::node::*;

/// The states of one child.
#[derive(Default)]
struct Census {
    alive: AtomicU32,
    most: AtomicU32,
}

#[derive(Actor)]
struct Flaky(Arc<Census>);

#[handlers]
impl Flaky {
    fn new(census: &Arc<Census>) -> Self {
        census.most.fetch_max(census.alive.fetch_add(1, SeqCst) + 1, SeqCst);
        Self(Arc::clone(census))
    }

    async fn act(&mut self, roll: u8, cx: &Context<Self>) {
        match roll {
            0..5 => std::panic::resume_unwind(Box::new("boom")),
            5..10 => cx.fail("gave up"),
            10 => cx.stop(),
            11..50 => tokio::task::yield_now().await,
            _ => {}
        }
    }
}

impl Drop for Flaky {
    fn drop(&mut self) {
        self.0.alive.fetch_sub(1, SeqCst);
    }
}

async fn storm(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let strategies = [Strategy::OneForOne, Strategy::OneForAll, Strategy::RestForOne];
    let mut supervisors = vec![Supervisor::new(strategies[rng.usize(..3)])];
    let (mut children, mut censuses) = (Vec::new(), Vec::new());
    for _ in 0..8 {
        let above = supervisors[rng.usize(..supervisors.len())].clone();
        if rng.u8(..4) == 0 {
            supervisors.push(above.supervisor(strategies[rng.usize(..3)]));
        }
        let (census, mut luck) = (Arc::<Census>::default(), rng.fork());
        let workers = if rng.u8(..4) == 0 { 2 } else { 1 };
        censuses.push((Arc::clone(&census), workers));
        let factory = move || (luck.u8(..5) > 0).then(|| Flaky::new(&census)).ok_or("unlucky");
        let child = if workers > 1 { Flaky::pool(2, factory) } else { Flaky::supervise(factory) };
        let child = child.backoff(ms(0), ms(0));
        let child = match rng.u8(..8) {
            0 => child.temporary(),
            1 => child.limit(3, MINUTE),
            2..5 => child.permanent().no_limit(),
            _ => child.no_limit(),
        };
        children.extend(above.child(child).await);
    }
    let callers = children.iter().map(|child| {
        let (child, supervisors, mut rng) = (child.clone(), supervisors.clone(), rng.fork());
        tokio::spawn(async move {
            for _ in 0..20 {
                let asks = join_all([(); 2].map(|()| child.act(rng.u8(..100)).no_timeout()));
                let supervisor = &supervisors[rng.usize(..supervisors.len())];
                let roll = rng.u16(..500);
                tokio::join!(asks, async {
                    tokio::task::yield_now().await;
                    match roll {
                        0..5 => child.stop().await,
                        5..10 => child.kill().await,
                        10 => drop(supervisor.stop().await),
                        11 => drop(supervisor.kill().await),
                        _ => {}
                    }
                });
            }
        })
    });
    join_all(callers).await.into_iter().for_each(Result::unwrap);
    supervisors[0].stop().await;
    for (census, workers) in censuses {
        assert!(census.most.load(SeqCst) <= workers, "seed {seed}");
        assert_eq!(census.alive.load(SeqCst), 0, "seed {seed}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_caller_hangs_and_no_child_has_two_states_whatever_fails() {
    for batch in 0..20 {
        let storms = (batch * 20..batch * 20 + 20).map(|seed| async move {
            let outcome = tokio::time::timeout(ms(20_000), storm(seed)).await;
            outcome.unwrap_or_else(|_| panic!("seed {seed} hangs"));
        });
        join_all(storms).await;
    }
}

#[derive(Actor)]
struct Hive;

#[handlers]
impl Hive {
    async fn breed(&mut self, census: Arc<Census>, cx: &Context<Self>) -> Vec<FlakyHandle> {
        let mut children = Vec::new();
        for _ in 0..100_000 {
            let census = Arc::clone(&census);
            children.push(cx.child(Flaky::supervise(move || Flaky::new(&census))).await.unwrap());
        }
        children
    }
}

/// Work that grew with the square of their number would take hours.
#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_children_start_restart_and_stop() {
    let (hive, census) = (Hive.spawn(), Arc::<Census>::default());
    let children = hive.breed(Arc::clone(&census)).await.unwrap();
    children.iter().for_each(|child| child.act(5).try_tell().unwrap());
    sleep(ms(100)).await;
    assert!(children.iter().all(|child| restarts(child) == 1));
    assert_eq!(census.alive.load(SeqCst), 100_000);
    hive.stop().await;
    assert_eq!(census.alive.load(SeqCst), 0);
}
