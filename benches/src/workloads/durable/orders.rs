//! `transaction-orders-{sqlite,postgres,3-silos}`: 200 callers each await one order after another.
//!
//! An order is modelled on the new-order transaction of TPC-C. It reads one of 3,000 customers, takes the next number
//! of one of 100 districts, lowers the stock of 3 to 13 of 10,000 items, and stores a row with its lines. All are drawn
//! evenly, and none aborts. For ours each of those is a grain, so that an order has 5 to 15, and the row is in the
//! district's table. `sql-transaction` does the same to plain tables.
//!
//! Each row starts with a round that is not recorded. In the end the stored orders and sales must be the answered ones.

mod grains;
mod postgres;
mod sqlite;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use self::grains::Grains;
use super::{
    ROUNDS,
    backend::Backend,
    baseline::BASELINE,
    callers::{call_for, long_round},
    silos::CLUSTER,
    wants_any,
};
use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
};

const CUSTOMERS: i64 = 3000;
const DISTRICTS: i64 = 100;
const ITEMS: i64 = 10_000;

pub(super) struct Order {
    customer: i64,
    district: i64,
    /// In rising order, so that `sql-transaction` cannot deadlock. One of each is bought.
    items: Vec<i64>,
}

impl Order {
    fn draw() -> Self {
        let mut items = Vec::from_iter((0..fastrand::u8(3..=13)).map(|_| fastrand::i64(0..ITEMS)));
        items.sort_unstable();
        items.dedup();
        Self { customer: fastrand::i64(0..CUSTOMERS), district: fastrand::i64(0..DISTRICTS), items }
    }
}

pub(super) trait Shop<B>: Send + Sync + 'static {
    fn open(database: &B) -> impl Future<Output = Self> + Send;

    /// Returns once it is durable.
    fn order(&self, order: Order) -> impl Future<Output = ()> + Send;

    /// The orders and the sold items that are stored. Nothing else is called after it.
    fn audit(&self, database: &B) -> impl Future<Output = [i64; 2]> + Send;
}

pub(super) trait HasBaseline: Backend {
    type Baseline: Shop<Self>;
}

fn name(place: &str) -> String {
    format!("transaction-orders-{place}")
}

pub(super) fn is_wanted<B: Backend>(run: &Run) -> bool {
    let names =
        Vec::from_iter([B::NAME].into_iter().chain(B::IS_SHARED.then_some(CLUSTER)).map(name));
    [Ours::NAME, BASELINE].iter().any(|contender| wants_any(run, &names, contender))
}

pub(super) fn measure<B: HasBaseline>(run: &Run, backend: &B) -> Result {
    measure_row::<B, Grains<1>>(run, backend, &name(B::NAME))?;
    if B::IS_SHARED {
        measure_row::<B, Grains<3>>(run, backend, &name(CLUSTER))?;
    }
    Ok(())
}

fn measure_row<B: HasBaseline, S: Shop<B>>(run: &Run, backend: &B, name: &str) -> Result {
    let (runtime, span) = (OpenRuntime::new(Threads::Two), long_round(run));
    let wants =
        |contender| wants_any(run, &[name.to_owned()], contender).then_some((name, contender));
    let ours = wants(Ours::NAME).map(|cell| Sales::<B, S>::open(&runtime, backend, cell));
    let baseline =
        wants(BASELINE).map(|cell| Sales::<B, B::Baseline>::open(&runtime, backend, cell));
    let mut row = Row::new(run, name, Threads::Two).max_rounds(ROUNDS);
    if let Some(sales) = &ours {
        sales.round(span);
        row.add(Ours::NAME, move |_| sales.round(span));
    }
    if let Some(sales) = &baseline {
        sales.round(span);
        row.add(BASELINE, move |_| sales.round(span));
    }
    row.measure()?;
    ours.into_iter().for_each(Sales::check);
    baseline.into_iter().for_each(Sales::check);
    Ok(())
}

/// A shop, and the orders and items that it should have stored.
struct Sales<'a, B, S> {
    runtime: &'a OpenRuntime,
    database: B,
    shop: Arc<(S, [AtomicU64; 2])>,
}

impl<'a, B: Backend, S: Shop<B>> Sales<'a, B, S> {
    fn open(runtime: &'a OpenRuntime, backend: &B, (row, contender): (&str, &str)) -> Self {
        let (backend, name) = (backend.clone(), format!("{row}-{contender}"));
        let (shop, database) = runtime.run(|_| async move {
            let database = backend.create(&name).await;
            (S::open(&database).await, database)
        });
        Self { runtime, database, shop: Arc::new((shop, Default::default())) }
    }

    fn round(&self, span: Duration) -> Cost {
        let shop = Arc::clone(&self.shop);
        let order = move || {
            let (shop, order) = (Arc::clone(&shop), Order::draw());
            async move {
                let (shop, [orders, items]) = &*shop;
                orders.fetch_add(1, Relaxed);
                items.fetch_add(order.items.len() as u64, Relaxed);
                shop.order(order).await;
            }
        };
        self.runtime.run(|tasks| async move {
            let start = Instant::now();
            let orders = call_for(span, &tasks, order).await;
            Cost::time_each(start.elapsed(), orders)
        })
    }

    fn check(self) {
        let Self { runtime, database, shop } = self;
        let answered = shop.1.each_ref().map(|count| count.load(Relaxed) as i64);
        let stored = runtime.run(|_| async move { shop.0.audit(&database).await });
        assert_eq!(stored, answered, "orders or sales were lost or repeated");
    }
}
