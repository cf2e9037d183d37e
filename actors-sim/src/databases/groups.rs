//! The store's part for messages, receipts and tables.

use actors_grains::{
    Store,
    store::{
        GrainId,
        groups::{Change, Group, GroupStore, MessageRecord, Receipt, RecordChange, Row, RowRange},
    },
};
use async_trait::async_trait;

use super::store::{Outcome, SharedStore};
use crate::{history::Event, world::Request};

fn inner(store: &dyn Store) -> &dyn GroupStore {
    store.groups().expect("only a store with groups hands this part out")
}

fn is_only_a_fence(group: &Group) -> bool {
    let changes_nothing = |change: &Change| {
        matches!(change.record, RecordChange::Keep)
            && change.consumed.is_empty()
            && change.receipts.is_empty()
            && change.tables.is_empty()
            && !change.clears_tables
    };
    group.sends.is_empty() && matches!(&group.changes[..], [only] if changes_nothing(only))
}

#[async_trait]
impl GroupStore for SharedStore {
    async fn commit(&self, groups: &[Group]) -> Outcome<Vec<bool>> {
        let changes = groups.iter().flat_map(|group| &group.changes);
        let grains = changes.map(|change| change.grain.clone()).collect();
        let request =
            if groups.iter().all(is_only_a_fence) { Request::load } else { Request::commit };
        let groups = groups.to_vec();
        self.change(request(grains), async move |store, record| {
            let made = inner(&*store).commit(&groups).await?;
            for (group, &is_made) in groups.into_iter().zip(&made) {
                record(Event::Commit { group, is_made });
            }
            Ok(made)
        })
        .await
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Outcome<Vec<Vec<MessageRecord>>> {
        let (grains, except) = (grains.to_vec(), except.to_vec());
        self.call(async move |store| inner(&*store).messages(&grains, &except, limit).await).await
    }

    async fn inboxes(&self, after: Option<&GrainId>, limit: usize) -> Outcome<Vec<(GrainId, i64)>> {
        let after = after.cloned();
        self.call(async move |store| inner(&*store).inboxes(after.as_ref(), limit).await).await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Outcome<bool> {
        let grain = grain.clone();
        self.call(async move |store| inner(&*store).discard(&grain, id).await).await
    }

    async fn move_due(&self, now: i64, limit: usize) -> Outcome<(Vec<GrainId>, Option<i64>)> {
        self.call(async move |store| inner(&*store).move_due(now, limit).await).await
    }

    async fn receipts(&self, keys: &[(GrainId, Vec<u8>)]) -> Outcome<Vec<Option<Receipt>>> {
        let keys = keys.to_vec();
        self.call(async move |store| inner(&*store).receipts(&keys).await).await
    }

    async fn receipt_keys(&self, grains: &[GrainId], limit: usize) -> Outcome<Vec<Vec<Vec<u8>>>> {
        let grains = grains.to_vec();
        self.call(async move |store| inner(&*store).receipt_keys(&grains, limit).await).await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Outcome<Vec<Vec<(Vec<u8>, Row)>>> {
        let ranges = ranges.to_vec();
        self.call(async move |store| inner(&*store).rows(&ranges).await).await
    }

    async fn purge(&self, now: i64, limit: usize) -> Outcome<Option<i64>> {
        self.call(async move |store| inner(&*store).purge(now, limit).await).await
    }
}
