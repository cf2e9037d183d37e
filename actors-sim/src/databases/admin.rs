//! The store's part for the admin API.

use actors_grains::{
    Store,
    store::{
        GrainId,
        admin::{AdminStore, Item, Section},
    },
};
use async_trait::async_trait;

use super::store::{Outcome, SharedStore};

fn inner(store: &dyn Store) -> &dyn AdminStore {
    store.admin().expect("it is offered only if the inner store has it")
}

#[async_trait]
impl AdminStore for SharedStore {
    async fn list(
        &self,
        section: Section,
        after: Option<&Item>,
        limit: usize,
    ) -> Outcome<Vec<Item>> {
        let after = after.cloned();
        self.call(async move |store| inner(&*store).list(section, after.as_ref(), limit).await)
            .await
    }

    async fn erase(&self, grain: &GrainId) -> Outcome<()> {
        let grain = grain.clone();
        self.call(async move |store| inner(&*store).erase(&grain).await).await
    }
}
