//! The suite passes a sound store, and says what is wrong with a broken one.

mod groups;
mod verdicts;

use std::{collections::BTreeSet, sync::Mutex};

use actors_grains::{
    MemoryStore, Store, StoreError,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write, conformance,
        groups::{Change, GroupStore},
    },
};
use async_trait::async_trait;

use crate::{grain, put};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    IgnoresRevisions,
    ChecksThenWrites,
    DoesNotFence,
    SortsResults,
    RestartsPages,
    CutsNamesAtNul,
    IgnoresPartitions,
    HasNoGroups,
    IgnoresFences,
    KeepResetsVersion,
    ReversesSends,
    LimitsBeforeExcept,
    ListsOneKind,
    MovesEarly,
    FoldsReceiptKeys,
    PurgesAll,
    IncludesTheEnd,
    EndsPagesEarly,
    ClearsLast,
    SplitsGroups,
    SendsThoughRefused,
    ConsumesWhatIsGone,
    ChecksThenCommits,
    ReplacesLiveReceipts,
    ClaimKeepsFences,
}

struct Flawed {
    flaw: Flaw,
    inner: MemoryStore,
    written: Mutex<BTreeSet<GrainId>>,
    changed: Mutex<Vec<Change>>,
}

type Answer<T> = Result<T, StoreError>;

#[async_trait]
impl Store for Flawed {
    fn is_shared(&self) -> bool {
        true
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Answer<Vec<Option<Record>>> {
        if self.flaw == Flaw::DoesNotFence {
            return futures::future::try_join_all(grains.iter().map(|grain| self.read(grain)))
                .await;
        }
        let mut records = Vec::new();
        for grain in grains {
            if self.flaw == Flaw::ClaimKeepsFences && self.read(grain).await?.is_none() {
                records.push(None);
            } else {
                records.extend(self.inner.claim(std::slice::from_ref(grain), revision).await?);
            }
        }
        Ok(records)
    }

    async fn read(&self, grain: &GrainId) -> Answer<Option<Record>> {
        self.inner.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Answer<Vec<bool>> {
        self.written.lock().unwrap().extend(writes.iter().map(|write| write.grain().clone()));
        let mut made = Vec::new();
        for write in writes {
            let stored = async || self.read(write.grain()).await.unwrap().map(|old| old.revision());
            let expected = match self.flaw {
                Flaw::IgnoresRevisions if write.expected().is_some() => stored().await.or(Some(0)),
                Flaw::ChecksThenWrites if stored().await == write.expected() => {
                    tokio::task::yield_now().await;
                    stored().await
                }
                _ => write.expected(),
            };
            let write = Write::new(write.grain().clone(), expected, write.record().cloned());
            made.extend(self.inner.write(&[write]).await?);
        }
        if self.flaw == Flaw::SortsResults {
            made.sort_unstable();
        }
        Ok(made)
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Answer<Vec<Vec<u8>>> {
        self.inner.keys(kind, after.filter(|_| self.flaw != Flaw::RestartsPages), limit).await
    }

    async fn reminders(
        &self,
        grain: &GrainId,
        mut name: Option<&str>,
    ) -> Answer<Vec<ReminderRecord>> {
        if self.flaw == Flaw::CutsNamesAtNul {
            name = name.and_then(|name| name.split('\0').next());
        }
        self.inner.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Answer<Vec<ReminderRecord>> {
        let all: Vec<_> = (0..1024).collect();
        let partitions = if self.flaw == Flaw::IgnoresPartitions { &all } else { partitions };
        self.inner.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Answer<Vec<bool>> {
        self.written.lock().unwrap().extend(changes.iter().map(|change| change.grain().clone()));
        self.inner.change_reminders(changes).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        (self.flaw != Flaw::HasNoGroups).then_some(self)
    }

    async fn close(&self) -> Answer<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_memory_store_conforms() {
    conformance::check(&MemoryStore::new()).await;
}

#[tokio::test]
async fn clones_of_a_memory_store_share_data_that_outlasts_closing() {
    let (first, second) = {
        let store = MemoryStore::new();
        (store.clone(), store)
    };
    first.write(&[put(1, None, 1)]).await.unwrap();
    first.close().await.unwrap();
    assert_eq!(second.claim(&[grain(1)], 2).await.unwrap()[0].as_ref().unwrap().revision(), 2);
    assert_eq!(first.write(&[put(1, Some(1), 3)]).await.unwrap(), [false]);
}

#[test]
fn partitions_never_change() {
    assert_eq!(GrainId::new("account", *b"\xa4a-17").partition(), 624);
}
