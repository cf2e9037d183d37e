//! The flaws that a store's groups can have.

use actors_grains::{
    Store,
    store::{
        GrainId,
        groups::{
            Expected, Group, GroupStore, MessageRecord, Receipt, RecordChange, Row, RowRange,
        },
    },
};
use async_trait::async_trait;

use super::{Answer, Flaw, Flawed};

impl Flawed {
    async fn make(&self, group: Group) -> Answer<bool> {
        Ok(self.inner.commit(&[group]).await?[0])
    }

    /// The group as this store misreads it.
    async fn misread(&self, mut group: Group) -> Answer<Group> {
        for change in &mut group.changes {
            match (self.flaw, change.expected, &change.record) {
                (Flaw::IgnoresFences, Expected::Fence(_), _) => {
                    change.expected = Expected::NoRecord
                }
                (Flaw::KeepResetsVersion, Expected::Record(_), RecordChange::Keep) => {
                    if let Some(old) = self.read(&change.grain).await? {
                        change.record = RecordChange::Put(1, old.data().into());
                    }
                }
                (Flaw::ConsumesWhatIsGone, ..) => {
                    let grain = std::slice::from_ref(&change.grain);
                    let inbox = self.inner.messages(grain, &[], usize::MAX).await?.remove(0);
                    change.consumed.retain(|id| inbox.iter().any(|message| message.id == *id));
                }
                (Flaw::ReplacesLiveReceipts, ..) => change.receipts_expired_by = None,
                (Flaw::ClearsLast, ..) => {
                    let cleared = change.tables.values_mut().filter(|table| table.is_cleared);
                    cleared.for_each(|table| table.rows.clear());
                }
                _ => {}
            }
        }
        if self.flaw == Flaw::ReversesSends {
            group.sends.reverse();
        }
        Ok(group)
    }

    async fn commit_one(&self, group: &Group) -> Answer<bool> {
        let mut group = self.misread(group.clone()).await?;
        match self.flaw {
            Flaw::SplitsGroups => {
                for change in std::mem::take(&mut group.changes) {
                    if !self.make(Group::new(vec![change], Vec::new())).await? {
                        return Ok(false);
                    }
                }
            }
            Flaw::SendsThoughRefused => {
                self.make(Group::new(Vec::new(), std::mem::take(&mut group.sends))).await?;
            }
            Flaw::ChecksThenCommits => {
                if let [change, _, ..] = &mut group.changes[..]
                    && let Expected::Record(expected) = change.expected
                    && self.read(&change.grain).await?.is_some_and(|it| it.revision() == expected)
                {
                    tokio::task::yield_now().await;
                    let now = self.read(&change.grain).await?.unwrap().revision();
                    if now != expected {
                        group.changes.iter_mut().for_each(|it| it.expected = Expected::Record(now));
                    }
                }
            }
            _ => {}
        }
        self.make(group).await
    }
}

#[async_trait]
impl GroupStore for Flawed {
    async fn commit(&self, groups: &[Group]) -> Answer<Vec<bool>> {
        let changes = groups.iter().flat_map(|group| &group.changes);
        self.changed.lock().unwrap().extend(changes.cloned());
        let mut made = Vec::new();
        for group in groups {
            made.push(self.commit_one(group).await?);
        }
        Ok(made)
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Answer<Vec<Vec<MessageRecord>>> {
        if self.flaw != Flaw::LimitsBeforeExcept {
            return self.inner.messages(grains, except, limit).await;
        }
        let mut inboxes = self.inner.messages(grains, &[], limit).await?;
        inboxes.iter_mut().for_each(|inbox| inbox.retain(|it| !except.contains(&it.id)));
        Ok(inboxes)
    }

    async fn inboxes(&self, after: Option<&GrainId>, limit: usize) -> Answer<Vec<(GrainId, i64)>> {
        let mut inboxes = self.inner.inboxes(after, limit).await?;
        if self.flaw == Flaw::ListsOneKind {
            let kind = inboxes.first().map(|(grain, _)| grain.kind().to_owned());
            inboxes.retain(|(grain, _)| Some(grain.kind()) == kind.as_deref());
        }
        Ok(inboxes)
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Answer<bool> {
        self.inner.discard(grain, id).await
    }

    async fn move_due(&self, now: i64, limit: usize) -> Answer<(Vec<GrainId>, Option<i64>)> {
        self.inner.move_due(now + i64::from(self.flaw == Flaw::MovesEarly), limit).await
    }

    async fn receipts(&self, keys: &[(GrainId, Vec<u8>)]) -> Answer<Vec<Option<Receipt>>> {
        let mut keys = keys.to_vec();
        if self.flaw == Flaw::FoldsReceiptKeys {
            keys.iter_mut().for_each(|(_, key)| key.make_ascii_lowercase());
        }
        self.inner.receipts(&keys).await
    }

    async fn receipt_keys(&self, grains: &[GrainId], limit: usize) -> Answer<Vec<Vec<Vec<u8>>>> {
        self.inner.receipt_keys(grains, limit).await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Answer<Vec<Vec<(Vec<u8>, Row)>>> {
        let mut ranges = ranges.to_vec();
        if self.flaw == Flaw::IncludesTheEnd {
            ranges.iter_mut().for_each(|range| range.end.push(0));
        }
        let mut pages = self.inner.rows(&ranges).await?;
        if self.flaw == Flaw::EndsPagesEarly {
            let large = pages.iter_mut().filter(|page| page.iter().any(|it| it.1.data.len() > 999));
            large.for_each(|page| page.truncate(2));
        }
        Ok(pages)
    }

    async fn purge(&self, now: i64, limit: usize) -> Answer<Option<i64>> {
        self.inner.purge(now, if self.flaw == Flaw::PurgesAll { usize::MAX } else { limit }).await
    }
}
