//! Fences the grains that are *in doubt*: a group of theirs may have been made, or may yet be.
//!
//! Before such a grain is loaded again, its revision is replaced by a group that changes nothing else. No lost
//! group expects the new one, so none can land behind the load.
//!
//! A grain that is next loaded by another silo needs none of this. Silos share only a store whose `claim` fences.

use std::time::Duration;

use actors_core::__private::host::Mutex;
use tokio::time::Instant;

use super::{Storage, groups_of};
use crate::{
    Store, StoreError,
    persistence::pipeline::new_change,
    store::{
        GrainId, Record,
        groups::{Expected, Group, RecordChange},
    },
    sys::{self, HashMap},
};

/// No store is still at work on a commit after this long.
const LATEST_LANDING: Duration = Duration::from_secs(3600);

/// Each with the time at which its group was given up.
#[derive(Default)]
pub(super) struct GrainsInDoubt(Mutex<HashMap<GrainId, Instant>>);

fn fence((grain, record): (&GrainId, Option<Record>)) -> Group {
    let expected = record.map_or(Expected::NoRecord, |record| Expected::Record(record.revision()));
    Group::new(vec![new_change(grain.clone(), expected, RecordChange::Keep)], Vec::new())
}

impl Storage {
    /// Call if the outcome of a group is unknown, before its grain can load again.
    pub(in crate::persistence) fn fence_before_next_load(&self, grain: &GrainId) {
        let (mut in_doubt, now) = (self.in_doubt.0.lock(), Instant::now());
        if in_doubt.len() == in_doubt.capacity() {
            in_doubt.retain(|_, since| now - *since < LATEST_LANDING);
            let left = in_doubt.len();
            in_doubt.reserve(left);
        }
        in_doubt.insert(grain.clone(), now);
    }

    pub(super) async fn fence_grains_in_doubt(
        &self,
        store: &dyn Store,
        grains: &[GrainId],
    ) -> Result<(), StoreError> {
        // A fence is refused if a lost group lands just before it. There may be another behind that one.
        loop {
            let left: Vec<_> = {
                let in_doubt = self.in_doubt.0.lock();
                grains.iter().filter(|grain| in_doubt.contains_key(grain)).cloned().collect()
            };
            if left.is_empty() {
                return Ok(());
            }
            let records = store.claim(&left, sys::new_revision()).await?;
            let fences = Vec::from_iter(left.iter().zip(records).map(fence));
            let made = groups_of(store)?.commit(&fences).await?;
            for (grain, _) in left.iter().zip(made).filter(|(_, is_made)| *is_made) {
                self.in_doubt.0.lock().remove(grain);
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}
