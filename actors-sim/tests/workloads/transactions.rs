//! Transactions are strictly serializable, with each other and with plain calls and durable messages.
//!
//! `faults/transactions` has the grains, the operations and the judge.

use std::cell::{Cell, RefCell};

pub(crate) use actors_faults_transactions::grains;
use actors_faults_transactions::{Access, Entry, Operation, Outcome, Style, Teller, impl_origin};
use actors_grains::__private::simulation::busy_grains;
use actors_sim::{Run, prelude::*};
use fastrand::Rng;
use futures::future::join_all;

use crate::{SILOS, callers, sim, stores};

/// The silos, the test's client and a grain's turn.
const ORIGINS: usize = SILOS + 2;

struct FromTest<'a>(&'a Run);

impl_origin!(FromTest<'_>, 0);

pub(crate) struct History {
    keys: u64,
    clock: Cell<u64>,
    entries: RefCell<Vec<Entry>>,
}

impl History {
    fn tick(&self) -> u64 {
        self.clock.replace(self.clock.get() + 1)
    }

    async fn run(&self, sim: &Run, origin: usize, operation: Operation) -> Outcome {
        let (began, sent) = (self.tick(), operation.clone());
        let outcome = match origin {
            ..SILOS => sim.on_silo(origin, async move |silo| sent.run(&silo).await).await,
            SILOS => Some(sent.run(&FromTest(sim)).await),
            _ => sim.grain::<Teller>(sent.id % 2).run(sent).await.ok(),
        };
        let outcome = outcome.unwrap_or(Outcome::Unknown("its silo was lost".into()));
        sim.note(format!("{} has ended: {outcome:?}", operation.id));
        if let Outcome::Failed(why) | Outcome::Unknown(why) = &outcome {
            assert!(
                !why.contains("unsupported") && !why.contains("encode"),
                "no fault explains: {why}"
            );
        }
        let entry = Entry { operation, began, ended: self.tick(), outcome: outcome.clone() };
        self.entries.borrow_mut().push(entry);
        outcome
    }
}

/// With `is_calm`, no operation keeps silent on purpose.
async fn load_with(sim: &Run, is_calm: bool) -> History {
    let history =
        History { keys: sim.random(2..=10), clock: Cell::new(0), entries: RefCell::default() };
    let random = RefCell::new(Rng::with_seed(sim.seed()));
    let next = || {
        let operation =
            Operation::random(history.tick(), 0..history.keys, &mut random.borrow_mut());
        let style = if is_calm && operation.style == Style::Stalls {
            Style::Commits
        } else {
            operation.style
        };
        Operation { style, ..operation }
    };
    callers(sim, 50, async |_| {
        // Several at once from one silo pass their locks on.
        let (origin, count) = (sim.random(0..ORIGINS), [1, 1, 1, 6][sim.random(0..4)]);
        join_all((0..count).map(async |_| {
            let operation = next();
            if operation.style != Style::Once {
                return drop(history.run(sim, origin, operation).await);
            }
            let again = || history.run(sim, sim.random(0..ORIGINS), operation.clone());
            tokio::join!(
                history.run(sim, origin, operation.clone()),
                join_all((0..sim.random(0..2)).map(|_| again()))
            );
            again().await;
        }))
        .await;
    })
    .await;
    history
}

pub(crate) async fn load(sim: &Run) -> History {
    load_with(sim, false).await
}

pub(crate) async fn check(sim: &Run, history: History) {
    let read_all = async || {
        let accesses = (0..history.keys).map(|key| Access::new(key, false)).collect();
        let operation = Operation { id: history.tick(), accesses, style: Style::Commits };
        match history.run(sim, SILOS, operation).await {
            Outcome::Committed(lists) => lists,
            outcome => panic!("a healed cluster did not commit: {outcome:?}"),
        }
    };
    // No commit that is still on its way can be made after this one, so the messages are all there.
    read_all().await;
    sim.heal().await;
    let lists = (0..).zip(read_all().await).collect();
    let figures = actors_faults_transactions::check(&history.entries.borrow(), &lists);
    sim.note(figures.unwrap_or_else(|fault| panic!("{fault}")));
}

async fn workload(sim: Run) {
    let history = load(&sim).await;
    sim.heal().await;
    for silo in 0..SILOS {
        let busy = sim.on_silo(silo, async |silo| busy_grains(&silo)).await;
        assert_eq!(busy, Some(Vec::new()), "a lock is left held");
    }
    check(&sim, history).await;
}

#[test]
fn transactions_are_strictly_serializable() {
    sim(grains).check(workload);
}

#[test]
fn they_are_serializable_on_sqlite() {
    stores::on_sqlite(grains, workload);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn they_are_serializable_on_postgres() {
    stores::on_postgres("transactions", grains, workload);
}

#[test]
fn a_rolling_restart_of_transactions_leaves_no_lock_to_expire() {
    // With a fourth, one is up in all but a few seeds, in which slow leaves overlap.
    sim(grains).silos(1, grains).faults(Faults::LEAVE | Faults::PASSIVATION).check(async |sim| {
        let history = load_with(&sim, true).await;
        sim.heal().await;
        if sim.history().iter().any(|line| line.contains("no silo that hosts this grain type")) {
            return check(&sim, history).await;
        }
        assert_eq!(sim.history().iter().find(|line| line.contains(" expires: ")), None);
        let has_failed = |entry: &&Entry| match &entry.outcome {
            Outcome::Failed(why) | Outcome::Unknown(why)
                if entry.operation.style != Style::Plain =>
            {
                !["on purpose", "the silo has shut down", "its silo was lost"]
                    .iter()
                    .any(|it| why.contains(it))
            }
            _ => false,
        };
        let failed = history.entries.borrow().iter().find(has_failed).cloned();
        assert!(failed.is_none(), "{failed:?}");
        check(&sim, history).await;
    });
}
