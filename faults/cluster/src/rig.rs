//! Five silos under load with their etcd, and ways to wait for what they should do.

use std::{collections::HashSet, time::Duration};

use actors_cluster::prelude::*;
use actors_examples::silo_process::SiloProcess;
use tokio::time::sleep;

use crate::{
    builds::Build,
    callers::{KEYS, Orders},
    certificates,
    client::ClientProcess,
    etcd::Etcd,
    history::{Call, History, Moment, now},
    network::command_on,
    register::Release,
    setup::{PAYMENTS, SILOS, Setup, silo_address, silo_host},
    verdict::{Result, violation},
};

pub(crate) const ALL: [usize; SILOS] = [0, 1, 2, 3, 4];
/// The longest that a silo waits for its store, which may hold up a grain after a cut has ended.
const STORE_LIMIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);

pub(crate) struct Rig {
    pub(crate) setup: Setup,
    pub(crate) silos: Vec<SiloProcess>,
    clients: Vec<ClientProcess>,
    pub(crate) etcd: Etcd,
    /// On the hub, which is never cut off.
    pub(crate) client: Client,
    pub(crate) history: History,
    pub(crate) orders: Orders,
    /// What is being done, for the log and for violations.
    stage: String,
}

impl Rig {
    pub(crate) async fn start(setup: Setup, is_impatient: bool, build: Build) -> Result<Self> {
        let (folder, hosts) = (&setup.folder, ALL.map(silo_host));
        certificates::generate(folder, hosts.iter().map(String::as_str).chain(["hub"]))?;
        let (etcd, history) = (Etcd::start(folder).await?, History::create(folder)?);
        let orders = Orders { first_key: 0, is_impatient };
        orders.publish(folder)?;
        let client = Client::connect(setup.cluster("hub").await?).await?;
        let stage = "the start".to_owned();
        let (silos, clients) = Default::default();
        let mut rig = Self { setup, silos, clients, etcd, client, history, orders, stage };
        for silo in ALL {
            rig.start_silo(silo, Release::Old, build).await?;
        }
        rig.await_full_strength(rig.history.moment()).await?;
        Ok(rig)
    }

    pub(crate) async fn start_silo(
        &mut self,
        silo: usize,
        release: Release,
        build: Build,
    ) -> Result {
        let mut command = command_on(&silo_host(silo), build.program()?);
        command.args(["silo", self.setup.form()]);
        command.args([silo.to_string(), serde_json::to_string(&release)?]);
        command.envs(self.setup.has_payments.then_some((PAYMENTS, "1")));
        self.silos.insert(silo, SiloProcess::start(command).await?);
        Ok(())
    }

    pub(crate) fn start_client(&mut self, build: Build) -> Result {
        let number = SILOS + self.clients.len();
        self.clients.push(ClientProcess::start(&self.setup, number, build)?);
        Ok(())
    }

    /// Every silo and client that makes load.
    pub(crate) fn callers(&self) -> Vec<usize> {
        (0..SILOS + self.clients.len()).collect()
    }

    pub(crate) fn begin(&mut self, stage: String) {
        println!("{:.3?} == {stage}", now());
        self.stage = stage;
    }

    pub(crate) fn violation<T>(&self, what: &str) -> Result<T> {
        violation(format!("{}: {what}", self.stage))
    }

    /// How long the cluster may take to get around a fault, and again to heal after it.
    pub(crate) fn bound(&self) -> Duration {
        3 * self.setup.eviction + STORE_LIMIT
    }

    /// The id of each silo that is a member and is not on its way out.
    pub(crate) fn ids(&self) -> [Option<u64>; SILOS] {
        let status = self.client.status();
        let staying = || status.members().iter().filter(|member| !member.is_leaving());
        ALL.map(|silo| staying().find(|it| it.address() == silo_address(silo)).map(|it| it.id()))
    }

    /// Waits until nothing is `missing`, for no longer than the bound after `start`.
    pub(crate) async fn until(
        &mut self,
        start: Moment,
        mut missing: impl FnMut(&mut Self) -> Result<Option<String>>,
    ) -> Result {
        while let Some(what) = missing(self)? {
            if start.elapsed() > self.bound() {
                return self.violation(&format!("after {:?}, {what}", self.bound()));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Waits until every key has answered each of `callers` and taken a write, in calls that began
    /// after `since`. Gives the silos that answered.
    pub(crate) async fn await_answers(
        &mut self,
        callers: &[usize],
        since: Moment,
    ) -> Result<HashSet<usize>> {
        let (keys, mut hosts) = (self.orders.keys(), HashSet::new());
        let missing = |rig: &mut Self| {
            let mut calls = rig.history.since(since)?;
            calls.retain(|call| keys.contains(&call.key) && callers.contains(&call.caller));
            hosts = calls.iter().filter_map(|call| Some(call.answer()?.host.silo)).collect();
            Ok(keys.clone().find_map(|key| lack_of_service(key, callers, &calls)))
        };
        self.until(since, missing).await?;
        Ok(hosts)
    }

    /// Waits until all silos are members, host grains and get answers. Grains are not rebalanced, so
    /// half of the keys are replaced by new ones.
    pub(crate) async fn await_full_strength(&mut self, start: Moment) -> Result {
        let absent = |rig: &mut Self| {
            let silo = rig.ids().iter().position(Option::is_none);
            Ok(silo.map(|silo| format!("silo {silo} is no member")))
        };
        loop {
            self.until(start, absent).await?;
            let hosts = self.call_from(self.orders.first_key + KEYS / 2).await?;
            if hosts.len() == SILOS && absent(self)?.is_none() {
                return Ok(());
            } else if start.elapsed() > self.bound() {
                return self.violation(&format!("only the silos {hosts:?} take grains"));
            }
        }
    }

    /// Calls the keys that the window has left behind, whose grains later faults have moved too.
    pub(crate) async fn revisit_every_key(&mut self) -> Result {
        self.begin("the last look at every key".to_owned());
        for first_key in (0..self.orders.first_key).step_by(KEYS as usize) {
            self.call_from(first_key).await?;
        }
        Ok(())
    }

    /// Gives every call that was made.
    pub(crate) async fn shut_down(mut self) -> Result<Vec<Call>> {
        self.begin("the shutdown".to_owned());
        for client in self.clients.drain(..) {
            client.finish().await?;
        }
        while !self.silos.is_empty() {
            self.stop_silo(0).await?;
        }
        self.history.into_calls()
    }

    pub(crate) async fn stop_silo(&mut self, index: usize) -> Result {
        let left = self.silos.remove(index).leave().await;
        left.or_else(|error| self.violation(&error.to_string()))
    }

    /// Moves the callers' window, and waits for answers from there.
    async fn call_from(&mut self, first_key: u32) -> Result<HashSet<usize>> {
        self.orders.first_key = first_key;
        self.orders.publish(&self.setup.folder)?;
        self.await_answers(&self.callers(), self.history.moment()).await
    }
}

fn lack_of_service(key: u32, callers: &[usize], calls: &[&Call]) -> Option<String> {
    let calls = Vec::from_iter(calls.iter().filter(|call| call.key == key));
    let answered = || calls.iter().filter(|call| call.outcome.is_ok());
    let lack = match callers.iter().find(|caller| answered().all(|it| it.caller != **caller)) {
        Some(caller) => format!("has not answered caller {caller}"),
        None if answered().all(|call| call.write.is_none()) => "has taken no write".to_owned(),
        None => return None,
    };
    let failure = calls.iter().rev().find_map(|call| call.outcome.as_ref().err());
    Some(format!("key {key} {lack} (last failure: {:?})", failure.map(|it| &it.text)))
}
