//! Replaces the silos one by one, under load, with a release that has one more handler and field.

use std::{collections::HashMap, ops::Range, time::Duration};

use actors_cluster::prelude::*;

use crate::{
    history::{Call, now},
    linearizability,
    register::{
        Release::{self, New, Old},
        new,
    },
    rig::{ALL, Rig},
    setup::Setup,
    verdict::{Result, violation},
};

/// From when to when a silo was shutting down, and so refused its own callers.
type Closed = (usize, Range<Duration>);

pub(crate) async fn run(setup: Setup) -> Result<String> {
    let false_starts = if setup.is_quick { 1 } else { 10 };
    let mut rig = Rig::start(setup, false).await?;
    let probe = rig.client.grain::<new::Register>(rig.orders.first_key);
    match probe.relabel("too early".to_owned()).await {
        Err(error) if error.kind() == ErrorKind::Unsupported && !error.may_have_run() => {}
        other => return rig.violation(&format!("an old silo met the new handler with {other:?}")),
    }

    // Going back makes the old release load what the new one has written.
    let mut closed = Vec::new();
    for silo in ALL.into_iter().cycle().take(false_starts) {
        closed.push(replace(&mut rig, silo, New).await?);
        rig.await_full_strength(rig.history.moment()).await?;
        closed.push(replace(&mut rig, silo, Old).await?);
    }
    for silo in ALL {
        closed.push(replace(&mut rig, silo, New).await?);
    }
    relabel_all(&rig, "", "first").await?;
    // After this, a label can only have come from the store.
    for silo in ALL {
        closed.push(replace(&mut rig, silo, New).await?);
    }
    relabel_all(&rig, "first", "second").await?;

    rig.revisit_every_key().await?;
    // Only later calls can meet the shutdown of the whole cluster.
    let (restarts, end) = (closed.len(), now());
    rig.await_answers(&ALL, rig.history.moment()).await?;
    let calls = rig.shut_down().await?;
    if let Some(call) = calls.iter().find(|call| call.began < end && has_failed(call, &closed)) {
        return violation(format!("a call to an old handler failed: {call:?}"));
    }
    let figures = linearizability::check(&calls)?;
    let [up, down] = [(Old, New), (New, Old)].map(|step| handovers(&calls, step));
    if up == 0 || down == 0 {
        return Err("no state passed between the releases in one of the directions".into());
    }
    Ok(format!(
        "{restarts} restarts, no failed call, {figures}; \
         {up} states passed from old to new, {down} back"
    ))
}

async fn replace(rig: &mut Rig, silo: usize, release: Release) -> Result<Closed> {
    rig.begin(format!("silo {silo} restarts as {release:?}"));
    let began = now();
    rig.stop_silo(silo).await?;
    let closed = (silo, began..now());
    rig.start_silo(silo, release).await?;
    rig.await_answers(&ALL, rig.history.moment()).await?;
    Ok(closed)
}

async fn relabel_all(rig: &Rig, expected: &str, label: &str) -> Result {
    for key in 0..rig.orders.keys().end {
        let outcome = rig.client.grain::<new::Register>(key).relabel(label.to_owned()).await;
        if outcome.as_deref().ok() != Some(expected) {
            return rig
                .violation(&format!("key {key} gave {outcome:?}, not the label {expected:?}"));
        }
    }
    Ok(())
}

fn has_failed(call: &Call, closed: &[Closed]) -> bool {
    let Err(failure) = &call.outcome else { return false };
    let met_closed_door =
        |(silo, time): &Closed| *silo == call.caller && time.contains(&call.ended);
    !failure.is_stopped || failure.may_have_run || !closed.iter().any(met_closed_door)
}

/// How many values were written by one release and then replaced by the other.
fn handovers(calls: &[Call], (from, to): (Release, Release)) -> usize {
    let writes = || calls.iter().filter_map(|call| Some((call.key, call.write?, call.answer()?)));
    let writers: HashMap<_, _> =
        writes().map(|(key, value, answer)| ((key, value), answer.host.release)).collect();
    let by_successor = writes().filter(|(_, _, answer)| answer.host.release == to);
    by_successor
        .filter(|(key, _, answer)| writers.get(&(*key, answer.found)) == Some(&from))
        .count()
}
