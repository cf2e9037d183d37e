//! The grains of a shop, and a checkout that changes all of them or none.

use std::fmt;

use actors_grains::{SiloBuilder, prelude::*};
use serde::{Deserialize, Serialize};

/// What each customer has to spend, in cents.
pub(crate) const BUDGET: u64 = 200_000;

pub(crate) fn price_of(product: u32) -> u64 {
    100 + 50 * u64::from(product)
}

/// How many of a product there are to sell.
pub(crate) fn supply_of(product: u32) -> u32 {
    10 + product * product * 10
}

/// A request to buy. A customer who gets no answer sends the same one again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cart {
    pub(crate) order: u64,
    pub(crate) customer: u32,
    /// Each product, and how many of it.
    pub(crate) lines: Vec<(u32, u32)>,
}

/// Gives the total that was charged.
pub(crate) async fn check_out(silo: &Silo, cart: &Cart) -> Result<u64, Refusal> {
    let wallet = silo.grain::<Wallet>(cart.customer);
    let order = silo.grain::<Order>(cart.order);
    let stocks: Vec<_> =
        cart.lines.iter().map(|(product, _)| silo.grain::<Stock>(product)).collect();
    silo.transaction((&wallet, &order, &stocks))
        .once(cart.order)
        .run(async |tx| {
            let mut total = 0;
            for (stock, (_, count)) in stocks.iter().zip(&cart.lines) {
                total += tx.call(stock.sell(*count)).await??;
            }
            tx.call(wallet.pay(total)).await??;
            tx.call(order.place(cart.clone(), total)).await?;
            Ok(total)
        })
        .await?
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Refusal {
    SoldOut,
    TooLittleMoney,
    /// It is safe to send the request again.
    Failed(AskError),
}

impl From<AskError> for Refusal {
    fn from(error: AskError) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SoldOut => f.write_str("sold out"),
            Self::TooLittleMoney => f.write_str("too little money"),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

#[derive(Actor, Grain)]
#[grain(name = "wallet", key = u32)]
pub(crate) struct Wallet {
    #[state]
    spent: Stored<u64>,
}

#[handlers]
impl Wallet {
    fn pay(&mut self, cents: u64) -> Result<(), Refusal> {
        if *self.spent + cents > BUDGET {
            return Err(Refusal::TooLittleMoney);
        }
        *self.spent += cents;
        Ok(())
    }
}

#[derive(Actor, Grain)]
#[grain(name = "stock", key = u32)]
pub(crate) struct Stock {
    #[state]
    sold: Stored<u32>,
}

#[handlers]
impl Stock {
    /// Gives their price.
    fn sell(&mut self, count: u32, cx: &Context<Self>) -> Result<u64, Refusal> {
        if *self.sold + count > supply_of(*cx.key()) {
            return Err(Refusal::SoldOut);
        }
        *self.sold += count;
        Ok(u64::from(count) * price_of(*cx.key()))
    }
}

#[derive(Actor, Grain)]
#[grain(name = "order", key = u64)]
pub(crate) struct Order {
    /// The cart, and what was charged for it.
    #[state]
    placed: Stored<Option<(Cart, u64)>>,
}

#[handlers]
impl Order {
    fn place(&mut self, cart: Cart, total: u64) {
        *self.placed = Some((cart, total));
    }
}

pub(crate) fn register(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|spent, _| Wallet { spent })
        .grain(|sold, _| Stock { sold })
        .grain(|placed, _| Order { placed })
}
