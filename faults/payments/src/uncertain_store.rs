//! A store that at random leaves the outcome of a commit unknown.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_grains::{
    Store, StoreError,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write,
        groups::{Group, GroupStore, MessageRecord, Receipt, Row, RowRange},
    },
};
use async_trait::async_trait;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use crate::journal::{Event, Journal};

type Outcome<T> = Result<T, StoreError>;

/// What became of a commit that gave an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fate {
    NeverSent,
    Made,
    /// It reached the store after the error, and at least one of its groups was made.
    MadeLate,
    /// The same, but at least one was refused.
    RefusedLate,
}

/// Fails some commits before they are made, some afterwards, and lets some land after their error.
#[derive(Clone)]
pub struct UncertainStore {
    store: Arc<dyn Store>,
    journal: Journal,
    /// One commit in so many fails.
    odds: Option<(u32, Arc<Mutex<Rng>>)>,
    late_commits: TaskTracker,
}

impl UncertainStore {
    /// Fails nothing yet. Its clones share the store.
    pub fn new(store: impl Store, journal: &Journal) -> Self {
        let (store, journal) = (Arc::new(store), journal.clone());
        Self { store, journal, odds: None, late_commits: TaskTracker::new() }
    }

    /// A clone that fails one commit in `commits`.
    pub fn failing_one_in(&self, commits: u32, rng: Rng) -> Self {
        Self { odds: Some((commits, Arc::new(Mutex::new(rng)))), ..self.clone() }
    }

    fn inner(&self) -> &dyn GroupStore {
        self.store.groups().expect("only a store with groups hands this out")
    }

    /// `None` if this call is to succeed.
    fn draw_failure(&self) -> Option<Rng> {
        let (commits, rng) = self.odds.as_ref()?;
        let mut rng = rng.lock().unwrap();
        (rng.u32(..*commits) == 0).then(|| rng.fork())
    }

    fn commit_late(&self, groups: Vec<Group>, delay: Duration) {
        let this = self.clone();
        self.late_commits.spawn(async move {
            sleep(delay).await;
            let made = this.inner().commit(&groups).await.unwrap_or_default();
            for (outcome, fate) in [(true, Fate::MadeLate), (false, Fate::RefusedLate)] {
                if made.contains(&outcome) {
                    this.journal.record(&Event::Injected(fate));
                }
            }
        });
    }
}

fn unknown_outcome<T>() -> Outcome<T> {
    Err(StoreError::new("the outcome is unknown, on purpose"))
}

#[async_trait]
impl GroupStore for UncertainStore {
    async fn commit(&self, groups: &[Group]) -> Outcome<Vec<bool>> {
        let Some(mut rng) = self.draw_failure() else { return self.inner().commit(groups).await };
        match rng.u8(..4) {
            0 => self.journal.record(&Event::Injected(Fate::NeverSent)),
            1 => {
                self.inner().commit(groups).await?;
                self.journal.record(&Event::Injected(Fate::Made));
            }
            // From before the grains load again until long after their next commit.
            _ => self.commit_late(groups.to_vec(), Duration::from_millis((1 << rng.u8(..10)) - 1)),
        }
        unknown_outcome()
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Outcome<Vec<Vec<MessageRecord>>> {
        self.inner().messages(grains, except, limit).await
    }

    async fn inboxes(&self, after: Option<&GrainId>, limit: usize) -> Outcome<Vec<(GrainId, i64)>> {
        self.inner().inboxes(after, limit).await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Outcome<bool> {
        self.inner().discard(grain, id).await
    }

    /// After a failure, nobody knows which receivers to wake.
    async fn move_due(&self, now: i64, limit: usize) -> Outcome<(Vec<GrainId>, Option<i64>)> {
        let moved = self.inner().move_due(now, limit).await?;
        if self.draw_failure().is_some() { unknown_outcome() } else { Ok(moved) }
    }

    async fn receipts(&self, keys: &[(GrainId, Vec<u8>)]) -> Outcome<Vec<Option<Receipt>>> {
        self.inner().receipts(keys).await
    }

    async fn receipt_keys(&self, grains: &[GrainId], limit: usize) -> Outcome<Vec<Vec<Vec<u8>>>> {
        self.inner().receipt_keys(grains, limit).await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Outcome<Vec<Vec<(Vec<u8>, Row)>>> {
        self.inner().rows(ranges).await
    }

    async fn purge(&self, now: i64, limit: usize) -> Outcome<Option<i64>> {
        self.inner().purge(now, limit).await
    }
}

#[async_trait]
impl Store for UncertainStore {
    fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        self.store.claim(grains, revision).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.store.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.store.write(writes).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.store.keys(kind, after, limit).await
    }

    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Outcome<Vec<(Vec<u8>, Record)>> {
        self.store.records(kind, after, limit).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        self.store.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        self.store.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.store.change_reminders(changes).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        self.store.groups().map(|_| self as _)
    }

    async fn close(&self) -> Outcome<()> {
        self.late_commits.close();
        self.late_commits.wait().await;
        self.store.close().await
    }
}

impl fmt::Debug for UncertainStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UncertainStore").finish_non_exhaustive()
    }
}
