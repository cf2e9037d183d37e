//! Strikes a cluster under load with one fault after another, and checks what its callers saw.

use std::{env, time::Duration};

use tokio::time::sleep;

use crate::{
    archive,
    builds::Build,
    fault::{Fault, Kind},
    history::Moment,
    linearizability,
    rig::{ALL, Rig},
    setup::Setup,
    verdict::Result,
};

pub(crate) fn seeded() -> Result<fastrand::Rng> {
    let seed = env::var("ACTORS_FAULT_SEED").map_or(Ok(fastrand::u64(..)), |seed| seed.parse())?;
    println!("ACTORS_FAULT_SEED={seed}");
    Ok(fastrand::Rng::with_seed(seed))
}

pub(crate) async fn run(setup: Setup) -> Result<String> {
    let mut random = seeded()?;
    // The longer one lets a silo that was condemned come back while it is still cut off, and outlasts
    // the time limits on the store.
    let mut lingerings = vec![setup.permit / 2];
    lingerings.extend((!setup.is_quick).then_some(4 * setup.eviction));

    let kinds = Kind::all(setup.is_quick);
    let mut rig = Rig::start(setup, true, Build::ThisTree).await?;
    let (mut failover, mut healing) = (Duration::ZERO, Duration::ZERO);
    for lingering in &lingerings {
        for kind in &kinds {
            let fault = Fault::aim(*kind, &rig, &mut random).await?;
            let took = endure(&mut rig, fault, *lingering).await?;
            println!("failover took {:.1?}, and healing {:.1?}", took.failover, took.healing);
            (failover, healing) = (failover.max(took.failover), healing.max(took.healing));
        }
    }
    let (faults, bound) = (lingerings.len() * kinds.len(), rig.bound());
    rig.revisit_every_key().await?;
    let figures = linearizability::check(&rig.shut_down().await?)?;
    Ok(format!(
        "{faults} faults, {figures}; failover {failover:.1?}, healing {healing:.1?} of {bound:?}"
    ))
}

pub(crate) struct Took {
    /// From the fault until every key had served every bystander.
    failover: Duration,
    /// From its end until every key had served every silo, and all were members.
    healing: Duration,
}

/// The fault stays for `lingering` after the cluster has got around it.
pub(crate) async fn endure(rig: &mut Rig, fault: Fault, lingering: Duration) -> Result<Took> {
    rig.begin(format!("{:?}, which evicts {:?}", fault.kind, fault.victims()));
    let (ids, before) = (rig.ids(), rig.history.moment());
    fault.strike(rig).await?;
    let (struck, mut failover) = (rig.history.moment(), Duration::ZERO);
    // A silo that has lost only its store keeps its grains, so there is nothing to wait for.
    if fault.kind != Kind::NoStore {
        let unevicted = |rig: &mut Rig| {
            let status = rig.client.status();
            let is_in =
                |silo: &usize| status.members().iter().any(|it| Some(it.id()) == ids[*silo]);
            Ok(fault
                .victims()
                .into_iter()
                .find(is_in)
                .map(|it| format!("silo {it} is not evicted")))
        };
        rig.until(before, unevicted).await?;
        rig.await_answers(&fault.bystanders(), rig.history.moment()).await?;
        if let Some(loading) = &fault.loading {
            archive::await_answer(rig, loading).await?;
        }
        failover = before.elapsed();
    }
    if fault.victims().is_empty() {
        // Long enough for an eviction that should not happen.
        sleep(rig.setup.eviction).await;
    }
    sleep(lingering).await;
    if fault.kind == Kind::NoStore {
        check_loss_of_store(rig, fault.silo, struck)?;
    }

    fault.end(rig)?;
    let ended = rig.history.moment();
    rig.await_answers(&ALL, ended).await?;
    rig.await_full_strength(ended).await?;
    let took = Took { failover, healing: ended.elapsed() };
    if let Some(silo) = fault.bystanders().into_iter().find(|silo| rig.ids()[*silo] != ids[*silo]) {
        return rig.violation(&format!("silo {silo} was evicted, though it was not struck"));
    }
    if took.failover.max(took.healing) > rig.bound() {
        return rig.violation(&format!("it took more than {:?} to recover", rig.bound()));
    }
    Ok(took)
}

/// The silo that is cut off must have answered no write, and each of the others some.
fn check_loss_of_store(rig: &mut Rig, cut_off: usize, struck: Moment) -> Result {
    let writes = rig.history.since(struck)?.into_iter().filter(|call| call.write.is_some());
    let writers = Vec::from_iter(writes.filter_map(|call| Some(call.answer()?.host.silo)));
    match ALL.into_iter().find(|silo| writers.contains(silo) == (*silo == cut_off)) {
        Some(silo) if silo == cut_off => rig.violation(&format!("silo {silo} answered a write")),
        Some(silo) => rig.violation(&format!("silo {silo} has its store, but answered no write")),
        None => Ok(()),
    }
}
