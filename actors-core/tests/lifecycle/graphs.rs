//! Deadlock detection on random call graphs.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use actors_core::prelude::*;
use fastrand::Rng;
use futures::future::join_all;
use tokio::{runtime::Builder, sync::Barrier};

use crate::support::*;

/// A call to make, and the calls that its handler makes at once.
struct Visit {
    to: VertexHandle,
    told: bool,
    yields: u8,
    meet: Option<Arc<Barrier>>,
    next: Vec<Visit>,
}

#[derive(Default)]
struct Tally {
    accepted: AtomicUsize,
    ran: AtomicUsize,
    refused: Log<ErrorKind>,
}

impl Visit {
    fn new(to: &VertexHandle, next: Vec<Visit>, rng: &mut Rng) -> Self {
        Self { to: to.clone(), told: false, yields: rng.u8(..3), meet: None, next }
    }

    async fn make(self, tally: &Tally) {
        let call = self.to.visit(self.yields, self.meet, self.next).timeout(ms(10_000));
        match if self.told { call.tell().await.map_err(AskError::from) } else { call.await } {
            Ok(()) => drop(tally.accepted.fetch_add(1, Relaxed)),
            Err(error) => tally.refused.push(error.kind()),
        }
    }
}

#[derive(Actor)]
struct Vertex(Arc<Tally>);

#[handlers]
impl Vertex {
    async fn visit(&mut self, yields: u8, meet: Option<Arc<Barrier>>, next: Vec<Visit>) {
        self.0.ran.fetch_add(1, Relaxed);
        if let Some(meet) = meet {
            meet.wait().await;
        }
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
        join_all(next.into_iter().map(|visit| visit.make(&self.0))).await;
    }
}

/// Gives `plan` some actors with tight mailboxes, and `check` the number of refused calls.
fn for_each_seed<T>(
    plan: impl Fn(&[VertexHandle], &mut Rng) -> (Vec<Visit>, T),
    check: impl Fn(usize, T) -> bool,
) {
    let paused = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    for runtime in [paused, threaded_runtime()] {
        for seed in 0..300 {
            let (mut rng, tally) = (Rng::with_seed(seed), Arc::<Tally>::default());
            let expected = runtime.block_on(async {
                let spawn = |room| Vertex(tally.clone()).spawn_with(Options::new().mailbox(room));
                let actors: Vec<_> = (0..rng.usize(2..8)).map(|_| spawn(rng.usize(1..4))).collect();
                let (visits, expected) = plan(&actors, &mut rng);
                join_all(visits.into_iter().map(|visit| visit.make(&tally))).await;
                for actor in &actors {
                    within(10_000, actor.stop()).await;
                }
                expected
            });
            let refused = tally.refused.all();
            assert!(refused.iter().all(|it| *it == ErrorKind::Deadlock), "{seed}: {refused:?}");
            assert_eq!(tally.ran.load(Relaxed), tally.accepted.load(Relaxed), "seed {seed}");
            assert!(check(refused.len(), expected), "seed {seed}: {refused:?}");
        }
    }
}

fn tree(actors: &[VertexHandle], depth: u8, acyclic: bool, rng: &mut Rng) -> Visit {
    let at = rng.usize(..actors.len());
    let onward = if acyclic { &actors[at + 1..] } else { actors };
    let branches = if depth == 0 || onward.is_empty() { 0 } else { rng.usize(..4) };
    let next = (0..branches).map(|_| tree(onward, depth - 1, acyclic, rng)).collect();
    Visit { told: acyclic && rng.bool(), ..Visit::new(&actors[at], next, rng) }
}

#[test]
fn no_acyclic_graph_is_reported() {
    for_each_seed(
        |actors, rng| ((0..10).map(|_| tree(actors, 4, true, rng)).collect(), ()),
        |refused, ()| refused == 0,
    );
}

#[test]
fn no_graph_hangs_and_no_refused_call_runs() {
    for_each_seed(
        |actors, rng| ((0..4).map(|_| tree(actors, 3, false, rng)).collect(), ()),
        |_, ()| true,
    );
}

/// Each actor is in a turn, and then all ask at most one other at once.
#[test]
fn each_cycle_costs_exactly_one_call() {
    let plan = |actors: &[VertexHandle], rng: &mut Rng| {
        let (size, meet) = (actors.len(), Arc::new(Barrier::new(actors.len())));
        let asks: Vec<_> =
            (0..size).map(|_| (rng.u8(..5) > 0).then(|| rng.usize(..size))).collect();
        let is_least_of_a_cycle = |&start: &usize| {
            let mut path = std::iter::successors(asks[start], |&at| asks[at]).take(size);
            path.find(|&at| at <= start) == Some(start)
        };
        let visits = actors.iter().zip(&asks).map(|(actor, ask)| {
            let next = ask.iter().map(|&at| Visit::new(&actors[at], vec![], rng)).collect();
            Visit { meet: Some(meet.clone()), ..Visit::new(actor, next, rng) }
        });
        (visits.collect(), (0..size).filter(is_least_of_a_cycle).count())
    };
    for_each_seed(plan, |refused, cycles| refused == cycles);
}
