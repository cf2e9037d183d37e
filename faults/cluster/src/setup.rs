//! The settings that a run and its silos share.

use std::{env, path::PathBuf, time::Duration};

use actors_cluster::{placement::Random, prelude::*};

use crate::{certificates, etcd, verdict::Result};

pub(crate) const SILOS: usize = 5;
/// As callers, the clients are numbered after the silos.
pub(crate) const CLIENTS: usize = 2;
pub(crate) const SILO_PORT: u16 = 7000;
/// Set for the silos of a run that has payments.
pub(crate) const PAYMENTS: &str = "FAULTS_PAYMENTS";

#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) is_quick: bool,
    pub(crate) has_payments: bool,
    pub(crate) permit: Duration,
    pub(crate) eviction: Duration,
    pub(crate) folder: PathBuf,
    pub(crate) store: String,
    timings: Timings,
}

impl Setup {
    pub(crate) fn new(is_quick: bool) -> Result<Self> {
        let variable = |name| env::var(name).map_err(|_| "run this in faults/cluster/sandbox");
        let (folder, store) = (variable("FAULTS_FOLDER")?.into(), variable("FAULTS_STORE")?);
        let millis = if is_quick { [250, 2000, 2500] } else { [2000, 8000, 10_000] };
        let [heartbeat, permit, eviction] = millis.map(Duration::from_millis);
        let timings = Timings::new(heartbeat, permit, eviction);
        assert!(is_quick || timings == Timings::default(), "the full form tests the defaults");
        let has_payments = env::var_os(PAYMENTS).is_some();
        Ok(Self { is_quick, has_payments, permit, eviction, folder, store, timings })
    }

    pub(crate) fn form(&self) -> &'static str {
        if self.is_quick { "quick" } else { "full" }
    }

    /// The cluster as `host` enters it.
    pub(crate) async fn cluster(&self, host: &str) -> Result<Cluster> {
        // The one name that is in every certificate.
        let identity = certificates::identity(&self.folder, host)?.server_name("127.0.0.1");
        let cluster = match env::var("FAULTS_MEMBERSHIP").as_deref().unwrap_or("etcd") {
            "etcd" => {
                let endpoints = (0..etcd::MEMBERS).map(etcd::endpoint);
                Cluster::new("faults", EtcdMembership::connect(endpoints).await?)
            }
            "postgres" => Cluster::new("faults", PostgresMembership::connect(&self.store).await?),
            other => {
                return Err(format!("FAULTS_MEMBERSHIP is {other:?}, not etcd or postgres").into());
            }
        };
        Ok(cluster.tls(identity).timings(self.timings).placement(Random))
    }
}

pub(crate) fn silo_host(silo: usize) -> String {
    format!("silo-{silo}")
}

pub(crate) fn silo_address(silo: usize) -> String {
    format!("{}:{SILO_PORT}", silo_host(silo))
}
