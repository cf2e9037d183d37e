//! What each process runs: a silo from its start to its shutdown, or the test's client.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::Arc,
};

use actors_cluster::{Client, Cluster};
use actors_grains::{Silo, SiloBuilder, Store};
use tokio::runtime::{Handle, Runtime};

use super::{Scheduler, Stepped};
use crate::{
    Faults, Run,
    databases::{SharedMembership, SharedStore},
    history::{Event, Millis},
    panics::Panics,
    platform::address_of,
    process::Process,
    run::await_silos,
    world::{Ending, World},
};

/// The name under which the silos are listed in the membership backend.
pub const CLUSTER_NAME: &str = "simulation";
/// After a failed start, as an orchestrator would wait.
const RESTART_PAUSE: Millis = 1000;

type Configure<'a, T> = Rc<dyn Fn(T) -> T + 'a>;
type OpenStore<'a> = Box<dyn Fn(&Runtime) -> Arc<dyn Store> + 'a>;

/// What every run of a simulation has in common.
pub(crate) struct Setup<'a> {
    pub(crate) silos: Vec<Configure<'a, SiloBuilder>>,
    pub(crate) cluster: Configure<'a, Cluster>,
    pub(crate) open_store: OpenStore<'a>,
    pub(crate) faults: Faults,
    pub(crate) time_limit: Millis,
    pub(crate) allows_panics: bool,
}

impl Setup<'_> {
    fn cluster(&self, membership: SharedMembership) -> Cluster {
        (self.cluster)(Cluster::new(CLUSTER_NAME, membership)).plaintext()
    }

    /// Waits for the silos, connects to them, and lets the faults begin.
    pub(super) async fn connect(
        &self,
        seed: u64,
        world: &World,
        databases: (SharedStore, SharedMembership),
    ) -> Run {
        await_silos(world).await;
        let client = Client::connect(self.cluster(databases.1.clone())).await;
        let client = client.unwrap_or_else(|error| panic!("its client cannot start: {error}"));
        let run = Run::new(seed, world.clone(), client, databases);
        world.lock().has_begun = true;
        run.start_faults();
        run
    }
}

impl Scheduler<'_> {
    /// Drops the processes that have ended, and starts those that have begun.
    pub(super) fn match_world(&mut self) {
        for host in 0..self.processes.len() {
            let mut state = self.platform.world.lock();
            let (number, now) = (state.hosts[host].starts, state.now);
            let clock = state.process(host).map(|process| process.clock);
            if self.processes[host].as_ref().map(|it| it.number) == clock.map(|_| number) {
                continue;
            }
            let (random, is_silo) = (state.random.u64(..), host != state.test());
            drop(state);
            {
                // A real crash would run no destructor, so what they do is of no account.
                let _quiet = Panics::new(true).enter();
                self.processes[host] = None;
            }
            let Some(clock) = clock else { continue };
            let mut process = Process::new(&self.platform.steps, random);
            if is_silo {
                process.enter(|| self.launch(host));
            }
            self.processes[host] =
                Some(Stepped { process, number, clock, ready_at: now, busy_steps: 0 });
        }
    }

    fn launch(&self, host: usize) {
        let (world, (store, membership)) = (self.world().clone(), self.databases.clone());
        let builder = catch_unwind(AssertUnwindSafe(|| {
            let cluster = self.setup.cluster(membership);
            let cluster = cluster.listen(([0; 4], 7000)).advertise(address_of(host));
            (self.setup.silos[host])(Silo::builder()).store(store).cluster(cluster)
        }));
        match builder {
            Ok(builder) => drop(tokio::spawn(run_silo(world, host, builder))),
            Err(_) => {
                let panic = self.platform.panics.take().pop().unwrap_or("panicked".into());
                world.lock().fail(format!("the setup of silo {host} {panic}"));
            }
        }
    }
}

async fn run_silo(world: World, host: usize, builder: SiloBuilder) {
    // It outlasts the world's clone, which is dropped under the world's lock.
    let started = builder.start().await;
    let event = match &started {
        Ok(silo) => {
            let must_leave = {
                let mut state = world.lock();
                let Some(process) = state.running.and_then(|host| state.process(host)) else {
                    return;
                };
                process.silo = Some((silo.clone(), Handle::current()));
                process.must_leave.clone()
            };
            must_leave.cancelled().await;
            match silo.shutdown().await {
                Ok(()) => Event::Other("has shut down".to_owned()),
                Err(error) => Event::Loss(format!("its shutdown fails: {error}")),
            }
        }
        Err(error) => {
            let mut state = world.lock();
            if !state.has_begun {
                return state.fail(format!("silo {host} cannot start: {error}"));
            }
            let Some(process) = state.running.and_then(|host| state.process(host)) else { return };
            process.restart_after = RESTART_PAUSE;
            Event::Other(format!("cannot start: {error}"))
        }
    };
    let mut state = world.lock();
    if state.running.is_some() {
        state.record(host, event);
        state.end(host, Ending::Exit);
    }
}
