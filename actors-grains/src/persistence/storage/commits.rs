//! Writes one batch of pipelines to the store.
//!
//! A batch without a group goes to [`Store::write`]. Otherwise its plain writes become groups too, so that it
//! is still one call.

use std::{
    collections::HashSet,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
};

use tokio::time::Instant;

use super::{QueuedCommit, Storage, groups_of, transactions::Transactions};
use crate::{
    Store, StoreError,
    persistence::{
        CommitPipeline,
        pipeline::{Commit, as_group},
    },
    store::{Write, groups::Group},
    telemetry::{Measure, measure},
};

/// A batch is cut once it has this many bytes.
pub(super) const LARGEST_CALL: usize = 32 << 20;

type Outcomes = Vec<Result<bool, StoreError>>;

/// Hears of every batch of groups once it has ended.
pub(crate) trait CommitListener: Send + Sync {
    fn after_commit(&self, groups: &[Group], made: &[Result<bool, StoreError>]);
}

/// What goes to the store in one call.
#[derive(Default)]
struct StoreCall<'a> {
    writes: (Vec<&'a Arc<CommitPipeline>>, Vec<Write>),
    groups: (Vec<&'a Arc<CommitPipeline>>, Vec<Group>),
    bytes: usize,
}

impl<'a> StoreCall<'a> {
    fn add(&mut self, pipeline: &'a Arc<CommitPipeline>, commit: Commit) {
        match commit {
            Commit::Write(write) => {
                self.bytes += write.record().map_or(0, |record| record.data().len());
                self.writes.0.push(pipeline);
                self.writes.1.push(write);
            }
            Commit::Group(group) => {
                self.bytes += group.size();
                self.groups.0.push(pipeline);
                self.groups.1.push(group);
            }
        }
    }
}

/// How many of the first groups name no grain twice, as a store needs. It is at least one.
fn count_distinct(groups: &[Group]) -> usize {
    let mut named = HashSet::with_capacity(groups.len());
    let repeats = groups
        .iter()
        .position(|group| !group.changes.iter().all(|change| named.insert(&change.grain)));
    repeats.unwrap_or(groups.len()).max(1)
}

impl Storage {
    /// Writes a batch in as few calls as its size allows.
    pub(super) async fn commit_batch(self: Arc<Self>, batch: Vec<QueuedCommit>) {
        let pipelines = batch.iter().filter_map(|queued| match queued {
            QueuedCommit::Pipeline { pipeline, .. } => Some(pipeline),
            QueuedCommit::Transaction => None,
        });
        let of_pipelines = pipelines.clone().count();
        let mut transactions = self.take_transactions(batch.len() - of_pipelines);
        let served = of_pipelines + transactions.as_ref().map_or(0, Transactions::len);
        let mut rest = pipelines.filter_map(|pipeline| Some((pipeline, pipeline.begin_write()?)));
        loop {
            let bytes = transactions.as_ref().map_or(0, Transactions::bytes);
            let mut call = StoreCall { bytes, ..StoreCall::default() };
            while call.bytes < LARGEST_CALL
                && let Some((pipeline, commit)) = rest.next()
            {
                call.add(pipeline, commit);
            }
            let StoreCall { writes: (writers, writes), groups, .. } = call;
            let made = if !groups.0.is_empty() || transactions.is_some() {
                Box::pin(self.commit_with_groups(&writes, groups, transactions.take())).await
            } else if !writes.is_empty() {
                let writes = &writes;
                self.timed(writes.len(), |store| async move { store.write(writes).await }).await
            } else {
                return self.admission.commits.count_served(served);
            };
            for ((pipeline, write), made) in writers.into_iter().zip(&writes).zip(made) {
                pipeline.end_write(write, made);
            }
        }
    }

    /// Ends the commits of the groups and the transactions, and gives the outcomes of the writes.
    async fn commit_with_groups(
        &self,
        writes: &[Write],
        (pipelines, mut groups): (Vec<&Arc<CommitPipeline>>, Vec<Group>),
        mut transactions: Option<Transactions<'_>>,
    ) -> Outcomes {
        groups.extend(writes.iter().map(as_group));
        let of_pipelines = groups.len();
        groups.extend(transactions.iter_mut().flat_map(Transactions::take_groups));
        let mut made = Vec::with_capacity(groups.len());
        while let rest @ [_, ..] = &groups[made.len()..] {
            let part = &rest[..count_distinct(rest)];
            let commit =
                |store: Arc<dyn Store>| async move { groups_of(&*store)?.commit(part).await };
            made.extend(self.timed(part.len(), commit).await);
        }
        if let Some(transactions) = transactions {
            transactions.end(&made[of_pipelines..]);
        }
        let of_groups = pipelines.len();
        for ((pipeline, group), made) in pipelines.into_iter().zip(&groups).zip(&made) {
            if matches!(made, Ok(false))
                && pipeline.may_meet_old_record(group)
                && let Ok(Some(record)) = self.load(pipeline.identity.id.clone()).await
            {
                pipeline.end_by_claim(&record);
            } else {
                pipeline.end_group(group, made.clone());
            }
        }
        if let Some(listener) = self.listener.get().and_then(Weak::upgrade) {
            listener.after_commit(&groups, &made);
        }
        made.drain(of_groups..of_pipelines).collect()
    }

    async fn timed<F: Future<Output = Result<Vec<bool>, StoreError>>>(
        &self,
        count: usize,
        commit: impl FnOnce(Arc<dyn Store>) -> F,
    ) -> Outcomes {
        let began = Instant::now();
        let made = self.call_for_each(count, commit).await;
        if made.first().is_some_and(Result::is_err) {
            self.has_failed_write.store(true, Relaxed);
        }
        measure(Measure::CommitTime, "", "", began.elapsed().as_secs_f64());
        measure(Measure::BatchSize, "", "", count as f64);
        made
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{
        GrainId,
        groups::{Change, Expected},
    };

    #[test]
    fn a_group_that_names_a_grain_again_is_put_off_whole() {
        let change = |key: &u8| Change::new(GrainId::new("a", [*key]), Expected::NoRecord, 1);
        let group = |keys: &[u8]| Group::new(keys.iter().map(change).collect(), Vec::new());
        let groups = [group(&[1, 2]), group(&[]), group(&[3]), group(&[4, 2]), group(&[5])];
        assert_eq!((count_distinct(&groups), count_distinct(&groups[3..])), (3, 2));
    }
}
