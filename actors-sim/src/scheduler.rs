//! Runs one seed: it steps the processes in turn, and moves the time on.
//!
//! # Protocol
//!
//! At each instant:
//!
//! 1. What the event queue has for this instant happens, and processes are started and dropped to match the world.
//! 2. The processes that have input run, in seeded order.
//! 3. Each process waits: its clock moves to its own next timer, or to the *horizon* if that is sooner. The horizon
//!    is the next thing that is known to happen, and at most a [`QUANTUM`] away.
//!
//! The next instant is the earliest at which any of them stopped. Those that stopped later are *ahead*, and do not
//! run until the time has caught up. So no process ever sees a wrong time or a late timer. At worst it takes up its
//! input a quantum late, as if the network were slower.

mod processes;

use std::{panic::AssertUnwindSafe, sync::Arc};

use actors_grains::Store;
use fastrand::Rng;
use futures::FutureExt;
use tokio::runtime::Runtime;

pub use self::processes::CLUSTER_NAME;
pub(crate) use self::processes::Setup;
use crate::{
    Run,
    databases::{SharedMembership, SharedStore},
    history::{Event, History, Millis, seconds},
    panics::Panics,
    platform::Platform,
    process::{Main, Process, Step, Steps},
    world::{Clock, State, World},
};

/// A longer one would simulate idle time faster, and slow the network more.
const QUANTUM: Millis = 20;

/// A process that stays busy is charged more and more time for each step, up to this, or else a second of its
/// life would take seconds to simulate.
const LONGEST_BUSY_STEP: Millis = 100;

/// How a run ended.
pub(crate) struct Outcome {
    pub(crate) failure: Option<String>,
    pub(crate) at: Millis,
    pub(crate) history: History,
}

/// A process, and how far its clock has come.
struct Stepped {
    process: Process,
    /// Which of its host's processes it is.
    number: u64,
    clock: Clock,
    /// It is ahead until then.
    ready_at: Millis,
    /// How many steps in a row have spent their budget.
    busy_steps: u64,
}

struct Scheduler<'a> {
    setup: &'a Setup<'a>,
    platform: Platform,
    databases: (SharedStore, SharedMembership),
    /// The real runtime on which the databases work.
    io: &'a Runtime,
    /// By host.
    processes: Vec<Option<Stepped>>,
    /// `None` once the test has returned. It gives whether that was without a panic.
    main: Option<Main<'a, bool>>,
}

pub(crate) fn run_seed(
    setup: &Setup<'_>,
    (io, steps): (&Runtime, &Arc<Steps>),
    (seed, is_rerun): (u64, bool),
    test: &mut impl AsyncFnMut(Run),
) -> Outcome {
    let store: Arc<dyn Store> = (setup.open_store)(io);
    let world = World::new(Rng::with_seed(seed), setup.silos.len(), setup.faults);
    let platform = Platform {
        world: world.clone(),
        steps: Arc::clone(steps),
        panics: Panics::new(is_rerun || setup.allows_panics),
    };
    let databases =
        (SharedStore::new(world.clone(), Arc::clone(&store)), SharedMembership::new(world.clone()));
    {
        let _entered = platform.enter();
        let main = async {
            let run = setup.connect(seed, &world, databases.clone()).await;
            test(run).await;
        };
        let main = AssertUnwindSafe(main).catch_unwind().map(|outcome| outcome.is_ok());
        let main = Some(Main::new(main.boxed_local(), steps));
        let processes = (0..=setup.silos.len()).map(|_| None).collect();
        Scheduler {
            setup,
            platform: platform.clone(),
            databases: databases.clone(),
            io,
            processes,
            main,
        }
        .run();
    }
    let closed = io.block_on(store.close());
    let mut state = world.lock();
    let failure = closed.err().map(|error| format!("the store did not close: {error}"));
    let history = std::mem::take(&mut state.history);
    Outcome { failure: state.failure.take().or(failure), at: state.now, history }
}

impl Scheduler<'_> {
    fn world(&self) -> &World {
        &self.platform.world
    }

    fn run(mut self) {
        let test = self.world().lock().test();
        (0..=test).for_each(|host| self.world().lock().start(host));
        while self.run_instant().is_some() {
            let next = self.horizon();
            let mut state = self.world().lock();
            state.now = next;
            if next > self.setup.time_limit {
                let limit = seconds(self.setup.time_limit);
                let last = state.history.entries().next_back().map_or(0, |entry| entry.at);
                let last = seconds(last);
                return state.fail(format!(
                    "the test has not ended after {limit}, and the last thing happened at {last}. If it needs \
                     longer, raise `Sim::time_limit`."
                ));
            }
        }
    }

    /// `None` once the run is over.
    fn run_instant(&mut self) -> Option<()> {
        loop {
            // The lock is let go first, since the work takes it.
            while let Some(work) = { self.world().lock().next_to_serve() } {
                self.io.block_on(work);
            }
            self.match_world();
            self.goes_on()?;
            let hosts = self.shuffled(true);
            if hosts.is_empty() {
                break;
            }
            for host in hosts {
                self.step(host, false)?;
            }
        }
        self.shuffled(false).into_iter().try_for_each(|host| self.step(host, true))
    }

    fn goes_on(&self) -> Option<()> {
        (self.main.is_some() && self.world().lock().failure.is_none()).then_some(())
    }

    /// When a host's process can next run. `None` if it has none, or the scheduler has yet to start it.
    fn ready_at(&self, state: &State, host: usize) -> Option<Millis> {
        let stepped =
            self.processes[host].as_ref().filter(|it| it.number == state.hosts[host].starts)?;
        Some(stepped.ready_at.max(state.hosts[host].process.as_ref()?.paused_until))
    }

    /// The hosts that can run now.
    fn shuffled(&self, needs_input: bool) -> Vec<usize> {
        let state = &mut *self.world().lock();
        let mut hosts = Vec::from_iter((0..state.hosts.len()).filter(|host| {
            (state.hosts[*host].has_input || !needs_input)
                && self.ready_at(state, *host).is_some_and(|at| at <= state.now)
        }));
        state.random.shuffle(&mut hosts);
        hosts
    }

    /// The next instant at which something is known to happen.
    fn horizon(&self) -> Millis {
        let state = self.world().lock();
        let ahead = (0..state.hosts.len()).filter_map(|host| self.ready_at(&state, host));
        let next = ahead.filter(|at| *at > state.now).fold(state.next_action_at(), Millis::min);
        next.clamp(state.now + 1, state.now + QUANTUM)
    }

    fn step(&mut self, host: usize, waits: bool) -> Option<()> {
        let (world, limit) = (self.world().clone(), waits.then(|| self.horizon()));
        let mut state = world.lock();
        let now = state.now;
        // An earlier step of this instant may have crashed or paused it.
        if self.ready_at(&state, host).is_none_or(|at| at > now) {
            return Some(());
        }
        (state.running, state.hosts[host].has_input) = (Some(host), false);
        let main = self.main.as_mut().filter(|_| host == state.test());
        drop(state);
        let stepped = self.processes[host].as_mut().expect("it is ready");
        let (clock, mut horizon) = (stepped.clock, now);
        let (step, reading) = stepped.process.step(clock.reading_at(now), main, || {
            horizon = limit?.min(world.lock().next_action_at()).max(now);
            Some(clock.reading_at(horizon))
        });
        let mut state = world.lock();
        let has_met_timer = step == Step::Idle && reading < clock.reading_at(horizon);
        stepped.busy_steps = if step == Step::Busy { stepped.busy_steps + 1 } else { 0 };
        stepped.ready_at = match step {
            Step::Busy => now + stepped.busy_steps.div_ceil(4).min(LONGEST_BUSY_STEP),
            _ if has_met_timer => clock.time_of(reading),
            _ => horizon,
        };
        state.hosts[host].has_input |= has_met_timer;
        let (subject, is_alive) = (state.subject(host), state.running.take().is_some());
        let mut panics = self.platform.panics.take();
        match step {
            Step::Idle | Step::Busy => {}
            Step::Spinning => state.fail(format!(
                "a task of {subject} keeps running without ever waiting, so no time can pass. \
                 Let its loop sleep, instead of only yielding."
            )),
            Step::Done(true) => self.main = None,
            Step::Done(false) => {
                state.fail(format!("the test {}", panics.pop().unwrap_or("panicked".into())));
            }
        }
        for panic in panics.into_iter().filter(|_| is_alive) {
            state.record(host, Event::Other(panic.replace('\n', " ")));
            if host == state.test() {
                state.fail(format!("a task of the test {panic}"));
            } else if !self.setup.allows_panics {
                let advice = "If that is expected, use `Sim::allow_panics`.";
                state.fail(format!("{subject} {panic}\n{advice}"));
            }
        }
        drop(state);
        self.goes_on()
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        let _quiet = Panics::new(true).enter();
        self.world().lock().running = None;
        if let Some(Some(test)) = self.processes.last_mut() {
            test.process.enter(|| self.main = None);
        }
        let remains = self.world().lock().break_cycles();
        drop(remains);
        self.processes.clear();
    }
}
