//! The end of a run: a new silo delivers what is left, repeats every key, and reads the books for the judge.

use std::collections::BTreeMap;

use actors_grains::{Store, prelude::*};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    account::{Account, Entry},
    delivery::await_empty_inboxes,
    error::{Result, broken},
    intermediaries::Escrow,
    journal::{History, PATIENCE},
    judge::{self, Figures, Ledger, calls::by_order},
    load::call,
    uncertain_store::UncertainStore,
    with_grains,
};

/// Judges a run whose silos have all ended. Closes the store.
pub async fn audit(store: impl Store, history: &mut History) -> Result<Figures> {
    let journal = history.journal.clone();
    let store = UncertainStore::new(store, &journal);
    let silo = with_grains(Silo::builder()).store(store.clone()).start().await.map_err(broken)?;
    // Before any call, so that the sweep has to find every inbox.
    await_empty_inboxes(&store).await?;

    let calls = by_order(history.events()?).into_values();
    let keyed = calls.filter(|calls| calls.order.is_keyed && calls.may_have_run());
    let repeats = stream::iter(keyed).map(|calls| call(&silo, &journal, calls.order, PATIENCE));
    repeats.buffer_unordered(64).try_for_each(async |_| Ok(())).await.map_err(broken)?;
    await_empty_inboxes(&store).await?;

    let mut ledgers = BTreeMap::new();
    for (key, books) in scan::<Account>(&silo).await? {
        ledgers.insert(key, Ledger { books, history: read_history(&silo, key).await? });
    }
    let escrows = scan::<Escrow>(&silo).await?;
    silo.shutdown().await.map_err(broken)?;
    judge::judge(&ledgers, &escrows, history.events()?)
}

async fn scan<G: Grain>(silo: &Silo) -> Result<Vec<(G::Key, G::State)>> {
    let (mut pages, mut items) = (silo.scan::<G>(), Vec::new());
    while let Some(page) = pages.next_page().await.map_err(broken)? {
        for item in page {
            items.push(item.map_err(broken)?);
        }
    }
    Ok(items)
}

async fn read_history(silo: &Silo, key: u64) -> Result<Vec<Entry>> {
    let (account, mut history) = (silo.grain::<Account>(key), Vec::new());
    loop {
        let page =
            account.statement(history.len() as u64).await.map_err(broken)?.map_err(broken)?;
        if page.is_empty() {
            return Ok(history);
        }
        for (place, entry) in page {
            if place != history.len() as u64 {
                return Err(broken(format!("account {key} lacks its entry {}", history.len())));
            }
            history.push(entry);
        }
    }
}
