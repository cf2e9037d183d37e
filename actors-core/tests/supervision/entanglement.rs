//! Children that wait for each other, or for their supervisor, while it waits for them.

use crate::node::*;

#[derive(Actor)]
struct Client(Vec<Reply<()>>);

#[handlers]
impl Client {
    fn explode(&mut self) {
        panic!("boom");
    }

    fn ping(&self) {}

    fn keep(&mut self, reply: Reply<()>) {
        self.0.push(reply);
    }

    async fn stop_tree(&mut self, tree: Supervisor) {
        tree.stop().await;
    }

    async fn relay(&mut self, other: ClientHandle, tree: Supervisor) -> Result<(), AskError> {
        other.stop_tree(tree).await
    }
}

fn client() -> Supervised<Client> {
    Client::supervise(|| Client(Vec::new()))
}

/// Its factory takes 20 ms and then asks `db`. It restarts after 50 ms.
fn client_of(db: &NodeHandle) -> Supervised<Client> {
    let db = db.clone();
    let factory = move || {
        let db = db.clone();
        async move {
            sleep(ms(20)).await;
            db.add().await.map(|_| Client(Vec::new()))
        }
    };
    Client::supervise(factory).backoff(ms(50), ms(50))
}

#[tokio::test(start_paused = true)]
async fn a_failure_during_a_group_restart_is_dealt_with_at_once() {
    // The second failure comes in the back-off, or while the factory runs.
    for strategy in [Strategy::RestForOne, Strategy::OneForAll] {
        for gap in [5, 60] {
            let root = Supervisor::new(strategy);
            let db = root.child(World::default().node("db")).await.unwrap();
            let api = root.child(client_of(&db)).await.unwrap();
            let web = root.child(client()).await.unwrap();
            api.explode().await.unwrap_err();
            sleep(ms(gap)).await;
            db.explode().await.unwrap_err();
            within(100, web.ping()).await.unwrap();
            assert_eq!(db.add().await.unwrap(), 2, "one factory has asked the new state");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_while_a_supervisor_comes_back_is_dealt_with_at_once() {
    for strategy in [Strategy::OneForOne, Strategy::RestForOne] {
        let root = Supervisor::new(Strategy::OneForAll);
        let first = root.child(World::default().node("first")).await.unwrap();
        let inner = root.supervisor(strategy);
        let db = inner.child(World::default().node("db")).await.unwrap();
        let api = inner.child(client_of(&db)).await.unwrap();
        first.explode().await.unwrap_err();
        sleep(ms(15)).await;
        db.explode().await.unwrap_err();
        within(100, api.ping()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_failure_neither_shortens_a_back_off_nor_strands_the_first_group() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::RestForOne));
    let slow = root.child(world.node("slow").backoff(ms(500), ms(500))).await.unwrap();
    let began = Instant::now();
    crash(&slow).await;
    let late = root.child(world.node("late")).await.unwrap();
    late.explode().await.unwrap_err();
    within(500, slow.add()).await.unwrap();
    within(1, late.add()).await.unwrap();
    assert!(began.elapsed() >= ms(500));
}

#[tokio::test(start_paused = true)]
async fn a_child_that_awaits_the_stop_of_its_tree_is_not_killed() {
    for nested in [false, true] {
        let root = Supervisor::new(Strategy::OneForOne);
        let parent = if nested { root.supervisor(Strategy::OneForOne) } else { root.clone() };
        let child = parent.child(client()).await.unwrap();
        within(1, child.stop_tree(root.clone())).await.unwrap();
        assert!(within(1, root.stopped()).await.killed().is_empty());
        assert!(child.stopped().await.is_normal());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_of_a_tree_resolves_early_only_for_an_actor_that_a_child_waits_for() {
    let (root, outsider) = (Supervisor::new(Strategy::OneForOne), Client(Vec::new()).spawn());
    let child = root.child(client()).await.unwrap();
    within(1, child.relay(outsider.clone(), root.clone())).await.unwrap().unwrap();
    assert!(within(1, root.stopped()).await.killed().is_empty());

    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let [a, ..] = world.abc(&root).await;
    a.nap(ms(50)).try_tell().unwrap();
    outsider.stop_tree(root).await.unwrap();
    assert_eq!(world.take(), "c stop, b stop, a stop");
}

#[tokio::test(start_paused = true)]
async fn an_open_reply_is_not_told_of_a_restart_that_never_comes() {
    for child in [client().temporary(), client().limit(0, MINUTE), client()] {
        let root = Supervisor::new(Strategy::OneForOne);
        let child = root.child(child).await.unwrap();
        let (kept, _) = tokio::join!(child.keep(), child.explode());
        let error = kept.unwrap_err();
        assert!(error.may_have_run());
        assert!(
            error.to_string().contains("the actor's state ended before it answered"),
            "{error}"
        );
    }
}
