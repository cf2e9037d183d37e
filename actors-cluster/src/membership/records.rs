//! The values that pass between a silo and its membership backend.

use std::collections::BTreeMap;

/// What a backend holds for one cluster at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub(super) view: Option<(i64, Vec<u8>)>,
    pub(super) beats: BTreeMap<u64, i64>,
}

impl Snapshot {
    /// Creates a snapshot from the view's tag and bytes, and the heartbeats by member id.
    pub fn new(view: Option<(i64, Vec<u8>)>, beats: BTreeMap<u64, i64>) -> Self {
        Self { view, beats }
    }

    /// The view's tag and bytes, unless the cluster has never had one.
    pub fn view(&self) -> Option<(i64, &[u8])> {
        self.view.as_ref().map(|(tag, bytes)| (*tag, &**bytes))
    }

    pub(crate) fn tag(&self) -> Option<i64> {
        self.view().map(|(tag, _)| tag)
    }

    /// The heartbeat of each member that has one.
    pub fn beats(&self) -> &BTreeMap<u64, i64> {
        &self.beats
    }
}

/// A replacement of the view, to be made only if [`expected`](Self::expected) and
/// [`removed`](Self::removed) match what is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    expected: Option<i64>,
    tag: i64,
    view: Vec<u8>,
    removed: Vec<(u64, Option<i64>)>,
}

impl Change {
    /// Creates a change. Each argument is described at the method of the same name.
    pub fn new(
        expected: Option<i64>,
        tag: i64,
        view: Vec<u8>,
        removed: Vec<(u64, Option<i64>)>,
    ) -> Self {
        Self { expected, tag, view, removed }
    }

    /// The tag that the stored view must have, or `None` if there must be none.
    pub fn expected(&self) -> Option<i64> {
        self.expected
    }

    /// The new view's tag.
    pub fn tag(&self) -> i64 {
        self.tag
    }

    /// The new view: at most 1 MiB.
    pub fn view(&self) -> &[u8] {
        &self.view
    }

    /// The members whose heartbeats are deleted in the same step: at most 32.
    ///
    /// Each id comes with the heartbeat that must be stored for it, or `None` if there must be none.
    pub fn removed(&self) -> &[(u64, Option<i64>)] {
        &self.removed
    }
}
