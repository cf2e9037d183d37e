//! The store. Any [`Store`] can stand behind it, since calls reach that one at a time.

use std::{collections::BTreeSet, sync::Arc};

use actors_core::__private::host::Mutex;
use actors_grains::{
    __private::simulation::{MARKER_TYPE, as_group},
    Store, StoreError,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write,
        admin::AdminStore,
        groups::{Change, Expected, Group, GroupStore},
    },
};
use async_trait::async_trait;

use crate::{
    history::Event,
    world::{Request, Target, World},
};

pub(super) type Outcome<T> = Result<T, StoreError>;

#[derive(Clone)]
pub(crate) struct SharedStore {
    pub(super) world: World,
    pub(super) store: Arc<dyn Store>,
    /// The grain types that have had a reminder.
    pub(crate) reminded: Arc<Mutex<BTreeSet<String>>>,
}

impl SharedStore {
    pub(crate) fn new(world: World, store: Arc<dyn Store>) -> Self {
        Self { world, store, reminded: Arc::default() }
    }

    /// `work` is given the store, and a way to add to the history in the caller's name.
    pub(super) async fn change<
        T: Send + 'static,
        F: Future<Output = Outcome<T>> + Send + 'static,
    >(
        &self,
        request: Request,
        work: impl FnOnce(Arc<dyn Store>, Box<dyn Fn(Event) + Send + Sync>) -> F,
    ) -> Outcome<T> {
        let (store, world) = (Arc::clone(&self.store), self.world.clone());
        let work = |host| work(store, Box::new(move |event| world.lock().record(host, event)));
        self.world.request(request, work).await.map_err(StoreError::new)?
    }

    pub(super) async fn call<T: Send + 'static, F: Future<Output = Outcome<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<dyn Store>) -> F,
    ) -> Outcome<T> {
        self.change(Request::new(Target::Store), |store, _| work(store)).await
    }
}

/// A store that is not shared may leave revisions and fences as they are, which would fence nobody.
async fn claim(
    store: &dyn Store,
    grains: &[GrainId],
    revision: i64,
) -> Outcome<Vec<Option<Record>>> {
    let mut records = store.claim(grains, revision).await?;
    let (mut writes, mut fences) = (Vec::new(), Vec::new());
    for (grain, record) in grains.iter().zip(&mut records).filter(|_| !store.is_shared()) {
        if record.is_none() {
            let fence = Change::new(grain.clone(), Expected::NoRecord, revision);
            fences.push(Group::new(vec![fence], Vec::new()));
        }
        if let Some(old) = record.take_if(|record| record.revision() != revision) {
            *record = Some(Record::new(revision, old.version(), old.data()));
            writes.push(Write::new(grain.clone(), Some(old.revision()), record.clone()));
        }
    }
    if !writes.is_empty() {
        store.write(&writes).await?;
    }
    if let Some(groups) = store.groups().filter(|_| !fences.is_empty()) {
        groups.commit(&fences).await?;
    }
    Ok(records)
}

#[async_trait]
impl Store for SharedStore {
    fn is_shared(&self) -> bool {
        true
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        let (request, grains) = (Request::load(grains.to_vec()), grains.to_vec());
        self.change(request, async move |store, record| {
            let records = claim(&*store, &grains, revision).await?;
            for (grain, state) in grains.into_iter().zip(records.iter().cloned()) {
                record(Event::Load { grain, state });
            }
            Ok(records)
        })
        .await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        let grain = grain.clone();
        self.call(async move |store| store.read(&grain).await).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        let writes = writes.to_vec();
        if writes.iter().all(|write| write.grain().kind() == MARKER_TYPE) {
            return self.call(async move |store| store.write(&writes).await).await;
        }
        let request = Request::commit(writes.iter().map(Write::grain).cloned().collect());
        self.change(request, async move |store, record| {
            let made = store.write(&writes).await?;
            for (write, &is_made) in writes.iter().zip(&made) {
                record(Event::Commit { group: as_group(write), is_made });
            }
            Ok(made)
        })
        .await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        let (kind, after) = (kind.to_owned(), after.map(<[u8]>::to_vec));
        self.call(async move |store| store.keys(&kind, after.as_deref(), limit).await).await
    }

    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Outcome<Vec<(Vec<u8>, Record)>> {
        let (kind, after) = (kind.to_owned(), after.map(<[u8]>::to_vec));
        self.call(async move |store| store.records(&kind, after.as_deref(), limit).await).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        let (grain, name) = (grain.clone(), name.map(str::to_owned));
        self.call(async move |store| store.reminders(&grain, name.as_deref()).await).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        let kinds = Vec::from_iter(kinds.iter().map(ToString::to_string));
        let partitions = partitions.to_vec();
        self.call(async move |store| {
            let kinds = Vec::from_iter(kinds.iter().map(String::as_str));
            store.next_reminders(&kinds, &partitions, limit).await
        })
        .await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.reminded.lock().extend(changes.iter().map(|change| change.grain().kind().to_owned()));
        let request = Request::of_reminders(changes.iter().map(|it| it.grain().clone()).collect());
        let changes = changes.to_vec();
        self.change(request, async move |store, record| {
            let made = store.change_reminders(&changes).await?;
            for (change, &is_made) in changes.into_iter().zip(&made) {
                record(Event::Reminder { change, is_made });
            }
            Ok(made)
        })
        .await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        self.store.groups().map(|_| self as _)
    }

    fn admin(&self) -> Option<&dyn AdminStore> {
        self.store.admin().map(|_| self as _)
    }

    /// The store outlasts each silo, and is closed at the end of the run.
    async fn close(&self) -> Outcome<()> {
        Ok(())
    }
}
