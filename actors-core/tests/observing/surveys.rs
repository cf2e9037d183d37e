//! Surveys see every actor of the process, so each test picks out its own.

use std::{sync::mpsc, time::Duration};

use actors_core::{
    __private::telemetry::{Branch, Sample, Sampling, Survey, WINDOW, expect_surveys},
    prelude::*,
};
use tokio::time::{Instant, sleep};

#[derive(Actor)]
struct Surveyed;

#[handlers]
impl Surveyed {
    fn work(&self) {}

    async fn nap(&mut self, time: Duration) {
        sleep(time).await;
    }

    #[interleave]
    async fn share(&self, time: Duration) {
        sleep(time).await;
    }

    #[reentrant]
    async fn poll_long(_this: &This<Self>, time: Duration) {
        sleep(time).await;
    }

    async fn ask(&mut self, other: SurveyedHandle) {
        other.nap(LONG).no_timeout().await.unwrap();
    }

    fn hold(&mut self, released: mpsc::Receiver<()>) {
        _ = released.recv();
    }

    #[blocking]
    fn hold_on_the_pool(&mut self, released: mpsc::Receiver<()>) {
        _ = released.recv();
    }
}

const LONG: Duration = Duration::from_secs(3600);

fn spawn(name: &str) -> SurveyedHandle {
    expect_surveys();
    Surveyed.spawn_with(Options::new().name(name))
}

async fn survey(meanwhile: impl Future) -> Survey {
    let sampling = Sampling::begin(Instant::now());
    tokio::join!(sleep(WINDOW), meanwhile);
    sampling.end(Instant::now())
}

fn named<'a>(samples: &'a [Sample], name: &str) -> Option<&'a Sample> {
    samples.iter().find(|sample| sample.name.as_deref() == Some(name))
}

#[tokio::test(start_paused = true)]
async fn it_finds_rates_and_how_long_each_turn_has_waited_and_for_whom() {
    let [busy, first, second, napper, sharer] =
        ["busy", "first", "second", "napper", "sharer"].map(spawn);
    first.nap(LONG).tell().await.unwrap();
    sleep(Duration::from_secs(40)).await;
    second.ask(first.clone()).tell().await.unwrap();
    // Neither of these is ever idle, and neither has a long turn.
    for _ in 0..100 {
        napper.nap(Duration::from_millis(500)).tell().await.unwrap();
        sharer.share(Duration::from_millis(500)).tell().await.unwrap();
        sleep(Duration::from_millis(200)).await;
    }

    let found = survey(futures::future::join_all((0..800).map(|_| busy.work()))).await;
    assert_eq!(named(&found.busiest, "busy").unwrap().rate.round(), 2000.0);
    let stuck = |name| {
        named(&found.stuck, name).map(|it| (it.running.unwrap(), it.stuck_for.unwrap().as_secs()))
    };
    assert_eq!(
        ["first", "second", "napper", "sharer"].map(stuck),
        [Some(("nap", 60)), Some(("ask", 20)), None, None]
    );
    assert_eq!(named(&found.stuck, "second").unwrap().waiting_for[0].1, r#"Surveyed "first""#);
}

#[tokio::test(start_paused = true)]
async fn an_overlapping_turn_is_stuck_though_others_come_and_go() {
    let [sharer, poller] = ["hung sharer", "hung poller"].map(spawn);
    sharer.share(Duration::from_secs(30)).tell().await.unwrap();
    poller.poll_long(Duration::from_secs(30)).tell().await.unwrap();
    for expected in [[Some(("share", 20)), Some(("poll_long", 20))], [None, None]] {
        for _ in 0..200 {
            sharer.share(Duration::from_millis(100)).await.unwrap();
            poller.work().await.unwrap();
        }
        let found = survey(async {}).await;
        let stuck = |name| {
            named(&found.stuck, name)
                .map(|it| (it.running.unwrap(), it.stuck_for.unwrap().as_secs()))
        };
        assert_eq!(["hung sharer", "hung poller"].map(stuck), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_tree_counts_many_siblings_and_shows_the_stuck_one() {
    fn find<'a>(branches: &'a [Branch], name: &str) -> Option<&'a Branch> {
        let has_it = |node: &actors_core::__private::telemetry::Node| {
            named(node.sample.as_slice(), name).is_some()
        };
        let below =
            || branches.iter().flat_map(|it| &it.shown).find_map(|node| find(&node.children, name));
        branches.iter().find(|branch| branch.shown.iter().any(has_it)).or_else(below)
    }

    let root = Supervisor::new(Strategy::OneForOne);
    let groups = Vec::from_iter((0..20).map(|_| root.group::<Surveyed>()));
    let _others = Vec::from_iter(groups.iter().map(|group| group.adopt(spawn("member"))));
    let members =
        Vec::from_iter((0..50).map(|number| groups[19].adopt(spawn(&format!("member {number}")))));
    members[40].share(LONG).tell().await.unwrap();
    sleep(Duration::from_secs(2)).await;

    let found = survey(async {}).await;
    let branch = find(&found.tree, "member 40").unwrap();
    assert_eq!((branch.count, branch.shown.len()), (51, 6));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_finds_turns_that_hold_a_worker_the_blocking_pool_or_their_own_thread() {
    let own = Surveyed.spawn_with(Options::new().name("own thread").own_thread());
    let (worker, pool) = (spawn("worker"), spawn("pool"));
    let [(_a, first), (_b, second), (_c, third)] = [(); 3].map(|()| mpsc::channel());
    own.hold(first).tell().await.unwrap();
    pool.hold_on_the_pool(second).tell().await.unwrap();
    worker.hold(third).tell().await.unwrap();
    // The worker that is held may be the one that drives the timers.
    let all_are_stuck = |_| {
        let sampling = Sampling::begin(Instant::now());
        std::thread::sleep(WINDOW);
        let found = sampling.end(Instant::now());
        ["own thread", "pool", "worker"].iter().all(|name| named(&found.stuck, name).is_some())
    };
    assert!((0..75).any(all_are_stuck));
}
