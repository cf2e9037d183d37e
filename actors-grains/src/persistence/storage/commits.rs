//! Writes one batch of pipelines to the store.
//!
//! A batch without a group goes to [`Store::write`]. Otherwise its plain writes become groups too, so that it
//! is still one transaction.
//!
//! A group whose outcome is unknown may yet land. So before its grain is loaded again, an empty group with the
//! same condition is committed. Whether that is made or refused, the lost one cannot land after it.

use std::{
    collections::HashSet,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use actors_core::__private::host::Mutex;
use tokio::time::Instant;

use super::{QueuedCommit, Storage, groups_of};
use crate::{
    Store, StoreError,
    persistence::{
        CommitPipeline,
        pipeline::{Commit, as_group, new_change},
    },
    store::{
        GrainId, Write,
        groups::{Change, Expected, Group, RecordChange},
    },
    sys::HashMap,
    telemetry::{Measure, measure},
};

/// A batch is cut once it has this many bytes.
const LARGEST_TRANSACTION: usize = 32 << 20;
/// No store is still at work on a commit after this long.
const LATEST_LANDING: Duration = Duration::from_secs(3600);

type Outcomes = Vec<Result<bool, StoreError>>;

/// Hears of every batch of groups once it has ended.
pub(crate) trait CommitListener: Send + Sync {
    fn after_commit(&self, groups: &[Group], made: &[Result<bool, StoreError>]);
}

/// What each grain's lost group expected, and when it was given up.
#[derive(Default)]
pub(super) struct UnknownOutcomes(Mutex<HashMap<GrainId, (Expected, Instant)>>);

/// What goes to the store in one call.
#[derive(Default)]
struct Transaction<'a> {
    writes: (Vec<&'a Arc<CommitPipeline>>, Vec<Write>),
    groups: (Vec<&'a Arc<CommitPipeline>>, Vec<Group>),
    bytes: usize,
}

impl<'a> Transaction<'a> {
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
    /// Writes a batch in as few transactions as its size allows.
    pub(super) async fn commit_batch(self: Arc<Self>, batch: Vec<QueuedCommit>) {
        let mut rest =
            batch.iter().filter_map(|(pipeline, _)| Some((pipeline, pipeline.begin_write()?)));
        loop {
            let mut transaction = Transaction::default();
            while transaction.bytes < LARGEST_TRANSACTION
                && let Some((pipeline, commit)) = rest.next()
            {
                transaction.add(pipeline, commit);
            }
            let Transaction { writes: (writers, writes), groups, .. } = transaction;
            let made = if !groups.0.is_empty() {
                Box::pin(self.commit_with_groups(&writes, groups)).await
            } else if !writes.is_empty() {
                let writes = &writes;
                self.timed(writes.len(), |store| async move { store.write(writes).await }).await
            } else {
                return self.admission.commits.count_served(batch.len());
            };
            for ((pipeline, write), made) in writers.into_iter().zip(&writes).zip(made) {
                pipeline.end_write(write, made);
            }
        }
    }

    /// Ends the groups' commits, and gives the outcomes of the writes.
    async fn commit_with_groups(
        &self,
        writes: &[Write],
        (pipelines, mut groups): (Vec<&Arc<CommitPipeline>>, Vec<Group>),
    ) -> Outcomes {
        groups.extend(writes.iter().map(as_group));
        let mut made = Vec::with_capacity(groups.len());
        while let rest @ [_, ..] = &groups[made.len()..] {
            let part = &rest[..count_distinct(rest)];
            let commit =
                |store: Arc<dyn Store>| async move { groups_of(&*store)?.commit(part).await };
            made.extend(self.timed(part.len(), commit).await);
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
        made.split_off(of_groups)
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

    /// Call if the outcome of `change` is unknown, before its grain can load again.
    pub(in crate::persistence) fn fence_before_next_load(&self, change: &Change) {
        // Such a group is only a fence itself.
        if change.expected == Expected::NoRecord {
            return;
        }
        let (mut unknown, now) = (self.unknown_outcomes.0.lock(), Instant::now());
        if unknown.len() == unknown.capacity() {
            unknown.retain(|_, (_, since)| now - *since < LATEST_LANDING);
            let left = unknown.len();
            unknown.reserve(left);
        }
        unknown.insert(change.grain.clone(), (change.expected, now));
    }

    pub(super) async fn fence_unknown_outcomes(
        &self,
        store: &dyn Store,
        grains: &[GrainId],
    ) -> Result<(), StoreError> {
        let fences: Vec<_> = {
            let unknown = self.unknown_outcomes.0.lock();
            let fence = |grain: &GrainId| {
                let change = new_change(grain.clone(), unknown.get(grain)?.0, RecordChange::Keep);
                Some(Group::new(vec![change], Vec::new()))
            };
            grains.iter().filter_map(fence).collect()
        };
        if !fences.is_empty() {
            groups_of(store)?.commit(&fences).await?;
            let mut unknown = self.unknown_outcomes.0.lock();
            for change in fences.iter().flat_map(|fence| &fence.changes) {
                unknown.remove(&change.grain);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_names_a_grain_again_is_put_off_whole() {
        let change = |key: &u8| Change::new(GrainId::new("a", [*key]), Expected::NoRecord, 1);
        let group = |keys: &[u8]| Group::new(keys.iter().map(change).collect(), Vec::new());
        let groups = [group(&[1, 2]), group(&[]), group(&[3]), group(&[4, 2]), group(&[5])];
        assert_eq!((count_distinct(&groups), count_distinct(&groups[3..])), (3, 2));
    }
}
