//! The grains: products, and customers with a table and a reminder.

use std::time::Duration;

use actors_grains::{SiloBuilder, Table, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sales {
    views: u64,
    sold: u64,
}

#[derive(Actor, Grain)]
#[grain(name = "product")]
pub(crate) struct Product {
    #[state]
    sales: Stored<Sales>,
}

#[handlers]
impl Product {
    pub(crate) fn view(&mut self) {
        self.sales.views += 1;
    }

    fn sell(&mut self, units: u64) {
        assert!(units > 0, "an order of nothing");
        self.sales.sold += units;
    }
}

#[derive(Actor, Grain)]
#[grain(name = "customer", key = u32)]
pub(crate) struct Customer {
    #[state]
    orders: Stored<u64>,
    latest: Table<u64, (String, u64)>,
}

#[handlers]
impl Customer {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        cx.remind("newsletter", Schedule::every(Duration::from_secs(3600))).await
    }

    #[on_reminder]
    fn send_newsletter(&mut self) {}

    pub(crate) fn order(&mut self, product: String, units: u64, cx: &Context<Self>) {
        cx.send(cx.grain::<Product>(&product).sell(units));
        self.latest.insert(*self.orders % 20, &(product, units));
        *self.orders += 1;
    }
}

pub(crate) fn builder() -> SiloBuilder {
    Silo::builder()
        .store(MemoryStore::new())
        .grain(|sales, _| Product { sales })
        .grain(|orders, cx| Customer { orders, latest: cx.table("latest") })
}
