//! One test's cluster: its own name, database and journal.

use std::{
    env,
    fs::{self, File},
    ops::Range,
    process::Command,
    thread,
    time::Duration,
};

use actors_cluster::prelude::*;
use actors_examples::silo_process::SiloProcess;
use futures::future::join_all;
use tempfile::TempDir;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};

use crate::{
    journal::{self, Entry},
    probe::{self, Probe, ProbeHandle, Seen},
};

const PATIENCE: Duration = Duration::from_secs(40);
/// More could use up PostgreSQL's connections.
const CLUSTERS_AT_ONCE: u32 = 3;
static ROOM: Semaphore = Semaphore::const_new(CLUSTERS_AT_ONCE as usize);

pub(crate) fn shared_etcd() -> String {
    env::var("ACTORS_TEST_ETCD").expect("ACTORS_TEST_ETCD, which scripts/test sets")
}

pub(crate) async fn until(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !has_happened().await {
            sleep(Duration::from_millis(25)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("waited in vain for {what}"));
}

pub(crate) struct Rig {
    pub(crate) client: Client,
    pub(crate) postgres: String,
    name: String,
    etcd: Option<String>,
    folder: TempDir,
    _room: SemaphorePermit<'static>,
}

impl Rig {
    pub(crate) async fn new() -> Self {
        Self::on(Some(shared_etcd())).await
    }

    /// For a test that keeps every core busy, and would starve the silos of others.
    pub(crate) async fn alone() -> Self {
        Self::taking(CLUSTERS_AT_ONCE, Some(shared_etcd())).await
    }

    /// With membership in PostgreSQL if `etcd` is `None`.
    pub(crate) async fn on(etcd: Option<String>) -> Self {
        Self::taking(1, etcd).await
    }

    async fn taking(room: u32, etcd: Option<String>) -> Self {
        let _room = ROOM.acquire_many(room).await.unwrap();
        let name = format!("processes_{:x}", fastrand::u64(..));
        let server = env::var("ACTORS_TEST_POSTGRES").expect("a URL, which scripts/test sets");
        let (admin, connection) =
            tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        admin.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        let postgres = format!("{}/{name}", server.rsplit_once('/').unwrap().0);

        let folder = tempfile::tempdir().unwrap();
        for file in ["journal", "log"] {
            File::create(folder.path().join(file)).unwrap();
        }
        let cluster = probe::cluster(&name, etcd.as_deref(), &postgres).await;
        let client = Client::connect(cluster).await.unwrap();
        Self { client, postgres, name, etcd, folder, _room }
    }

    /// Starts a silo with some of the `PROBE_` variables replaced.
    pub(crate) async fn silo_with(&self, settings: &[(&str, &str)]) -> SiloProcess {
        let mut command = Command::new(env!("CARGO_BIN_EXE_probe-silo"));
        command
            .env("PROBE_CLUSTER", &self.name)
            .env("PROBE_POSTGRES", &self.postgres)
            .env("PROBE_JOURNAL", self.folder.path().join("journal"))
            .env("PROBE_LISTEN", "127.0.0.1:0")
            .envs(self.etcd.iter().map(|etcd| ("PROBE_ETCD", etcd)))
            .envs(settings.iter().copied())
            .stderr(File::options().append(true).open(self.folder.path().join("log")).unwrap());
        let silo = SiloProcess::start(command).await.unwrap();
        until("the client to see a new silo", async || self.members().contains(&silo.id())).await;
        silo
    }

    pub(crate) async fn silos(&self, count: usize) -> Vec<SiloProcess> {
        join_all((0..count).map(|_| self.silo_with(&[]))).await
    }

    pub(crate) fn members(&self) -> Vec<u64> {
        self.client.status().members().iter().map(|member| member.id()).collect()
    }

    pub(crate) async fn await_new_id(&self, silo: &SiloProcess) {
        until("an evicted silo to rejoin", async || {
            let status = self.client.status();
            status.members().iter().any(|it| it.address() == silo.address() && it.id() != silo.id())
        })
        .await;
    }

    pub(crate) fn probe(&self, key: u32) -> ProbeHandle {
        self.client.grain::<Probe>(key)
    }

    /// Asks each again until it answers.
    pub(crate) async fn look(&self, keys: Range<u32>) -> Vec<Seen> {
        let look = async |key| {
            let mut seen = None;
            until("a probe to answer", async || {
                seen = self.probe(key).look().await.ok();
                seen.is_some()
            })
            .await;
            seen.unwrap()
        };
        join_all(keys.map(look)).await
    }

    /// Activates the key, and takes its host out of `silos`.
    pub(crate) async fn take_host(&self, key: u32, silos: &mut Vec<SiloProcess>) -> SiloProcess {
        let pid = self.probe(key).look().await.unwrap().pid;
        silos.remove(silos.iter().position(|silo| silo.pid() == pid).unwrap())
    }

    /// Fails if two activations of a key have served at once.
    #[track_caller]
    pub(crate) fn journal(&self) -> Vec<Entry> {
        let entries = journal::read(&self.folder.path().join("journal"));
        if let Some(turn) = journal::overlap(&entries) {
            panic!("a superseded activation started {turn:?}");
        }
        entries
    }

    #[track_caller]
    pub(crate) fn count(&self, what: &str) -> usize {
        self.journal().iter().filter(|entry| entry.what == what).count()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("the silos logged:\n{log}");
        }
    }
}
