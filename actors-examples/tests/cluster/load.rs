//! Callers that keep adding to counters, and the check that no answered increment is lost.

use std::{collections::HashSet, time::Duration};

use actors_cluster::prelude::*;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    probe::{Probe, Seen},
    rig::Rig,
};

const CALLERS: usize = 16;
/// Lets go of a key that waits for an eviction, so that the others stay under load.
pub(crate) const IMPATIENT: Duration = Duration::from_millis(300);

type Outcome = (u32, Result<Seen, AskError>);

pub(crate) struct Load {
    keys: u32,
    stop: CancellationToken,
    callers: JoinSet<Vec<Outcome>>,
}

impl Load {
    /// The keys, from 0 to below `keys`, must be at zero.
    pub(crate) fn start(rig: &Rig, keys: u32, timeout: Duration) -> Self {
        let stop = CancellationToken::new();
        let caller = |_| {
            let (client, stop) = (rig.client.clone(), stop.clone());
            async move {
                let mut outcomes = Vec::new();
                while !stop.is_cancelled() {
                    let key = fastrand::u32(..keys);
                    outcomes.push((key, client.grain::<Probe>(key).add().timeout(timeout).await));
                    sleep(Duration::from_millis(10)).await;
                }
                outcomes
            }
        };
        Self { keys, callers: (0..CALLERS).map(caller).collect(), stop }
    }

    /// Checks the counters against the answers, and gives the calls that failed.
    pub(crate) async fn finish(self, rig: &Rig) -> Vec<AskError> {
        self.stop.cancel();
        let outcomes = self.callers.join_all().await.into_iter().flatten();
        let last = rig.look(0..self.keys).await;
        let (mut answers, mut failures) = (HashSet::new(), Vec::new());
        let mut may_have_run = vec![0; last.len()];
        for (key, outcome) in outcomes {
            let index = key as usize;
            match outcome {
                Ok(Seen { count, .. }) => {
                    assert!(answers.insert((key, count)), "{key} answered {count} twice");
                    assert!(count <= last[index].count, "{key} lost its count of {count}");
                    may_have_run[index] += 1;
                }
                Err(error) => {
                    may_have_run[index] += u64::from(error.may_have_run());
                    failures.push(error);
                }
            }
        }
        for (seen, most) in last.iter().zip(may_have_run) {
            assert!(seen.count <= most, "{seen:?} after at most {most} calls");
        }
        assert!(!answers.is_empty(), "no call was answered: {:?}", failures.first());
        let (answered, turns) = (answers.len(), rig.count("turn"));
        println!("{answered} calls answered, {} failed, {turns} turns checked", failures.len());
        failures
    }
}
