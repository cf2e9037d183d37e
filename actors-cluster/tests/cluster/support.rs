//! A cluster whose silos can be crashed, stalled and cut off.

mod backends;
mod counter;
mod logs;
mod relay;

use std::{
    ops::{Deref, Range},
    sync::{Arc, mpsc},
    time::Duration,
};

use actors_cluster::placement::PreferLocal;
pub(crate) use actors_cluster::prelude::*;
use actors_grains::SiloBuilder;
pub(crate) use futures::future::join_all;
use tokio::{
    runtime::{Builder, Runtime},
    time::{sleep, timeout},
};

pub(crate) use self::{
    backends::{Backend, SharedStore, Switch},
    counter::{Counter, Fussy, Log},
    logs::Logs,
    relay::{Relay, free_address},
};

pub(crate) const PERMIT: Duration = ms(1500);
pub(crate) const EVICTION: Duration = ms(2000);

pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

#[track_caller]
pub(crate) fn soon<T>(future: impl Future<Output = T>) -> impl Future<Output = T> {
    let caller = std::panic::Location::caller();
    async move { timeout(ms(20_000), future).await.unwrap_or_else(|_| panic!("hung at {caller}")) }
}

#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
    soon(async move {
        while !condition() {
            sleep(ms(2)).await;
        }
    })
}

/// A failed call's kind, and whether it may have run.
#[track_caller]
pub(crate) fn failure<T: std::fmt::Debug>(outcome: Result<T, AskError>) -> (ErrorKind, bool) {
    let error = outcome.unwrap_err();
    (error.kind(), error.may_have_run())
}

/// Each key's silo and activation.
pub(crate) async fn homes(silo: &Silo, keys: Range<u32>) -> Vec<(usize, usize)> {
    let homes = join_all(keys.map(|key| silo.grain::<Counter>(key).home())).await;
    homes.into_iter().map(Result::unwrap).collect()
}

pub(crate) async fn all_know(silos: &[&Host]) {
    let ids = |silo: &Host| {
        Vec::from_iter(silo.status().members().iter().map(|member| Some(member.id())))
    };
    let agrees = |silo: &&Host| {
        let ids = ids(silo);
        ids.len() == silos.len() && silos.iter().all(|other| ids.contains(&other.status().id()))
    };
    until(|| silos.iter().all(|silo| agrees(silo) && silo.status().has_permit())).await;
}

#[track_caller]
pub(crate) fn says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// Waits until the silo is not ready, for a reason that holds `part`.
#[track_caller]
pub(crate) fn unready(silo: &Silo, part: &str) -> impl Future<Output = ()> {
    let status = || ClusterStatus::of(silo).unwrap();
    until(move || status().not_ready_reason().is_some_and(|reason| reason.contains(part)))
}

pub(crate) struct World {
    pub(crate) backend: Backend,
    pub(crate) store: SharedStore,
    pub(crate) log: Arc<Log>,
    timings: Timings,
}

impl World {
    /// Nobody is evicted, however busy the machine.
    pub(crate) fn patient() -> Self {
        Self::new(Timings::new(ms(100), ms(40_000), ms(50_000)))
    }

    pub(crate) fn hasty() -> Self {
        Self::new(Timings::new(ms(100), PERMIT, EVICTION))
    }

    fn new(timings: Timings) -> Self {
        let (backend, store, log) = Default::default();
        Self { backend, store, log, timings }
    }

    /// A grain starts on the silo that first calls it, so that tests know where it is.
    pub(crate) fn cluster(&self, switch: &Switch) -> Cluster {
        let cluster = Cluster::new("test", self.backend.behind(switch));
        cluster.listen(([127, 0, 0, 1], 0)).plaintext().timings(self.timings).placement(PreferLocal)
    }

    pub(crate) async fn client(&self) -> Client {
        Client::connect(self.cluster(&Switch::default())).await.unwrap()
    }

    pub(crate) async fn silo(&self, number: usize) -> Host {
        self.silo_with(number, |cluster| cluster, |builder| builder).await
    }

    pub(crate) fn builder(&self, number: usize, cluster: Cluster) -> SiloBuilder {
        let log = Arc::clone(&self.log);
        Silo::builder()
            .store(self.store.clone())
            .cluster(cluster)
            .grain::<Counter>(move |count, cx| Counter::new(count, *cx.key(), number, &log))
    }

    pub(crate) async fn silo_with(
        &self,
        number: usize,
        cluster: impl FnOnce(Cluster) -> Cluster,
        silo: impl FnOnce(SiloBuilder) -> SiloBuilder,
    ) -> Host {
        let switch = Switch::default();
        let builder = self.builder(number, cluster(self.cluster(&switch)));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let runtime = OwnRuntime(Some(runtime));
        let silo = runtime.get().spawn(silo(builder).start()).await.unwrap().unwrap();
        Host { runtime, silo, switch }
    }

    pub(crate) async fn silos<const N: usize>(&self) -> [Host; N] {
        self.silos_with(|cluster| cluster, |builder| builder).await
    }

    pub(crate) async fn silos_with<const N: usize>(
        &self,
        cluster: impl Fn(Cluster) -> Cluster,
        silo: impl Fn(SiloBuilder) -> SiloBuilder,
    ) -> [Host; N] {
        let silos = join_all((0..N).map(|number| self.silo_with(number, &cluster, &silo))).await;
        all_know(&Vec::from_iter(&silos)).await;
        silos.try_into().ok().unwrap()
    }
}

struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn get(&self) -> &Runtime {
        self.0.as_ref().unwrap()
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// A silo on a runtime of its own, which has one thread.
pub(crate) struct Host {
    runtime: OwnRuntime,
    silo: Silo,
    /// Between it and the membership backend.
    pub(crate) switch: Switch,
}

impl Host {
    pub(crate) fn status(&self) -> ClusterStatus {
        ClusterStatus::of(&self.silo).unwrap()
    }

    pub(crate) fn address(&self) -> String {
        let status = self.status();
        let me = status.members().iter().find(|member| Some(member.id()) == status.id());
        me.unwrap().address().to_owned()
    }

    pub(crate) fn tasks(&self) -> usize {
        self.runtime.get().metrics().num_alive_tasks()
    }

    pub(crate) async fn crash(mut self) {
        let runtime = self.runtime.0.take();
        tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
    }

    /// Blocks its thread until the result is dropped.
    pub(crate) async fn stall(&self) -> mpsc::Sender<()> {
        let ((guard, released), (stalled, is_stalled)) =
            (mpsc::channel(), tokio::sync::oneshot::channel());
        self.runtime.get().spawn(async move { (stalled.send(()), released.recv()) });
        is_stalled.await.unwrap();
        guard
    }
}

impl Deref for Host {
    type Target = Silo;

    fn deref(&self) -> &Silo {
        &self.silo
    }
}
