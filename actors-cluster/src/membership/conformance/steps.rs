//! What each call does when it is alone.

use super::{Change, Snapshot, Subject};

pub(super) async fn views(it: Subject<'_>) {
    assert!(!it.change(Some(0), 1, &[]).await, "a change that expects a view needs one");
    assert_eq!(it.read().await, Snapshot::default(), "an unknown cluster must be empty");
    it.create(0, &[]).await;
    for wrong in [None, Some(1), Some(-1)] {
        assert!(!it.change(wrong, 2, &[]).await, "a change needs the expected tag");
    }
    it.holds(0, &[], "a refused change must write nothing").await;
    for (old, new) in [(0, -5), (-5, -5), (-5, 0)] {
        assert!(it.change(Some(old), new, &[]).await, "tags must be compared only for equality");
        it.holds(new, &[], "a change must replace the view").await;
    }
}

pub(super) async fn beats(it: Subject<'_>) {
    assert!(!it.beat(0, 1, 1).await, "a beat needs a view");
    it.create(5, &[(10, 7)]).await;
    for wrong in [4, 6] {
        assert!(!it.beat(wrong, 10, 8).await, "a beat needs the view's tag");
    }
    it.holds(5, &[(10, 7)], "a refused beat must write nothing").await;
    for beat in [3, 3, -1, 0] {
        assert!(it.beat(5, 1, beat).await, "a beat may be any number");
        it.holds(5, &[(1, beat), (10, 7)], "a beat must set only its member's heartbeat").await;
    }
    assert!(it.change(Some(5), 6, &[]).await, "a beat must not hinder a change");
    it.holds(6, &[(1, 0), (10, 7)], "a change must keep the heartbeats it does not remove").await;
}

pub(super) async fn removals(it: Subject<'_>) {
    let promise = "a removal needs the stored beat";
    assert!(!it.change(None, 1, &[(1, Some(0))]).await, "{promise}");
    assert!(it.change(None, 1, &[(1, None)]).await, "a member without a beat can be removed");
    let beats = [(1, 0), (2, 5), (10, 5)];
    for (member, beat) in beats {
        assert!(it.beat(1, member, beat).await, "a beat with the view's tag must be made");
    }
    for wrong in [(1, None), (1, Some(1)), (1, Some(-1)), (3, Some(0))] {
        for removed in [[(2, Some(5)), wrong], [wrong, (2, Some(5))]] {
            assert!(!it.change(Some(1), 2, &removed).await, "{promise}");
        }
    }
    assert!(!it.change(Some(9), 2, &[(2, Some(5))]).await, "a change needs the expected tag");
    it.holds(1, &beats, "a refused change must write nothing").await;
    let removed = [(1, Some(0)), (2, Some(5)), (3, None)];
    assert!(it.change(Some(1), 2, &removed).await, "a change whose conditions hold must be made");
    it.holds(2, &[(10, 5)], "a change must delete just the heartbeats it removes").await;
}

pub(super) async fn extremes(it: Subject<'_>) {
    let members = [0, 1 << 63, (1 << 63) - 1].into_iter().chain(u64::MAX - 28..=u64::MAX);
    let beats: Vec<_> = members.zip([i64::MIN, i64::MAX].into_iter().cycle()).collect();
    it.create(i64::MAX, &beats).await;
    it.holds(i64::MAX, &beats, "numbers must keep all 64 bits").await;
    assert!(!it.beat(i64::MAX - 1, 0, 0).await, "tags must be compared in all 64 bits");
    let nearly = [(0, Some(i64::MIN + 1))];
    assert!(!it.change(Some(i64::MAX), 0, &nearly).await, "beats must be compared in all 64 bits");

    let mut random = fastrand::Rng::with_seed(1);
    let largest: Vec<_> = (0..1 << 20).map(|_| random.u8(..)).collect();
    let removed = beats.iter().map(|&(member, beat)| (member, Some(beat))).collect();
    let promise = "a change may hold a view of 1 MiB and 32 removals";
    let change = Change::new(Some(i64::MAX), i64::MIN, largest.clone(), removed);
    assert!(it.apply(change).await, "{promise}");
    assert!(it.read().await == Snapshot::new(Some((i64::MIN, largest)), [].into()), "{promise}");

    let promise = "an empty view is still a view";
    assert!(it.apply(Change::new(Some(i64::MIN), 0, vec![], vec![])).await, "{promise}");
    assert_eq!(it.read().await.view(), Some((0, &[][..])), "{promise}");
}

pub(super) async fn names(it: Subject<'_>) {
    let endings = [
        "", "a", "A", "a ", "/", "//", "%2F", "%", "_", "/tag", "/view", "/beat-1", "/../a", "/.",
        "'; --", "\"", "\\", "\0", "\n", "\u{e9}", "e\u{301}", "店", "متجر", "🛒",
    ];
    let longest = ['a', 'b'].map(|last| format!("{:/<127}{last}", it.name));
    let names = endings.iter().map(|ending| format!("{}{ending}", it.name)).chain(longest);
    let names = names.chain(["/", ".", "..", "'"].map(String::from));
    let clusters: Vec<_> = names.map(|name| Subject { backend: it.backend, name }).collect();

    let promise = |cluster: &Subject<'_>| format!("the name {:?} must stand alone", cluster.name);
    for (tag, cluster) in (0..).zip(&clusters) {
        // The shortest names can be left from an earlier run, which wrote the same.
        let left = cluster.read().await.view().is_some() && cluster.name.len() <= 2;
        let made = cluster.change(left.then_some(tag), tag, &[]).await;
        assert!(made && cluster.beat(tag, tag as u64, tag).await, "{}", promise(cluster));
    }
    for (tag, cluster) in (0..).zip(&clusters) {
        cluster.holds(tag, &[(tag as u64, tag)], &promise(cluster)).await;
    }
}
