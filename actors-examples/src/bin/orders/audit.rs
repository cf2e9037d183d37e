//! Checks the stored wallets and stock against the stored orders.

use std::collections::BTreeMap;

use actors_grains::prelude::*;

use crate::{
    Result,
    checkout::{BUDGET, Order, Stock, Wallet, supply_of},
};

async fn read_all<G: Grain<Key: Ord>>(silo: &Silo) -> Result<BTreeMap<G::Key, G::State>> {
    let (mut scan, mut states) = (silo.scan::<G>(), BTreeMap::new());
    while let Some(page) = scan.next_page().await? {
        states.extend(page.into_iter().collect::<Result<Vec<_>, _>>()?);
    }
    Ok(states)
}

/// Gives the total of each order. No checkout may be under way, since a scan is no transaction.
pub(crate) async fn audit(silo: &Silo) -> Result<BTreeMap<u64, u64>> {
    let (mut totals, mut spent, mut sold) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (cart, total) in read_all::<Order>(silo).await?.into_values().flatten() {
        totals.insert(cart.order, total);
        *spent.entry(cart.customer).or_default() += total;
        for (product, count) in cart.lines {
            *sold.entry(product).or_default() += count;
        }
    }
    if read_all::<Wallet>(silo).await? != spent || spent.values().any(|cents| *cents > BUDGET) {
        return Err("a wallet was charged for something other than its orders, or overdrawn".into());
    }
    if read_all::<Stock>(silo).await? != sold
        || sold.iter().any(|(product, count)| *count > supply_of(*product))
    {
        return Err("a product has left the stock without an order, or was oversold".into());
    }
    Ok(totals)
}
