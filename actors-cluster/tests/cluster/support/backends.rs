//! Membership that can fail, and a store that silos can share.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use actors_cluster::{
    Membership, MembershipError, MemoryMembership,
    membership::{Change, Snapshot},
};
use actors_grains::{
    MemoryStore, Store, StoreError,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write, groups::GroupStore},
};
use async_trait::async_trait;

#[derive(Clone, Default)]
pub(crate) struct Switch(Arc<AtomicBool>);

impl Switch {
    pub(crate) fn cut(&self) {
        self.0.store(true, SeqCst);
    }

    pub(crate) fn mend(&self) {
        self.0.store(false, SeqCst);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Backend {
    data: Arc<Mutex<MemoryMembership>>,
    pub(crate) for_all: Switch,
    for_one: Switch,
    /// While it is cut, a change is made but its reply is held back.
    pub(crate) change_replies: Switch,
    beats: Arc<AtomicUsize>,
}

impl Backend {
    pub(crate) fn behind(&self, switch: &Switch) -> Self {
        Self { for_one: switch.clone(), ..self.clone() }
    }

    pub(crate) fn wipe(&self) {
        *self.data.lock().unwrap() = MemoryMembership::new();
    }

    /// What a dump holds.
    pub(crate) async fn dump(&self) -> MemoryMembership {
        let (snapshot, dump) = (self.reach().unwrap().read("test").await.unwrap(), <_>::default());
        let (tag, view) = snapshot.view().unwrap();
        let view = Change::new(None, tag, view.to_vec(), Vec::new());
        assert!(MemoryMembership::change(&dump, "test", &view).await.unwrap());
        for (member, beat) in snapshot.beats() {
            assert!(dump.beat("test", tag, *member, *beat).await.unwrap());
        }
        dump
    }

    pub(crate) fn restore(&self, dump: MemoryMembership) {
        *self.data.lock().unwrap() = dump;
    }

    /// Waits until this many more heartbeats have been tried.
    pub(crate) async fn beats(&self, more: usize) {
        let goal = self.beats.load(SeqCst) + more;
        super::until(|| self.beats.load(SeqCst) >= goal).await;
    }

    fn reach(&self) -> Result<MemoryMembership, MembershipError> {
        match self.for_all.0.load(SeqCst) || self.for_one.0.load(SeqCst) {
            true => Err(MembershipError::new("cut off")),
            false => Ok(self.data.lock().unwrap().clone()),
        }
    }
}

#[async_trait]
impl Membership for Backend {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        self.reach()?.read(cluster).await
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        self.beats.fetch_add(1, SeqCst);
        self.reach()?.beat(cluster, tag, member, beat).await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let reply = self.reach()?.change(cluster, change).await;
        super::until(|| !self.change_replies.0.load(SeqCst)).await;
        reply
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedStore(MemoryStore, Switch, Switch);

impl SharedStore {
    /// The same data, which cannot be read or written while that switch is cut.
    pub(crate) fn behind(&self, reads: &Switch, writes: &Switch) -> Self {
        Self(self.0.clone(), reads.clone(), writes.clone())
    }
}

#[async_trait]
impl Store for SharedStore {
    fn is_shared(&self) -> bool {
        true
    }

    async fn claim(
        &self,
        grains: &[GrainId],
        revision: i64,
    ) -> Result<Vec<Option<Record>>, StoreError> {
        self.0.claim(grains, revision).await
    }

    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError> {
        if self.1.0.load(SeqCst) {
            return Err(StoreError::new("cut off"));
        }
        self.0.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError> {
        if self.2.0.load(SeqCst) {
            return Err(StoreError::new("no room"));
        }
        self.0.write(writes).await
    }

    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError> {
        self.0.keys(kind, after, limit).await
    }

    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        self.0.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        self.0.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError> {
        self.0.change_reminders(changes).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        Some(&self.0)
    }

    fn admin(&self) -> Option<&dyn actors_grains::store::admin::AdminStore> {
        Some(&self.0)
    }

    /// Other silos still use it.
    async fn close(&self) -> Result<(), StoreError> {
        Ok(())
    }
}
