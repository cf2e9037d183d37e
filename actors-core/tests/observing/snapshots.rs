//! Tests share the process, so each looks only at its own actors.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use actors_core::{ActorId, ActorSnapshot, Snapshot, Supervised, prelude::*};
use tokio::runtime::Builder;

use crate::until;

#[derive(Actor, Default)]
struct Clerk {
    _owned: Arc<()>,
}

#[handlers]
impl Clerk {
    fn ping(&mut self) {}

    async fn hang(&mut self) {
        std::future::pending().await
    }

    async fn pass_on(&mut self, mut rest: Vec<ClerkHandle>) {
        let next = rest.remove(0);
        let _ = if rest.is_empty() { next.hang().await } else { next.pass_on(rest).await };
    }

    async fn ask_both(&mut self, one: ClerkHandle, other: ClerkHandle) {
        let _ = tokio::join!(one.hang(), other.hang());
    }

    fn hold_thread(&mut self, until: mpsc::Receiver<()>) {
        let _ = until.recv();
    }

    async fn hire(&mut self, name: String, cx: &Context<Self>) -> ClerkHandle {
        cx.child(supervised(&name)).await.unwrap()
    }

    fn crash(&mut self) {
        panic!("on purpose");
    }
}

fn clerk(name: &str) -> ClerkHandle {
    Clerk::default().spawn_with(Options::new().name(name))
}

fn supervised(name: &str) -> Supervised<Clerk> {
    Clerk::supervise(Clerk::default).options(Options::new().name(name))
}

fn look(id: ActorId) -> Option<ActorSnapshot> {
    Snapshot::take().get(id).cloned()
}

fn named(name: &str) -> Vec<ActorSnapshot> {
    Snapshot::take().actors().iter().filter(|it| it.name() == Some(name)).cloned().collect()
}

/// On a paused clock, it returns once no task can go on.
async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_stuck_chain_leads_to_the_actor_that_holds_it_up() {
    let [front, middle, back] = ["front", "middle", "back"].map(clerk);
    front.pass_on(vec![middle.clone(), back.clone()]).try_tell().unwrap();
    front.ping().try_tell().unwrap();
    front.ping().try_tell().unwrap();
    settle().await;

    let state = |clerk: &ClerkHandle| {
        let it = look(clerk.id()).unwrap();
        (it.running().map(str::to_owned), it.mailbox_depth(), Vec::from_iter(it.waiting_for()))
    };
    assert_eq!(state(&front), (Some("pass_on".into()), 2, vec![middle.id()]));
    assert_eq!(state(&middle), (Some("pass_on".into()), 0, vec![back.id()]));
    assert_eq!(state(&back), (Some("hang".into()), 0, vec![]));
    let seen = look(front.id()).unwrap();
    assert_eq!((seen.actor(), seen.name(), seen.supervisor()), ("Clerk", Some("front"), None));

    back.kill().await;
    settle().await;
    assert_eq!([state(&front), state(&middle)], [(None, 0, vec![]), (None, 0, vec![])]);
}

#[tokio::test(start_paused = true)]
async fn a_line_shows_every_wait_and_keeps_a_name_on_one_line() {
    let [asker, one, other] = ["two\nlines", "one", "other"].map(clerk);
    asker.ask_both(one.clone(), other.clone()).try_tell().unwrap();
    settle().await;
    let [asker_id, one, other] = [&asker, &one, &other].map(|it| it.id());
    assert_eq!(
        look(asker_id).unwrap().to_string(),
        format!(
            "Clerk \"two\\nlines\" {asker_id}: 0 queued, in `ask_both`, \
             waiting for Clerk \"one\" {one} and Clerk \"other\" {other}"
        )
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_actor_that_blocks_the_only_worker_is_seen_from_another_thread() {
    let (clerk, (_release, released)) = (clerk("blocker"), mpsc::channel());
    clerk.hold_thread(released).try_tell().unwrap();
    clerk.ping().try_tell().unwrap();
    // Timers need the worker too.
    let mut looks = (0..10_000).map(|_| {
        std::thread::sleep(Duration::from_millis(1));
        look(clerk.id()).unwrap()
    });
    let blocked = looks.find(|it| it.running() == Some("hold_thread")).unwrap();
    assert_eq!(blocked.mailbox_depth(), 1);
}

#[tokio::test(start_paused = true)]
async fn supervisors_and_children_print_as_a_tree() {
    let root = Supervisor::new(Strategy::OneForOne);
    let first = root.child(supervised("first")).await.unwrap();
    let inner = root.supervisor(Strategy::OneForAll);
    let parent = inner.child(supervised("parent")).await.unwrap();
    let child = parent.hire("child".into()).await.unwrap();
    let adopted = root.adopt(clerk("adopted"));
    child.hang().try_tell().unwrap();
    settle().await;

    let [first, parent, child, adopted] = [&first, &parent, &child, &adopted].map(|it| it.id());
    let above = |id| look(id).unwrap().supervisor().unwrap();
    assert_eq!((above(child), above(adopted)), (parent, above(first)));
    let (root_id, inner_id) = (above(first), above(parent));
    let expected = format!(
        "Supervisor {root_id} (OneForOne)
  Clerk \"first\" {first}: 0 queued, between turns
  Supervisor {inner_id} (OneForAll)
    Clerk \"parent\" {parent}: 0 queued, between turns
      Clerk \"child\" {child}: 0 queued, in `hang`
  Clerk \"adopted\" {adopted}: 0 queued, between turns
"
    );
    let printed = Snapshot::take().to_string();
    assert!(printed.contains(&expected), "{printed}");

    root.kill().await;
    assert!([first, parent, child, adopted].into_iter().all(|id| look(id).is_none()));
}

#[tokio::test(start_paused = true)]
async fn an_actor_is_listed_once_during_and_after_a_restart() {
    let second = Duration::from_secs(1);
    let clerk = supervised("phoenix").backoff(second, second).spawn();
    clerk.crash().await.unwrap_err();
    clerk.ping().try_tell().unwrap();
    settle().await;
    let lines = || Vec::from_iter(named("phoenix").iter().map(ToString::to_string));
    assert_eq!(lines(), [format!("Clerk \"phoenix\" {}: 1 queued, restarting", clerk.id())]);
    clerk.ping().await.unwrap();
    settle().await;
    assert_eq!(lines(), [format!("Clerk \"phoenix\" {}: 0 queued, between turns", clerk.id())]);
}

#[tokio::test(start_paused = true)]
async fn each_worker_of_a_pool_is_listed_with_the_shared_mailbox() {
    let root = Supervisor::new(Strategy::OneForOne);
    let pool = Clerk::pool(3, Clerk::default).options(Options::new().name("pool"));
    let pool = root.child(pool).await.unwrap();
    (0..5).for_each(|_| pool.hang().try_tell().unwrap());
    settle().await;
    let workers = named("pool");
    let states = workers.iter().map(|it| (it.running(), it.mailbox_depth(), it.supervisor()));
    let supervisor = workers[0].supervisor().unwrap();
    assert_eq!(Vec::from_iter(states), [(Some("hang"), 2, Some(supervisor)); 3]);
    pool.kill().await;
    assert!(named("pool").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_keeps_no_actor_alive() {
    let owned = Arc::new(());
    let clerk = Clerk { _owned: Arc::clone(&owned) }.spawn();
    let (id, snapshot) = (clerk.id(), Snapshot::take());
    drop(clerk);
    until(|| (Arc::strong_count(&owned) == 1).then_some(())).await;
    assert!(snapshot.get(id).is_some() && look(id).is_none());
}

#[tokio::test]
async fn actors_that_end_in_any_order_and_way_leave_the_others_listed() {
    let mut clerks = Vec::from_iter((0..60).map(|_| clerk("crowd")));
    let mut random = fastrand::Rng::with_seed(1);
    while !clerks.is_empty() {
        let leaving = clerks.remove(random.usize(..clerks.len()));
        match clerks.len() % 3 {
            0 => drop(leaving.stop()),
            1 => drop(leaving.kill()),
            _ => leaving.crash().try_tell().unwrap(),
        }
        leaving.stopped().await;
        let listed = Vec::from_iter(named("crowd").iter().map(ActorSnapshot::id));
        assert_eq!(listed, Vec::from_iter(clerks.iter().map(|it| it.id())));
    }
}

#[test]
fn no_actor_is_listed_once_its_runtime_has_gone_even_if_it_never_ran() {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let options = Options::new().name("stranded").runtime(runtime.handle().clone());
    let spawn = || {
        [
            Clerk::default().spawn_with(options.clone()),
            Clerk::supervise(Clerk::default).options(options.clone()).spawn(),
            Clerk::pool(2, Clerk::default).options(options.clone()).spawn(),
        ]
    };
    let started = spawn();
    runtime.block_on(async { started[0].ping().await.unwrap() });
    let _never_polled = spawn();
    assert_eq!(named("stranded").len(), 8);
    drop(runtime);
    let _too_late = spawn();
    assert_eq!(named("stranded").len(), 0);
}
