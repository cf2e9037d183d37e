//! The checks of receipts, and of their expiry and that of fences.

use super::{END, alone, change, put};
use crate::store::{
    GrainId,
    conformance::{Must, Run, awkward_keys},
    groups::{Change, Expected, Receipt, RecordChange},
};

pub(crate) async fn awkward_receipts(run: &Run<'_>) {
    let grains = run.all_kinds().map(|kind| [&b"a"[..], b"a\0"].map(|key| GrainId::new(kind, key)));
    let (mut keys, mut receipts, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for grain in grains.as_flattened() {
        let mut change = Change { record: put(1), ..change(grain, Expected::NoRecord, 1) };
        for key in awkward_keys() {
            let receipt = Receipt::new(keys.len() as i64, keys.len().to_be_bytes());
            change.receipts.insert(key.clone(), receipt.clone());
            keys.extend([(grain.clone(), key), (run.grain("absent"), receipt.data.to_vec())]);
            receipts.extend([Some(receipt), None]);
        }
        groups.push(alone(change));
    }
    run.commit_all(&groups).await;
    let found = run.groups().receipts(&keys).await.must();
    assert!(found == receipts, "receipts whose grains or keys differ must stay apart");
    let (mut all, grains) =
        (Vec::from_iter(awkward_keys()), [grains[0][0].clone(), run.grain("absent")]);
    all.sort();
    all.dedup();
    let mut listed = run.groups().receipt_keys(&grains, all.len() + 1).await.must();
    listed[0].sort();
    assert!(
        listed == [all, Vec::new()],
        "`receipt_keys` must list all of a grain's, and no other's"
    );
    let listed = run.groups().receipt_keys(&grains, 2).await.must();
    assert_eq!(listed[0].len(), 2, "`receipt_keys` must give as many as its limit");

    let ((grain, key), new) = (&keys[0], Receipt::new(END, *b"new"));
    assert_eq!(run.receipt(grain, b"absent").await, None, "a receipt's key must match exactly");
    let mut delete =
        Change { record: RecordChange::Delete, ..change(grain, Expected::Record(1), 2) };
    delete.clears_tables = true;
    delete.receipts.insert(key.clone(), new.clone());
    run.make(delete).await;
    receipts[0] = Some(new);
    let found = run.groups().receipts(&keys).await.must();
    assert!(found[0] == receipts[0], "a receipt must replace the one with its key");
    assert!(found == receipts, "receipts must outlast their grain's record and tables");
}

pub(crate) async fn expiry(run: &Run<'_>) {
    // Other data may have tables that were cleared.
    run.purge_all(0).await.must();
    let (grains, store) = (run.numbered(6), run.groups());
    let expiring = |grain, fence_expires, receipt_expires| {
        let receipts = [(vec![1], Receipt::new(receipt_expires, []))].into();
        Change { fence_expires, receipts, ..change(grain, Expected::NoRecord, 1) }
    };
    let keys = Vec::from_iter(grains.iter().map(|grain| (grain.clone(), vec![1])));
    let kept =
        async || Vec::from_iter(store.receipts(&keys).await.must().iter().map(Option::is_some));
    for (grain, time) in grains.iter().zip([10, 10, 20, 20, 21, 10]) {
        run.make(expiring(grain, time + 100, time)).await;
    }
    run.make(expiring(&grains[5], 500, 400)).await;

    assert_eq!(store.purge(9, 9).await.must(), Some(10), "`purge` must give the next expiry");
    assert_eq!(kept().await, [true; 6], "no receipt may be purged early");
    let next = store.purge(20, 3).await.must();
    assert!(next.is_some_and(|next| next <= 20), "`purge` must say that some is left");
    assert!(
        kept().await.iter().filter(|&&kept| kept).count() >= 3,
        "`purge` must keep to its limit"
    );
    assert_eq!(run.purge_all(20).await.must(), Some(21), "`purge` must give the next expiry");
    let left = [false, false, false, false, true, true];
    assert_eq!(kept().await, left, "just the receipts that have expired must be purged");

    assert_eq!(run.purge_all(109).await.must(), Some(110), "`purge` must give a fence's expiry");
    let next = store.purge(120, 3).await.must();
    assert!(next.is_some_and(|next| next <= 120), "`purge` must keep to its limit for fences");
    assert_eq!(run.purge_all(120).await.must(), Some(121), "`purge` must give a fence's expiry");
    for (grain, is_left) in grains.iter().zip(left) {
        let found = run.has_fence(grain, 1).await;
        assert_eq!(found, is_left, "just the fences that have expired must be purged");
    }

    let stored = &grains[0];
    run.make(Change { record: put(1), ..expiring(stored, 0, 0) }).await;
    run.purge_all(END).await.must();
    assert!(run.read(stored).await.is_some(), "a record must never be purged");
}

pub(crate) async fn live_receipts(run: &Run<'_>) {
    let grain = &run.grain("keyed");
    let keeping = |key: u8, expires, receipts_expired_by| {
        let receipts = [(vec![key], Receipt::new(expires, []))].into();
        alone(Change { receipts, receipts_expired_by, ..change(grain, Expected::NoRecord, 1) })
    };
    assert!(run.commit(keeping(1, 500, Some(0))).await, "a key without a receipt must be free");
    assert!(!run.commit(keeping(1, 600, Some(499))).await, "a live receipt must refuse a group");
    assert_eq!(run.receipt(grain, &[1]).await, Some(Receipt::new(500, [])), "it must stay");
    assert!(run.commit(keeping(2, 600, Some(0))).await, "another key's receipt must not count");
    assert!(run.commit(keeping(1, 700, Some(500))).await, "an expired receipt must be replaced");
}
