//! An operator's writes, which are made while the grain has no incarnation.

use std::sync::{Arc, Weak};

use actors_core::{__private::host::CallError, ErrorKind};

use super::{Storage, groups_of};
use crate::{
    Store, StoreError,
    error::unsupported,
    persistence::pipeline::as_group,
    store::{GrainId, Record, ReminderChange, Write},
};

fn in_doubt(error: StoreError) -> CallError {
    CallError::maybe_run(ErrorKind::Storage).because(error)
}

impl Storage {
    /// Refuses a deletion that could not be complete.
    pub(crate) fn check_erasable(&self) -> Result<(), CallError> {
        if self.has_groups
            && self.store.lock().as_ref().is_some_and(|store| store.admin().is_none())
        {
            return Err(unsupported(
                "the store's `admin()` is `None`, so it cannot delete messages and receipts; a wrapper must forward it",
            ));
        }
        Ok(())
    }

    /// Removes a grain's inbox, delayed messages and receipts.
    pub(crate) async fn erase(&self, grain: &GrainId) -> Result<(), CallError> {
        let erase = |store: Arc<dyn Store>| async move {
            match store.admin() {
                Some(admin) => admin.erase(grain).await,
                None => Ok(()),
            }
        };
        self.call(erase).await.map_err(in_doubt)
    }

    /// For a silo that has no scheduler. The grain's type may have had reminders once.
    pub(crate) async fn erase_reminders(&self, grain: &GrainId) -> Result<(), CallError> {
        let erase = |store: Arc<dyn Store>| async move {
            for reminder in store.reminders(grain, None).await? {
                store
                    .change_reminders(&[ReminderChange::remove(grain.clone(), reminder.name())])
                    .await?;
            }
            Ok(())
        };
        self.call(erase).await.map_err(in_doubt)
    }

    /// Replaces the record that was `claimed`. With `None` it deletes that, and clears the grain's tables.
    pub(crate) async fn overwrite(
        &self,
        grain: &GrainId,
        claimed: Option<Record>,
        record: Option<Record>,
    ) -> Result<(), CallError> {
        let write = Write::new(grain.clone(), claimed.map(|claimed| claimed.revision()), record);
        let made = if self.has_groups {
            let mut groups = [as_group(&write)];
            groups[0].changes[0].clears_tables = write.record().is_none();
            let commit = |store: Arc<dyn Store>| {
                let groups = &groups;
                async move { groups_of(&*store)?.commit(groups).await }
            };
            let made = self.call_for_each(1, commit).await;
            if made[0].is_err() {
                self.fence_before_next_load(grain);
            }
            if let Some(listener) = self.listener.get().and_then(Weak::upgrade) {
                listener.after_commit(&groups, &made);
            }
            made
        } else {
            self.call_for_each(1, |store| async move { store.write(&[write]).await }).await
        };
        match made[0].clone().map_err(in_doubt)? {
            true => Ok(()),
            false => Err(in_doubt(StoreError::new("another writer has changed its record"))),
        }
    }
}
