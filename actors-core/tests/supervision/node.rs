//! An actor that logs its life and fails on request.

use std::sync::{Arc, Mutex};
pub(crate) use std::time::Duration;

pub(crate) use actors_core::{Supervised, prelude::*};
pub(crate) use futures::future::join_all;
pub(crate) use tokio::time::{Instant, sleep};

pub(crate) use crate::shared::support::{Act, Gate, fault, ms, threaded_runtime, within};

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// What the nodes of one test have done, and which of their steps are to panic.
#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<Facts>>);

#[derive(Default)]
struct Facts {
    log: Vec<String>,
    traps: Vec<String>,
}

impl World {
    /// Restarts after exactly 10 ms.
    pub(crate) fn node(&self, name: &'static str) -> Supervised<Node> {
        self.parent(name, |_| Vec::new())
    }

    pub(crate) fn parent(&self, name: &'static str, brood: Brood) -> Supervised<Node> {
        let world = self.clone();
        Node::supervise(move || {
            let mut node = world.state(name);
            node.brood = brood;
            node
        })
        .backoff(ms(10), ms(10))
        .options(Options::new().name(name))
    }

    pub(crate) fn state(&self, name: &'static str) -> Node {
        self.step(name, "build");
        Node { name, world: self.clone(), count: 0, brood: |_| Vec::new(), children: Vec::new() }
    }

    /// Starts the children `a`, `b` and `c`, and clears the log.
    pub(crate) async fn abc(&self, root: &Supervisor) -> [NodeHandle; 3] {
        let a = root.child(self.node("a")).await.unwrap();
        let b = root.child(self.node("b")).await.unwrap();
        let c = root.child(self.node("c")).await.unwrap();
        assert_eq!(self.take(), "a start, b start, c start");
        [a, b, c]
    }

    /// Makes a step such as `a start` panic, once.
    pub(crate) fn trap(&self, step: &str) {
        self.0.lock().unwrap().traps.push(step.to_owned());
    }

    fn step(&self, name: &str, what: &str) {
        let (step, mut facts) = (format!("{name} {what}"), self.0.lock().unwrap());
        let trap = facts.traps.iter().position(|it| *it == step).map(|at| facts.traps.remove(at));
        if !matches!(what, "build" | "drop") {
            facts.log.push(step);
        }
        drop(facts);
        assert!(trap.is_none(), "trapped in {what}");
    }

    /// The log since it was last taken.
    pub(crate) fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().unwrap().log).join(", ")
    }

    /// How many states and factories are alive.
    pub(crate) fn holders(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

type Brood = fn(&World) -> Vec<Supervised<Node>>;

#[derive(Actor)]
pub(crate) struct Node {
    name: &'static str,
    world: World,
    count: u32,
    brood: Brood,
    children: Vec<NodeHandle>,
}

#[handlers]
impl Node {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Result<(), StartError> {
        self.world.step(self.name, "start");
        for child in (self.brood)(&self.world) {
            self.children.push(cx.child(child).await?);
        }
        Ok(())
    }

    #[on_stop]
    fn finish(&mut self) {
        self.world.step(self.name, "stop");
    }

    pub(crate) fn add(&mut self) -> u32 {
        self.count += 1;
        self.count
    }

    pub(crate) fn note(&mut self, n: u32, act: Act) {
        self.world.step(self.name, &n.to_string());
        act.perform("boom").unwrap();
    }

    pub(crate) fn explode(&mut self) {
        panic!("boom");
    }

    pub(crate) fn give_up(&mut self, cx: &Context<Self>) -> u32 {
        cx.fail("gave up");
        self.count
    }

    pub(crate) fn quit(&mut self, cx: &Context<Self>) {
        cx.stop();
    }

    pub(crate) async fn nap(&mut self, time: Duration) {
        sleep(time).await;
    }

    pub(crate) async fn ask_after(
        &mut self,
        time: Duration,
        other: NodeHandle,
    ) -> Result<u32, ErrorKind> {
        sleep(time).await;
        other.add().await.map_err(|error| error.kind())
    }

    pub(crate) async fn stop_other(&mut self, other: NodeHandle) {
        other.stop().await;
    }

    pub(crate) fn children(&self) -> Vec<NodeHandle> {
        self.children.clone()
    }

    /// Sets going one feed of each kind, all of which `add`.
    pub(crate) fn feed(&mut self, watched: NodeHandle, cx: &Context<Self>) {
        cx.after(ms(50), |me| me.add());
        cx.every(ms(50), |me| me.add());
        cx.attach(futures::stream::once(sleep(ms(50))), |me, _| me.add());
        cx.watch(&watched, |me, _| me.add());
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.world.step(self.name, "drop");
    }
}

pub(crate) fn restarts<A>(actor: &ActorRef<A>) -> u64 {
    actor.stats().unwrap().restarts()
}

/// Fails the actor, and gives its supervisor 100 ms.
pub(crate) async fn crash(node: &NodeHandle) {
    assert_eq!(fault(node.explode().await), (ErrorKind::Panicked, true));
    sleep(ms(100)).await;
}
