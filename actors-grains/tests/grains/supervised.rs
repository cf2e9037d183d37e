//! A silo as the child of a supervisor.

use std::time::Duration;

use actors_grains::prelude::*;
use tokio::time::{Instant, sleep};

use crate::rig::*;

#[derive(Actor)]
struct Journal(Log);

#[handlers]
impl Journal {
    fn note(&mut self, line: String) {
        self.0.note(line);
    }

    async fn stop_tree(&mut self, root: Supervisor) {
        root.stop().await;
    }

    fn explode(&mut self) {
        blow_up();
    }
}

#[derive(Actor, Grain)]
#[grain(local, name = "cart", durability = checkpoint)]
struct Cart(#[state] Stored<i64>, JournalHandle);

#[handlers]
impl Cart {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) -> Result<(), &'static str> {
        if cx.key() == "broken" { Err("it is broken") } else { Ok(()) }
    }

    async fn add_after(&mut self, time: Duration) {
        sleep(time).await;
        *self.0 += 1;
    }

    async fn stop_tree(&mut self, root: Supervisor, is_direct: bool) {
        if is_direct { drop(root.stop().await) } else { self.1.stop_tree(root).await.unwrap() }
    }

    #[on_stop]
    async fn finish(&mut self) -> Result<(), AskError> {
        self.1.note(format!("{} items", *self.0)).await
    }
}

#[derive(Actor)]
struct Till(CartHandle);

#[handlers]
impl Till {
    #[on_stop]
    async fn finish(&mut self) -> Result<(), TellError> {
        self.0.add_after(secs(1)).tell().await
    }
}

async fn start(root: &Supervisor, store: &Rig, journal: JournalHandle) -> Silo {
    let builder = Silo::builder().store(store.clone()).shutdown_timeout(secs(100));
    builder.grain(move |items, _| Cart(items, journal.clone())).start_under(root).await.unwrap()
}

/// The silo is under a second supervisor.
async fn tree() -> (Supervisor, Rig, Silo) {
    let (root, store) = (Supervisor::new(Strategy::OneForOne), Rig::default());
    let journal = root.adopt(Journal(Log::default()).spawn());
    let silo = start(&root.supervisor(Strategy::OneForOne), &store, journal).await;
    (root, store, silo)
}

#[tokio::test(start_paused = true)]
async fn it_stops_between_its_callers_and_what_it_calls_and_keeps_its_own_deadline() {
    let (root, store, log) = (Supervisor::new(Strategy::OneForAll), Rig::default(), Log::default());
    let theirs = log.clone();
    let journal = root.child(Journal::supervise(move || Journal(theirs.clone()))).await.unwrap();
    let cart = start(&root, &store, journal.clone()).await.grain::<Cart>("a");
    root.adopt(Till(cart.clone()).spawn());
    assert_eq!(
        Vec::from_iter(root.children().iter().map(|it| it.actor())),
        ["Journal", "Silo", "Till"]
    );

    journal.explode().await.unwrap_err();
    cart.add_after(secs(40)).tell().await.unwrap();
    drop(cart);
    let report = root.stop().await;
    assert!(report.is_clean() && report.dead_letters() == 0, "{report}");
    assert_eq!((log.all(), store.number("cart", "a").await), (vec!["2 items".into()], Some(2)));
}

#[tokio::test(start_paused = true)]
async fn a_last_write_that_fails_and_dead_letters_are_in_the_roots_report() {
    let (root, store, silo) = tree().await;
    silo.grain::<Cart>("broken").add_after(secs(0)).tell().await.unwrap();
    silo.grain::<Cart>("a").add_after(secs(0)).await.unwrap();
    store.next(Op::Write, Mishap::Fail);
    let report = root.stop().await;
    assert!(
        !report.is_clean() && report.killed().is_empty() && report.dead_letters() == 1,
        "{report}"
    );
    assert_says(&report.stop_failures()[0], "grains whose last write failed: 1");
}

#[tokio::test(start_paused = true)]
async fn grains_that_are_killed_at_the_deadline_or_with_the_tree_are_in_the_report() {
    for (is_killed, time, why) in
        [(false, 100, "after the limit"), (true, 3, "by the silo's supervisor")]
    {
        let (root, _, silo) = tree().await;
        for _ in 0..3 {
            silo.grain::<Cart>("a").add_after(secs(1000)).tell().await.unwrap();
        }
        let (began, stopping) = (Instant::now(), root.stop());
        sleep(secs(3)).await;
        let report = if is_killed { root.kill() } else { stopping }.await;
        assert_eq!((began.elapsed().as_secs(), report.dead_letters()), (time, 2));
        assert_eq!(report.killed()[0].actor(), "Silo");
        assert_says(&report.stop_failures()[0], why);
    }
}

#[tokio::test(start_paused = true)]
async fn a_grain_can_stop_its_own_tree() {
    for is_direct in [true, false] {
        let (root, store) = (Supervisor::new(Strategy::OneForOne), Rig::default());
        let silo = start(&root, &store, Journal(Log::default()).spawn()).await;
        let began = Instant::now();
        silo.grain::<Cart>("a").stop_tree(root.clone(), is_direct).await.unwrap();
        assert!(root.stopped().await.is_clean() && began.elapsed() < secs(2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silo_may_shut_down_by_itself_and_none_starts_under_a_supervisor_that_has_stopped() {
    let (root, store) = (Supervisor::new(Strategy::OneForOne), Rig::default());
    start(&root, &store, Journal(Log::default()).spawn()).await.shutdown().await.unwrap();
    assert!(root.children().is_empty() && root.stop().await.is_clean());
    let late = Silo::builder().store(store.clone()).start_under(&root).await;
    assert_says(late.unwrap_err(), "its supervisor is stopping");
    assert_eq!(store.calls(Op::Close), 2);
}

#[tokio::test(start_paused = true)]
async fn a_grains_stop_hook_that_fails_is_in_the_report() {
    let (root, journal) = (Supervisor::new(Strategy::OneForOne), Journal(Log::default()).spawn());
    let silo = start(&root, &Rig::default(), journal.clone()).await;
    silo.grain::<Cart>("a").add_after(secs(0)).await.unwrap();
    journal.stop().await;
    assert_says(root.stop().await, "grains whose `#[on_stop]` failed: 1, first Cart \"a\"");
}

#[tokio::test(start_paused = true)]
#[should_panic = "put its silo in the tree with `start_under`"]
async fn a_grain_cannot_be_in_a_group() {
    let (root, _, silo) = tree().await;
    let _member = root.group().adopt(silo.grain::<Cart>("a"));
}
