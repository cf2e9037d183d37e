//! What a test can do while its simulation runs.

mod by_hand;
mod healing;
pub(crate) mod internals;

use std::{
    fmt,
    ops::{Bound, RangeBounds},
    panic::{AssertUnwindSafe, resume_unwind},
    sync::Arc,
    time::SystemTime,
};

use actors_cluster::Client;
use actors_core::__private::{host::Mutex, platform::Watch};
use actors_grains::{
    __private::simulation::is_active, Grain, IntoKey, Participants, Silo, Transaction,
};
use fastrand::Rng;
use futures::FutureExt;

pub(crate) use self::healing::await_silos;
use crate::{
    databases::{SharedMembership, SharedStore},
    history::Event,
    world::World,
};

/// One run of a simulation, from one seed. [`Sim::check`](crate::Sim::check) gives it to the test.
///
/// The test runs in a simulated process of its own, which never crashes. It calls grains as a cluster's
/// [`Client`] does. Tokio's `sleep`, `timeout` and `Instant` follow the simulated time, and `tokio::spawn` runs
/// callers side by side. Clones are cheap.
///
/// Silos are numbered from 0. Every method that takes such a number panics if there is no such silo.
#[derive(Clone)]
pub struct Run {
    seed: u64,
    /// Apart from the world's, so that the test's choices do not depend on what happens meanwhile.
    random: Arc<Mutex<Rng>>,
    client: Client,
    store: SharedStore,
    world: World,
    membership: SharedMembership,
}

impl Run {
    pub(crate) fn new(
        seed: u64,
        world: World,
        client: Client,
        (store, membership): (SharedStore, SharedMembership),
    ) -> Self {
        let random = Arc::new(Mutex::new(Rng::with_seed(!seed)));
        Self { seed, random, client, store, world, membership }
    }

    /// The handle of the grain with this key. Its calls cross the simulated network, and may fail.
    pub fn grain<G: Grain>(&self, key: impl IntoKey<G::Key>) -> G::Handle {
        self.client.grain::<G>(key)
    }

    /// Begins a transaction over grains from [`grain`](Self::grain), as a cluster's client does.
    #[track_caller]
    pub fn transaction<Shape>(&self, grains: impl Participants<Shape>) -> Transaction {
        self.client.transaction(grains)
    }

    /// A number of any integer type in `range`, which follows from the seed.
    ///
    /// # Panics
    ///
    /// If the range is empty, or lacks one of its ends.
    #[track_caller]
    pub fn random<T>(&self, range: impl RangeBounds<T>) -> T
    where
        T: Copy + TryFrom<i128> + TryInto<i128>,
    {
        let end = |bound: Bound<&T>, inwards: i128| match bound {
            Bound::Included(end) => (*end).try_into().ok(),
            Bound::Excluded(end) => (*end).try_into().ok()?.checked_add(inwards),
            Bound::Unbounded => None,
        };
        let ends = end(range.start_bound(), 1).zip(end(range.end_bound(), -1));
        let (low, high) = ends.expect("`random` needs a range with both ends, such as `0..10`");
        assert!(low <= high, "`random` was given an empty range");
        let drawn = self.random.lock().i128(low..=high);
        T::try_from(drawn).ok().expect("it lies between two values of the type")
    }

    /// The seed of this run.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The simulated date. Each run begins at the start of 2025, UTC. A grain has `cx.now()`.
    pub fn now(&self) -> SystemTime {
        self.world.lock().date()
    }

    /// The silo that has this grain in memory, if any has. That may be one which is paused or cut off.
    pub fn silo_of<G: Grain>(&self, key: impl IntoKey<G::Key>) -> Option<usize> {
        let silos = self.world.lock().silos();
        let silo = |host| self.world.lock().silo(host);
        silos.into_iter().find(|host| silo(*host).is_some_and(|(it, _)| is_active::<G>(&it, &key)))
    }

    /// Runs code in a silo's process, as a web server beside it would. It can use all of [`Silo`], such as `peek`
    /// and `scan`, and can reach `local` grains.
    ///
    /// Gives `None` if the silo is not running, or ends first. Let no handle from that silo leave the future.
    ///
    /// ```
    /// # use actors_sim::prelude::*;
    /// # #[derive(Actor, Grain)] #[grain(key = u64)] struct Cart { #[state] items: Stored<u32> }
    /// # #[handlers] impl Cart { fn add(&mut self) { *self.items += 1 } }
    /// # Sim::new().seeds(1).silos(1, |silo| silo.grain(|items, _| Cart { items })).check(async |sim| {
    /// sim.grain::<Cart>(7).add().await.unwrap();
    /// let stored = sim.on_silo(0, async |silo| silo.peek::<Cart>(7).await.unwrap()).await;
    /// assert_eq!(stored, Some(Some(1)));
    /// # });
    /// ```
    #[track_caller]
    pub fn on_silo<F, Code>(
        &self,
        silo: usize,
        code: Code,
    ) -> impl Future<Output = Option<F::Output>> + Send + use<F, Code>
    where
        Code: FnOnce(Silo) -> F + Send + 'static,
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let mut state = self.world_with(silo);
        state.hosts[silo].has_input = true;
        let started =
            state.silo(silo).zip(state.process(silo).map(|process| process.ended.clone()));
        drop(state);
        // No channel, since a crash drops tasks in an order that does not repeat, and must wake nobody by that.
        let outcome = Arc::new(Watch::new(Mutex::new(None)));
        let ended = started.map(|((silo, runtime), ended)| {
            let outcome = Arc::clone(&outcome);
            runtime.spawn(async move {
                let value = AssertUnwindSafe(async { code(silo).await }).catch_unwind().await;
                outcome.set(Mutex::new(Some(value)));
            });
            ended
        });
        async move {
            let value = ended?.run_until_cancelled(outcome.find(|it| it.lock().take())).await?;
            Some(value.unwrap_or_else(|panic| resume_unwind(panic)))
        }
    }

    /// Adds a line to the history, which a failure prints.
    pub fn note(&self, text: impl fmt::Display) {
        let event = Event::Other(text.to_string());
        self.world.lock().record_running(event);
    }

    /// The turns, commits and faults so far, one to a line. Its wording may change in any release.
    pub fn history(&self) -> Vec<String> {
        self.world.lock().history.lines().collect()
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("seed", &self.seed).finish_non_exhaustive()
    }
}
