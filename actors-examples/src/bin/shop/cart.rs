//! One grain for each customer, and the steps of a checkout.

use std::{mem, time::Duration};

use actors_examples::inventory::{InventoryHandle, Items};
use actors_grains::prelude::*;

use crate::{audit::AuditHandle, error::ShopError};

pub(crate) const PAYMENT_TIMEOUT: Duration = Duration::from_secs(5);

/// What a cart needs to place an order.
#[derive(Clone)]
pub(crate) struct Till {
    pub(crate) inventory: InventoryHandle,
    pub(crate) audit: AuditHandle,
    pub(crate) charge: Ask<u64, ()>,
}

#[derive(Actor, Grain)]
#[grain(name = "cart", key = u32, local)]
pub(crate) struct Cart {
    #[state]
    pub(crate) items: Stored<Items>,
    pub(crate) till: Till,
}

#[handlers]
impl Cart {
    pub(crate) fn set(&mut self, sku: String, quantity: u64) {
        self.items.insert(sku, quantity);
        self.items.retain(|_, quantity| *quantity > 0);
    }

    pub(crate) fn contents(&self) -> Items {
        self.items.clone()
    }

    /// Gives the number of a paid order. The turn runs to its end even if the customer hangs up.
    pub(crate) async fn checkout(&mut self, cx: &Context<Self>) -> Result<u32, ShopError> {
        if self.items.is_empty() {
            return Err(ShopError::EmptyCart);
        }
        // The inventory waits for nothing, and after a timeout we could not tell what it had done.
        self.till.inventory.reserve_all(self.contents()).no_timeout().await??;
        let items = mem::take(&mut *self.items);
        let outcome = self.pay(*cx.key(), items.clone()).await;
        if outcome.as_ref().is_err_and(|error| !matches!(error, ShopError::MaybePaid(_))) {
            *self.items = items.clone();
            self.till.inventory.restock_all(items).no_timeout().await?;
        }
        outcome
    }
}

impl Cart {
    /// The empty cart and the order are stored before the charge, so that a crash can neither hide
    /// a payment nor invite a second one.
    async fn pay(&mut self, customer: u32, items: Items) -> Result<u32, ShopError> {
        self.items.save().await?;
        let order = self.till.audit.record(customer, items).await??;
        let (status, outcome) =
            match self.till.charge.call(order.into()).timeout(PAYMENT_TIMEOUT).await {
                Ok(()) => ("paid", Ok(order)),
                Err(error) if error.may_have_run() => return Err(ShopError::MaybePaid(order)),
                Err(error) => ("cancelled", Err(error.into())),
            };
        let settled = self.till.audit.settle(order, status).await;
        if !matches!(settled, Ok(Ok(()))) {
            eprintln!("order {order} is {status}, but the record may not say so: {settled:?}");
        }
        outcome
    }
}
