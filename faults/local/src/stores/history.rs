//! What the writers were told, and whether the store agrees.

use std::collections::{HashMap, HashSet};

use actors_grains::Store;
use anyhow::{Result, ensure};

use super::list::{List, Receipt, start_silo};
use crate::verdict::{broken, must};

#[derive(Default)]
pub(super) struct History {
    pub(super) answered: Vec<(u64, Receipt)>,
    /// Entries whose call failed, and was said not to have run.
    pub(super) refused: Vec<u64>,
}

impl History {
    /// Reads every list through a store that has seen none of the writes, and closes that.
    pub(super) async fn audit(&self, store: impl Store) -> Result<()> {
        let silo = start_silo(store).await?;
        let (mut keys, mut lists) = (silo.keys::<List>(), HashMap::new());
        while let Some(page) = keys.next_page().await.map_err(broken)? {
            for key in page {
                lists.insert(key, silo.peek::<List>(key).await.map_err(broken)?);
            }
        }
        silo.shutdown().await.map_err(broken)?;

        let at = |Receipt { key, place }| lists.get(&key)?.as_ref()?.get(place);
        let lost = self.answered.iter().filter(|(entry, receipt)| at(*receipt) != Some(entry));
        let (lost, answered) = (lost.count(), self.answered.len());
        must!(lost == 0, "{lost} of {answered} answered writes are lost");
        let mut stored = HashSet::new();
        for entry in lists.values().flatten().flatten() {
            must!(stored.insert(entry), "entry {entry} is stored twice");
        }
        for entry in &self.refused {
            must!(!stored.contains(entry), "entry {entry} is stored, and was said not to have run");
        }
        ensure!(answered > 0, "no write was answered");
        Ok(())
    }
}
