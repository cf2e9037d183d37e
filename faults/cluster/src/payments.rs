//! Payments by durable messages, while silos are cut off, frozen, killed and replaced.

use std::{error, time::Duration};

use actors_cluster::prelude::*;
use actors_faults_payments::{
    Error, History, Journal, Load, UncertainStore, audit, await_delivery, with_grains,
};
use actors_grains::SiloBuilder;
use fastrand::Rng;

use crate::{
    builds::Build,
    fault::{Fault, Kind},
    partitions::{endure, seeded},
    register::Release,
    rig::Rig,
    setup::{SILOS, Setup},
    verdict::{Result, Violation},
};

/// Five silos, their etcd and their store share one machine.
const PAUSE: Duration = Duration::from_millis(250);
const COMMITS_PER_FAILURE: u32 = 64;

fn blame(error: Error) -> Box<dyn error::Error + Send + Sync> {
    match error {
        Error::Violation(what) => Violation(what).into(),
        Error::Run(what) => what.into(),
    }
}

/// The child's side: starts a silo that also makes payments, on a store that fails some commits.
pub(crate) async fn start_silo(
    setup: &Setup,
    silo: SiloBuilder,
    store: PostgresStore,
) -> Result<(Silo, Load)> {
    let journal = Journal::open(&setup.folder).map_err(blame)?;
    let store =
        UncertainStore::new(store, &journal).failing_one_in(COMMITS_PER_FAILURE, Rng::new());
    let silo = with_grains(silo).store(store).start().await?;
    let load = Load::start(&silo, &journal, PAUSE, Rng::new());
    Ok((silo, load))
}

#[derive(Clone, Copy)]
enum Step {
    Endure(Kind),
    Kill,
    Leave,
}

fn steps(is_quick: bool) -> Vec<Step> {
    use {Kind::*, Step::*};
    let quick = [Leave, Endure(Minority), Kill, Endure(Freeze)];
    let others = [Leave, Endure(NoStore), Leave, Endure(DeafToPeers), Kill, Endure(Unplugged)];
    [&quick[..], if is_quick { &[] } else { &others }].concat()
}

pub(crate) async fn run(mut setup: Setup) -> Result<String> {
    setup.has_payments = true;
    let (mut random, steps) = (seeded()?, steps(setup.is_quick));
    let mut history = History::create(&setup.folder).map_err(blame)?;
    let store = PostgresStore::connect(&setup.store).await?;
    let lingering = setup.permit / 2;
    let mut rig = Rig::start(setup, true, Build::ThisTree).await?;
    for step in &steps {
        history.await_answers(500).await.map_err(blame)?;
        let silo = random.usize(..SILOS);
        match step {
            Step::Endure(kind) => {
                let fault = Fault::aim(*kind, &rig, &mut random).await?;
                endure(&mut rig, fault, lingering).await?;
            }
            Step::Kill => {
                rig.begin(format!("silo {silo} is killed"));
                rig.silos.remove(silo).kill().await?;
                replace(&mut rig, silo).await?;
            }
            Step::Leave => {
                rig.begin(format!("silo {silo} leaves"));
                rig.stop_silo(silo).await?;
                replace(&mut rig, silo).await?;
            }
        }
        // The audit's silo would deliver what the cluster had stranded, and so hide it.
        await_delivery(&store).await.map_err(blame)?;
    }
    // The registers only show which silos serve. A kill cuts off calls that their history would need.
    rig.shut_down().await?;
    let figures = audit(store, &mut history).await.map_err(blame)?;
    figures.require_several_processes().and(figures.require_unknown_outcomes()).map_err(blame)?;
    Ok(format!("{} faults; {figures}", steps.len()))
}

async fn replace(rig: &mut Rig, silo: usize) -> Result {
    rig.start_silo(silo, Release::Old, Build::ThisTree).await?;
    rig.await_full_strength(rig.history.moment()).await
}
