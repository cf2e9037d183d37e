//! Short-lived records by which two silos find out whether they share a store.
//!
//! One silo writes a record under a random key, and the other looks for it. An id that stayed in the
//! store would prove nothing, since a dump copies it.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use tokio::runtime::Handle;

use super::WeakSilo;
use crate::{
    StoreError,
    persistence::Storage,
    store::{GrainId, MARKER_TYPE, Record, Write},
    sys,
};

/// MessagePack's nil.
const DATA: [u8; 1] = [0xc0];

/// A record that this silo has written. Dropping it removes the record in the background.
pub struct Marker {
    id: i64,
    /// `None` once the record is removed.
    storage: Option<Arc<Storage>>,
    runtime: Handle,
}

fn grain_of(marker: i64) -> GrainId {
    GrainId::new(MARKER_TYPE, rmp_serde::to_vec(&marker).expect("a number can be encoded"))
}

async fn write(storage: &Storage, write: Write) -> Result<(), StoreError> {
    storage.call(|store| async move { store.write(&[write]).await }).await.map(drop)
}

/// A record that is left behind takes a few bytes, and is never read again.
async fn remove(storage: Arc<Storage>, marker: i64) {
    let _harmless = write(&storage, Write::new(grain_of(marker), Some(marker), None)).await;
}

impl Marker {
    /// What another silo gives to [`WeakSilo::has_marker`].
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Removes the record now.
    pub async fn remove(mut self) {
        if let Some(storage) = self.storage.clone() {
            remove(storage, self.id).await;
            self.storage = None;
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        if let Some(storage) = self.storage.take() {
            self.runtime.spawn(remove(storage, self.id));
        }
    }
}

impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Marker").field(&self.id).finish()
    }
}

impl WeakSilo {
    fn storage(&self) -> Result<Arc<Storage>, StoreError> {
        let storage = self.silo.upgrade().and_then(|silo| silo.storage.clone());
        storage.ok_or_else(|| StoreError::new("the silo has no store"))
    }

    /// Writes a new marker to the silo's store.
    ///
    /// # Errors
    ///
    /// If there is no store, or it fails.
    pub async fn write_marker(&self) -> Result<Marker, StoreError> {
        let (storage, id) = (self.storage()?, sys::new_revision());
        let marker = Marker { id, storage: Some(Arc::clone(&storage)), runtime: Handle::current() };
        write(&storage, Write::new(grain_of(id), None, Some(Record::new(id, 1, DATA)))).await?;
        Ok(marker)
    }

    /// Reads from the store. After a failed commit it writes instead, until that works.
    ///
    /// # Errors
    ///
    /// If there is no store, or it fails.
    pub async fn probe_store(&self) -> Result<(), StoreError> {
        let storage = self.storage()?;
        if !storage.has_failed_write.load(Relaxed) {
            return self.has_marker(0).await.map(drop);
        }
        let _marker = self.write_marker().await?;
        storage.has_failed_write.store(false, Relaxed);
        Ok(())
    }

    /// Whether the silo's store holds that marker.
    ///
    /// # Errors
    ///
    /// If there is no store, or it fails.
    pub async fn has_marker(&self, marker: i64) -> Result<bool, StoreError> {
        let (storage, grain) = (self.storage()?, grain_of(marker));
        Ok(storage.call(|store| async move { store.read(&grain).await }).await?.is_some())
    }
}
