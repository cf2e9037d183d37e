//! Customers, districts and items as grains, with a transaction for each order and every default on.

use actors_grains::{SiloBuilder, Table, prelude::*};
use futures::future::{try_join, try_join_all};

use super::{CUSTOMERS, DISTRICTS, ITEMS, Order, Shop};
use crate::workloads::durable::{backend::Backend, silos::Silos};

const AT_ONCE: usize = 1000;

#[derive(Actor, Grain)]
#[grain(name = "customer", key = i64)]
struct Customer(#[state] Stored<i64>);

#[handlers]
impl Customer {
    fn open(&mut self) {
        *self.0 = 5;
    }

    fn discount(&self) -> i64 {
        *self.0
    }
}

#[derive(Actor, Grain)]
#[grain(name = "district", key = i64)]
struct District {
    #[state]
    next: Stored<i64>,
    orders: Table<i64, (i64, i64, Vec<i64>)>,
}

#[handlers]
impl District {
    fn add_order(&mut self, customer: i64, discount: i64, items: Vec<i64>) {
        self.orders.insert(*self.next, &(customer, discount, items));
        *self.next += 1;
    }

    async fn orders(&self) -> Result<i64, AskError> {
        Ok(self.orders.range(..).await?.len() as i64)
    }
}

/// How many have been sold.
#[derive(Actor, Grain)]
#[grain(name = "stock", key = i64)]
struct Stock(#[state] Stored<i64>);

#[handlers]
impl Stock {
    fn sell(&mut self, count: i64) {
        *self.0 += count;
    }
}

fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|discount, _| Customer(discount))
        .grain(|next, cx| District { next, orders: cx.table("orders") })
        .grain(|sold, _| Stock(sold))
}

pub(super) struct Grains<const SILOS: usize>(Silos);

impl<B: Backend, const SILOS: usize> Shop<B> for Grains<SILOS> {
    async fn open(database: &B) -> Self {
        let silos = Silos::start(SILOS, database, grains).await;
        for first in (0..ITEMS).step_by(AT_ONCE) {
            let keys = |end| (first..end).take(AT_ONCE);
            let stocks =
                Vec::from_iter(keys(ITEMS).map(|key| silos.any().grain::<Stock>(key).sell(0)));
            let customers = Vec::from_iter(
                keys(CUSTOMERS).map(|key| silos.any().grain::<Customer>(key).open()),
            );
            try_join(try_join_all(stocks), try_join_all(customers))
                .await
                .expect("the grains reply");
        }
        Self(silos)
    }

    async fn order(&self, order: Order) {
        let silo = self.0.any();
        let (customer, district) =
            (silo.grain::<Customer>(order.customer), silo.grain::<District>(order.district));
        let stocks = Vec::from_iter(order.items.iter().map(|item| silo.grain::<Stock>(item)));
        let transaction = silo.transaction((&customer, &district, &stocks)).run(async |tx| {
            let sales = Vec::from_iter(stocks.iter().map(|stock| tx.call(stock.sell(1))));
            let (discount, _) = try_join(tx.call(customer.discount()), try_join_all(sales)).await?;
            tx.call(district.add_order(order.customer, discount, order.items.clone())).await
        });
        transaction.await.expect("the transaction ends").expect("it is committed");
    }

    /// In a silo that has only what is stored.
    async fn audit(&self, database: &B) -> [i64; 2] {
        self.0.shutdown().await;
        let (silos, mut counts) = (Silos::start(1, database, grains).await, [0; 2]);
        for district in 0..DISTRICTS {
            let orders = silos.any().grain::<District>(district).orders().await;
            counts[0] += orders.expect("the grain replies").expect("the store reads");
        }
        let mut stocks = silos.any().scan::<Stock>();
        while let Some(page) = stocks.next_page().await.expect("the store reads") {
            counts[1] += page.into_iter().map(|stock| stock.expect("it is a count").1).sum::<i64>();
        }
        silos.shutdown().await;
        counts
    }
}
