//! The settings that the silos and the client share.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use actors_cluster::prelude::*;
use actors_examples::{bank, silo_process::SiloProcess};

use crate::{Result, certificates};

const FAST: Timings =
    Timings::new(Duration::from_millis(200), Duration::from_secs(2), Duration::from_secs(3));

pub(crate) struct Setup {
    etcd: String,
    postgres: String,
    certificates: PathBuf,
    is_fast: bool,
}

impl Setup {
    pub(crate) fn new(certificates: &Path, is_fast: bool) -> Result<Self> {
        let variable = |name| {
            env::var(name).map_err(|_| format!("set {name}, or run scripts/cluster-demo instead"))
        };
        let (etcd, postgres) = (variable("BANK_ETCD")?, variable("BANK_POSTGRES")?);
        Ok(Self { etcd, postgres, certificates: certificates.to_owned(), is_fast })
    }

    /// The cluster as the holder of the certificate `name` enters it.
    pub(crate) async fn cluster(&self, name: &str) -> Result<Cluster> {
        let cluster = Cluster::new("bank", EtcdMembership::connect([&self.etcd]).await?)
            .tls(certificates::identity(&self.certificates, name)?);
        Ok(if self.is_fast { cluster.timings(FAST) } else { cluster })
    }

    /// Starts a silo in this process.
    pub(crate) async fn join(&self, name: &str) -> Result<Silo> {
        let cluster = self.cluster(name).await?.listen(([127, 0, 0, 1], 0));
        let store = PostgresStore::connect(&self.postgres).await?;
        Ok(bank::register(Silo::builder().store(store).cluster(cluster)).start().await?)
    }

    pub(crate) async fn start_silo(&self, name: &str) -> Result<SiloProcess> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--silo", name]).arg(&self.certificates);
        command.args(self.is_fast.then_some("--fast"));
        let silo = SiloProcess::start(command).await?;
        println!("  {name} is process {} at {}", silo.pid(), silo.address());
        Ok(silo)
    }
}
