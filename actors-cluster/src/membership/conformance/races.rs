//! That each call is one atomic step.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use futures::future::{join, join_all, poll_immediate};
use tokio::task::yield_now;

use super::{Subject, snapshot};

pub(super) async fn changes(it: Subject<'_>) {
    let mut expected = None;
    for round in 0..8 {
        let tags = round * 10..round * 10 + 4;
        let made = join_all(tags.clone().map(|tag| it.change(expected, tag, &[]))).await;
        let winners: Vec<_> =
            tags.zip(made).filter_map(|(tag, made)| made.then_some(tag)).collect();
        assert_eq!(winners.len(), 1, "exactly one of several racing changes must be made");
        it.holds(winners[0], &[], "the view must be that of the change that won").await;
        expected = Some(winners[0]);
    }
}

pub(super) async fn beats(it: Subject<'_>) {
    it.create(1, &[]).await;
    let beats: Vec<_> = (0..16).zip(100..).collect();
    let made = join_all(beats.iter().map(|&(member, beat)| it.beat(1, member, beat))).await;
    assert!(!made.contains(&false), "members' beats must not hinder each other");
    it.holds(1, &beats, "racing beats must all be kept").await;
}

/// If both were made, an evicted silo would hold a permit.
pub(super) async fn beat_and_eviction(it: Subject<'_>) {
    let promise = "of a beat and a removal that depends on it, exactly one must be made";
    it.create(0, &[]).await;
    for tag in 0..48 {
        let old = (tag % 2 == 0).then_some(1);
        if let Some(old) = old {
            assert!(it.beat(tag, 7, old).await, "a beat with the view's tag must be made");
        }
        let beat = async {
            pause(tag / 2 % 4).await;
            it.beat(tag, 7, 2).await
        };
        let evict = async {
            pause(tag / 8 % 3).await;
            it.change(Some(tag), tag + 1, &[(7, old)]).await
        };
        let (beaten, evicted) = join(beat, evict).await;
        assert_ne!(beaten, evicted, "{promise}");
        assert!(evicted || it.change(Some(tag), tag + 1, &[(7, Some(2))]).await, "{promise}");
        it.holds(tag + 1, &[], promise).await;
    }
}

pub(super) async fn reads(it: Subject<'_>) {
    it.create(0, &[]).await;
    let done = AtomicBool::new(false);
    // While the tag is n, only member n can have a heartbeat.
    let write = async {
        for tag in 0..40 {
            let member = tag as u64;
            assert!(it.beat(tag, member, 1).await, "a read must not hinder a beat");
            pause(tag % 3).await;
            let made = it.change(Some(tag), tag + 1, &[(member, Some(1))]).await;
            assert!(made, "a read must not hinder a change");
        }
        done.store(true, Relaxed);
    };
    let read = async {
        let mut newest = 0;
        while !done.load(Relaxed) {
            let seen = it.read().await;
            let tag = seen.view().map_or(-1, |(tag, _)| tag);
            assert!(tag >= newest, "a read must not go back in time");
            let whole = [snapshot(tag, &[]), snapshot(tag, &[(tag as u64, 1)])].contains(&seen);
            assert!(whole, "a read must show one moment, not {seen:?}");
            newest = tag;
            yield_now().await;
        }
    };
    join(write, read).await;
}

pub(super) async fn dropped_change(it: Subject<'_>, polls: u32) {
    it.create(1, &[(7, 1)]).await;
    {
        let mut change = pin!(it.change(Some(1), 2, &[(7, Some(1))]));
        for _ in 0..polls {
            if poll_immediate(&mut change).await.is_some() {
                break;
            }
            yield_now().await;
        }
    }
    let seen = it.read().await;
    let whole = [snapshot(1, &[(7, 1)]), snapshot(2, &[])].contains(&seen);
    assert!(whole, "a dropped change must be made wholly or not at all, not as {seen:?}");
    it.change(Some(1), 2, &[(7, Some(1))]).await;
    it.holds(2, &[], "a dropped change must not hinder the next").await;
}

async fn pause(turns: i64) {
    for _ in 0..turns {
        yield_now().await;
    }
}
