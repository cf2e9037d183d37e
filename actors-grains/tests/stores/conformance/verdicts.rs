//! What the suite says of each flaw, and what it leaves behind.

use std::sync::Arc;

use actors_grains::{
    MemoryStore, Store,
    store::{
        conformance,
        groups::{Change, Expected, Group, GroupStore, NewMessage, Receipt, RowRange},
    },
};

use super::{Flaw, Flawed};
use crate::{grain, put, record};

/// When the other data is due or expires.
const LATER: i64 = 1_600_000_000_000;

async fn with_other_data() -> MemoryStore {
    let store = MemoryStore::new();
    store.write(&[put(1, None, 1)]).await.unwrap();
    let mut change = Change::new(grain(2), Expected::NoRecord, 1);
    change.receipts.insert(vec![1], Receipt::new(LATER, []));
    let mut sends = vec![NewMessage::new(grain(1), LATER, []); 2];
    sends[1].is_delayed = true;
    store.commit(&[Group::new(vec![change], sends)]).await.unwrap();
    store
}

async fn assert_only_other_data(Flawed { flaw, inner, written, changed }: Flawed) {
    assert_eq!(inner.read(&grain(1)).await.unwrap(), record(1));
    assert_eq!(inner.inboxes(None, 9).await.unwrap(), [(grain(1), LATER)], "{flaw:?}");
    assert_eq!(inner.move_due(0, 0).await.unwrap().1, Some(LATER), "{flaw:?}");
    assert_eq!(inner.purge(0, 0).await.unwrap(), Some(LATER), "{flaw:?}");
    for grain in written.into_inner().unwrap() {
        assert_eq!(inner.read(&grain).await.unwrap(), None, "{flaw:?}");
        assert_eq!(inner.reminders(&grain, None).await.unwrap(), [], "{flaw:?}");
    }
    for Change { grain, revision, receipts, tables, .. } in changed.into_inner().unwrap() {
        assert_eq!(inner.read(&grain).await.unwrap(), None, "{flaw:?}");
        for key in receipts.into_keys() {
            assert_eq!(inner.receipts(&[(grain.clone(), key)]).await.unwrap(), [None], "{flaw:?}");
        }
        for name in tables.into_keys() {
            let all = RowRange::new(grain.clone(), name, vec![]..vec![0xff; 2000], 1);
            assert_eq!(inner.rows(&[all]).await.unwrap(), [[]], "{flaw:?}");
        }
        let fenced = Group::new(vec![Change::new(grain, Expected::Fence(revision), 0)], Vec::new());
        assert_eq!(inner.commit(&[fenced]).await.unwrap(), [false], "{flaw:?}");
    }
}

async fn assert_verdicts(verdicts: &[(Flaw, &str)]) {
    for &(flaw, promise) in verdicts {
        let (inner, (written, changed)) = (with_other_data().await, Default::default());
        let store = Arc::new(Flawed { flaw, inner, written, changed });
        let checked = store.clone();
        let verdict = match tokio::spawn(async move { conformance::check(&*checked).await }).await {
            Ok(()) => "passed".to_owned(),
            Err(failure) => failure.to_string(),
        };
        assert!(verdict.contains(promise), "{flaw:?}: {verdict}");
        assert_only_other_data(Arc::into_inner(store).unwrap()).await;
    }
}

#[tokio::test]
async fn the_suite_names_each_flaw_and_leaves_the_store_as_it_was() {
    assert_verdicts(&[
        (Flaw::None, "passed"),
        (Flaw::IgnoresRevisions, "stale revision must be refused"),
        (Flaw::ChecksThenWrites, "exactly one must win"),
        (Flaw::DoesNotFence, "claim must set the revision"),
        (Flaw::SortsResults, "reported in order"),
        (Flaw::RestartsPages, "a page must start just above"),
        (Flaw::CutsNamesAtNul, "a name must match exactly"),
        (Flaw::IgnoresPartitions, "of those asked for"),
    ])
    .await;
}

#[tokio::test]
async fn it_does_the_same_for_groups() {
    assert_verdicts(&[
        (Flaw::HasNoGroups, "passed"),
        (Flaw::IgnoresFences, "the fence must be as told"),
        (Flaw::KeepResetsVersion, "the record must be as told: keep"),
        (Flaw::ReversesSends, "in the order of sending"),
        (Flaw::LimitsBeforeExcept, "before the limit counts"),
        (Flaw::ListsOneKind, "must list each in order"),
        (Flaw::MovesEarly, "no message may be moved early"),
        (Flaw::FoldsReceiptKeys, "must stay apart"),
        (Flaw::PurgesAll, "must say that some is left"),
        (Flaw::IncludesTheEnd, "must keep to its bounds"),
        (Flaw::EndsPagesEarly, "may end a list early only"),
        (Flaw::ClearsLast, "cleared before its rows are written"),
        (Flaw::SplitsGroups, "must change nothing"),
        (Flaw::SendsThoughRefused, "must change nothing"),
        (Flaw::ConsumesWhatIsGone, "refused for a message that is gone"),
        (Flaw::ChecksThenCommits, "exactly one must win when groups"),
        (Flaw::ReplacesLiveReceipts, "a live receipt must refuse a group"),
        (Flaw::ClaimKeepsFences, "must end the fence"),
    ])
    .await;
}
