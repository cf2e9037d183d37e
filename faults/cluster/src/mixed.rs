//! Replaces silos of the last release by this tree's and back, under load from silos and clients of both.

use crate::{
    builds::Build::{LastRelease, ThisTree},
    history::Call,
    register::Release,
    rig::{ALL, Rig},
    rolling::{Restarts, handovers},
    setup::{SILOS, Setup},
    verdict::Result,
};

pub(crate) async fn run(setup: Setup) -> Result<String> {
    let rounds = if setup.is_quick { 1 } else { 3 };
    let builds = [LastRelease, ThisTree];
    let mut rig = Rig::start(setup, false, LastRelease).await?;
    builds.into_iter().try_for_each(|build| rig.start_client(build))?;
    rig.await_full_strength(rig.history.moment()).await?;

    let mut restarts = Restarts::default();
    for build in [ThisTree, LastRelease].repeat(rounds) {
        for silo in ALL {
            restarts.replace(&mut rig, silo, Release::Old, build).await?;
            rig.await_full_strength(rig.history.moment()).await?;
        }
    }

    let (calls, figures) = restarts.judge(rig).await?;
    let mut across = 0;
    for [from, to] in [[LastRelease, ThisTree], [ThisTree, LastRelease]] {
        for (caller, is_client) in [("silo", false), ("client", true)] {
            let crossed = |call: &&Call| {
                (call.build, call.caller >= SILOS) == (from, is_client)
                    && call.answer().is_some_and(|answer| answer.host.build == to)
            };
            match calls.iter().filter(crossed).count() {
                0 => return Err(format!("no {caller} of {from:?} was answered by {to:?}").into()),
                answers => across += answers,
            }
        }
    }
    let handovers = handovers(&calls, |host| host.build, builds)?;
    Ok(format!("{figures}; {across} answers by the other build; {handovers}"))
}
