//! The drill: one round for each step, fault and victim.
//!
//! A round holds six transactions, its *trials*, at one step. Each is over two grains of its own on two silos. Three
//! are coordinated by the third silo, and three by a client, which has its first grain's silo commit. So a fault of
//! one silo strikes a coordinator, a first grain, a second grain and a client's committer. Another round strikes the
//! client.
//!
//! The others then go on, and the trials' grains are only read, so that nothing but their fences stops a late commit.
//! Random operations on other grains run throughout. Each round's history is judged by itself.

use std::{
    collections::BTreeMap,
    env,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_faults_transactions::{
    Access, Entry, Operation, Outcome, Style, check,
    gate::{GATED, Step},
};
use actors_grains::{PostgresStore, store::groups::GroupStore};
use fastrand::Rng;
use futures::{
    StreamExt,
    future::{join_all, try_join_all},
    stream::FuturesUnordered,
};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use crate::{
    node::{EVICTION, Order, SILOS},
    process::{Process, Stopped},
    verdict::{Result, violation},
};

const CLIENT: usize = SILOS;
/// A node that no fault strikes.
const READER: usize = 1;
/// Past both an eviction and the expiry of a lock.
const FAULT_TIME: Duration = EVICTION.saturating_add(Duration::from_secs(3));
const RECOVERY_TIME: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A multiple of 6, so that each round's keys are placed alike.
const KEYS_PER_ROUND: u64 = 60;
const RANDOM_KEYS: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Freeze,
}

struct Trial {
    coordinator: usize,
    operation: Operation,
    keys: [u64; 2],
}

struct Drill {
    url: String,
    store: PostgresStore,
    nodes: Vec<Mutex<Process>>,
    stopped: Stopped,
    random: Mutex<Rng>,
    /// Gives ids and times.
    clock: AtomicU64,
    history: Mutex<Vec<Entry>>,
}

pub(crate) async fn run(is_quick: bool, url: &str) -> Result<String> {
    let seed = env::var("ACTORS_FAULT_SEED").map_or(Ok(fastrand::u64(..)), |seed| seed.parse())?;
    println!("seed {seed}");
    let (store, stopped) = (PostgresStore::connect(url).await?, Stopped::default());
    let nodes = (0..=CLIENT).map(|number| Process::start(number, url, &stopped).map(Mutex::new));
    let (nodes, random) = (nodes.collect::<Result<_>>()?, Mutex::new(Rng::with_seed(seed)));
    let (url, (clock, history)) = (url.to_owned(), Default::default());
    let drill = Drill { url, store, nodes, stopped, random, clock, history };
    drill.await_cluster().await?;

    let steps = if is_quick { &[Step::Committing, Step::Committed][..] } else { &Step::ALL };
    let victims = if is_quick { &[0][..] } else { &[0, CLIENT] };
    let (mut rounds, mut transactions, mut unknown) = (0, 0, 0);
    for &step in steps {
        for fault in [Fault::Freeze, Fault::Kill] {
            for &victim in victims {
                let name = format!("{fault:?} of node {victim} at {step:?}");
                let lists = drill
                    .round(rounds, step, fault, victim)
                    .await
                    .inspect_err(|_| println!("{name}"))?;
                let history = std::mem::take(&mut *drill.history.lock().unwrap());
                let figures = check(&history, &lists)
                    .or_else(|fault| violation(format!("{fault} ({name})")))?;
                println!("{name}: {figures}");
                (rounds, transactions, unknown) =
                    (rounds + 1, transactions + figures.committed, unknown + figures.unknown);
            }
        }
    }
    Ok(format!("{rounds} faults, {transactions} transactions committed, {unknown} unknown"))
}

impl Drill {
    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
    }

    fn order(&self, node: usize, order: &Order) -> tokio::sync::oneshot::Receiver<Option<Outcome>> {
        self.nodes[node].lock().unwrap().order(order)
    }

    /// Begins it at once.
    fn run(&self, node: usize, operation: Operation) -> impl Future<Output = Outcome> {
        let (began, answer) = (self.tick(), self.order(node, &Order::Run(operation.clone())));
        async move {
            let outcome = answer
                .await
                .ok()
                .flatten()
                .unwrap_or(Outcome::Unknown("its node was killed".into()));
            let entry = Entry { operation, began, ended: self.tick(), outcome: outcome.clone() };
            self.history.lock().unwrap().push(entry);
            outcome
        }
    }

    /// Runs a new operation until one is committed, and gives what that saw.
    async fn insist(&self, operation: impl Fn(u64) -> Operation) -> Result<Vec<Vec<u64>>> {
        let mut last = None;
        let committed = async {
            loop {
                match self.run(READER, operation(self.tick())).await {
                    Outcome::Committed(seen) => return seen,
                    outcome => last = Some(outcome),
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        let seen = timeout(RECOVERY_TIME, committed).await;
        seen.or_else(|_| violation(format!("a grain stays locked or out of reach: {last:?}")))
    }

    async fn await_cluster(&self) -> Result {
        let whole = async {
            while try_join_all((0..=CLIENT).map(|node| self.order(node, &Order::Status)))
                .await
                .is_err()
            {
                sleep(POLL_INTERVAL).await;
            }
        };
        timeout(RECOVERY_TIME, whole)
            .await
            .or_else(|_| violation("the cluster did not become whole".into()))
    }

    async fn await_stop(&self, id: u64) -> Result {
        let mut stopped = self.stopped.subscribe();
        let has_stopped =
            timeout(RECOVERY_TIME, stopped.wait_for(|stopped| stopped.contains(&id))).await;
        Ok(has_stopped.map(drop).map_err(|_| "a trial did not come to its step")?)
    }

    /// The first grain of each has a state, which is new in every other one. The second has a state or a table.
    async fn prepare_trial(&self, keys: Range<u64>, number: usize, round: u64) -> Result<Trial> {
        let silo = |offset| ((number + offset) % SILOS) as u64;
        let (base, variant) = (keys.start + 6 * number as u64, number as u64 + round + round / 4);
        let keys = [base + 2 * silo(1), base + 2 * silo(2) + variant / 2 % 2];
        let accesses = |adds| Vec::from(keys.map(|key| Access::new(key, adds)));
        self.insist(|id| Operation {
            id,
            accesses: accesses(variant % 2 == 0),
            style: Style::Commits,
        })
        .await?;

        let first = Access::new(keys[0], true).at(Step::InFirstCall);
        let second =
            Access::new(keys[1], true).at(Step::InSecondCall).sending_to(base + 2 * silo(0));
        let style = if self.random.lock().unwrap().bool() { Style::Once } else { Style::Commits };
        let operation = Operation { id: GATED + self.tick(), accesses: vec![first, second], style };
        Ok(Trial { coordinator: if number < SILOS { number } else { CLIENT }, operation, keys })
    }

    /// Runs the trial, and has it come to the step. Gives the future of its end.
    async fn bring_to(&self, step: Step, trial: &Trial) -> Result<impl Future<Output = ()>> {
        let mut blocker = None;
        if step == Step::Locking {
            // Grains with a table come last in the order of locks.
            let last =
                trial.keys.into_iter().max_by_key(|key| (key % 2, *key)).expect("there are two");
            let (id, access) = (GATED + self.tick(), Access::new(last, false).at(step));
            blocker = Some(
                self.run(READER, Operation { id, accesses: vec![access], style: Style::Plain }),
            );
            self.await_stop(id).await?;
        }
        let running = self.run(trial.coordinator, trial.operation.clone());
        match step {
            Step::Locking => sleep(POLL_INTERVAL).await,
            _ => self.await_stop(trial.operation.id).await?,
        }
        Ok(async { _ = tokio::join!(running, join_all(blocker)) })
    }

    async fn strike(&self, fault: Fault, victim: usize) -> Result {
        let signal = |signal| self.nodes[victim].lock().unwrap().signal(signal);
        signal(if fault == Fault::Kill { Signal::KILL } else { Signal::STOP })?;
        (0..=CLIENT).for_each(|node| drop(self.order(node, &Order::Gate(None))));
        sleep(FAULT_TIME).await;
        match fault {
            Fault::Kill => {
                *self.nodes[victim].lock().unwrap() =
                    Process::start(victim, &self.url, &self.stopped)?
            }
            Fault::Freeze => signal(Signal::CONT)?,
        }
        self.await_cluster().await
    }

    /// Runs operations from one node, one after another, until `is_over`.
    async fn keep_running(
        &self,
        node: usize,
        is_over: &AtomicBool,
        pause: Duration,
        next: impl Fn(u64) -> Operation,
    ) {
        while !is_over.load(Relaxed) {
            self.run(node, next(self.tick())).await;
            sleep(pause).await;
        }
    }

    /// Gives the lists that it has left.
    async fn round(
        &self,
        round: u64,
        step: Step,
        fault: Fault,
        victim: usize,
    ) -> Result<BTreeMap<u64, Vec<u64>>> {
        let keys = round * KEYS_PER_ROUND..(round + 1) * KEYS_PER_ROUND;
        let trials = try_join_all(
            (0..2 * SILOS).map(|number| self.prepare_trial(keys.clone(), number, round)),
        )
        .await?;
        let is_over = AtomicBool::new(false);
        let random = |id| {
            Operation::random(
                id,
                keys.end - RANDOM_KEYS..keys.end,
                &mut self.random.lock().unwrap(),
            )
        };
        let load = (0..=CLIENT)
            .cycle()
            .take(8)
            .map(|node| self.keep_running(node, &is_over, POLL_INTERVAL / 5, random));
        let fault = async {
            try_join_all((0..=CLIENT).map(|node| self.order(node, &Order::Gate(Some(step)))))
                .await?;
            let running = FuturesUnordered::new();
            for trial in &trials {
                running.push(self.bring_to(step, trial).await?);
            }
            let reads = trials.iter().flat_map(|trial| trial.keys).map(|key| {
                self.keep_running(READER, &is_over, 4 * POLL_INTERVAL, move |id| {
                    Operation::read(id, key)
                })
            });
            let strike = async {
                let (struck, _) = tokio::join!(self.strike(fault, victim), running.count());
                is_over.store(true, Relaxed);
                struck
            };
            tokio::join!(strike, join_all(reads)).0
        };
        tokio::try_join!(fault, async { Ok(join_all(load).await) })?;

        for trial in &trials {
            for key in trial.keys {
                self.insist(|id| Operation::read(id, key)).await?;
            }
            if trial.operation.style == Style::Once {
                self.insist(|_| trial.operation.clone()).await?;
            }
        }
        self.final_lists(keys).await
    }

    /// It locks every grain too, which shows that none is left locked.
    async fn final_lists(&self, keys: Range<u64>) -> Result<BTreeMap<u64, Vec<u64>>> {
        let accesses = Vec::from_iter(keys.clone().map(|key| Access::new(key, false)));
        let read_all = || {
            self.insist(|id| Operation { id, accesses: accesses.clone(), style: Style::Commits })
        };
        // No commit that is still on its way can be made after this one.
        read_all().await?;
        let delivered = async {
            while !self.store.inboxes(None, 1).await?.is_empty() {
                sleep(POLL_INTERVAL).await;
            }
            Result::Ok(())
        };
        timeout(RECOVERY_TIME, delivered)
            .await
            .or_else(|_| violation("messages stay undelivered".into()))??;
        Ok(keys.zip(read_all().await?).collect())
    }
}
