//! Restarting silos one by one, and judging the calls that were made meanwhile.

use std::{collections::HashMap, ops::Range, time::Duration};

use crate::{
    builds::Build,
    history::{Call, now},
    register::{Host, Release},
    rig::Rig,
    verdict::{Result, violation},
};

/// From when to when each silo was shutting down, and so refused its own callers.
#[derive(Default)]
pub(crate) struct Restarts(Vec<(usize, Range<Duration>)>);

impl Restarts {
    pub(crate) async fn replace(
        &mut self,
        rig: &mut Rig,
        silo: usize,
        release: Release,
        build: Build,
    ) -> Result {
        rig.begin(format!("silo {silo} restarts as {release:?}, built from {build:?}"));
        let began = now();
        rig.stop_silo(silo).await?;
        self.0.push((silo, began..now()));
        rig.start_silo(silo, release, build).await?;
        rig.await_answers(&rig.callers(), rig.history.moment()).await.map(drop)
    }

    /// Ends the run. Gives its calls and figures, if none failed and they are linearizable.
    pub(crate) async fn judge(self, mut rig: Rig) -> Result<(Vec<Call>, String)> {
        rig.revisit_every_key().await?;
        // Only later calls can meet the shutdown of the whole cluster.
        let end = now();
        rig.await_answers(&rig.callers(), rig.history.moment()).await?;
        let calls = rig.shut_down().await?;
        if let Some(call) = calls.iter().find(|call| call.began < end && self.has_failed(call)) {
            return violation(format!("a call failed: {call:?}"));
        }
        let figures = crate::linearizability::check(&calls)?;
        Ok((calls, format!("{} restarts, no failed call, {figures}", self.0.len())))
    }

    fn has_failed(&self, call: &Call) -> bool {
        let Err(failure) = &call.outcome else { return false };
        let met_closed_door =
            self.0.iter().any(|(silo, time)| *silo == call.caller && time.contains(&call.ended));
        !failure.is_stopped || failure.may_have_run || !met_closed_door
    }
}

/// How many values were written on one side and replaced on the other, in each direction.
pub(crate) fn handovers<T: Copy + PartialEq + std::fmt::Debug>(
    calls: &[Call],
    side: fn(Host) -> T,
    [older, newer]: [T; 2],
) -> Result<String> {
    let writes = || calls.iter().filter_map(|call| Some((call.key, call.write?, call.answer()?)));
    let writers: HashMap<_, _> =
        writes().map(|(key, value, answer)| ((key, value), side(answer.host))).collect();
    let [up, down] = [(older, newer), (newer, older)].map(|(from, to)| {
        let by_successor = writes().filter(|(_, _, answer)| side(answer.host) == to);
        by_successor
            .filter(|(key, _, answer)| writers.get(&(*key, answer.found)) == Some(&from))
            .count()
    });
    let figures = format!("{up} states passed from {older:?} to {newer:?}, {down} back");
    if up == 0 || down == 0 { Err(format!("only {figures}").into()) } else { Ok(figures) }
}
