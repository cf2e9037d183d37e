//! An actor that counts what is on the shelves.

use std::collections::{BTreeMap, HashMap};

use actors_core::prelude::*;

/// What the examples sell.
pub const SKUS: [&str; 6] = ["book", "chair", "kettle", "lamp", "mug", "rug"];

/// A quantity for each of some products.
pub type Items = BTreeMap<String, u64>;

/// A product and how much of it is left.
pub type Level = (String, u64);

/// The stock, in memory.
#[derive(Actor, Debug, Default)]
pub struct Inventory {
    stock: HashMap<String, u64>,
    changes: Option<Topic<Level>>,
}

/// There is less than was asked for, and nothing was reserved.
#[derive(Debug)]
pub struct OutOfStock;

#[handlers]
impl Inventory {
    /// Puts units on the shelf.
    pub fn restock(&mut self, sku: String, quantity: u64) {
        self.set(&sku, self.stock(&sku) + quantity);
    }

    /// No other call can come between the check and the subtraction.
    pub fn reserve(&mut self, sku: &str, quantity: u64) -> Result<(), OutOfStock> {
        self.set(sku, self.stock(sku).checked_sub(quantity).ok_or(OutOfStock)?);
        Ok(())
    }

    /// Reserves all of the items or none.
    pub fn reserve_all(&mut self, items: Items) -> Result<(), OutOfStock> {
        if items.iter().any(|(sku, &quantity)| self.stock(sku) < quantity) {
            return Err(OutOfStock);
        }
        items.iter().try_for_each(|(sku, &quantity)| self.reserve(sku, quantity))
    }

    /// Puts all of the items on the shelves.
    pub fn restock_all(&mut self, items: Items) {
        items.into_iter().for_each(|(sku, quantity)| self.restock(sku, quantity));
    }

    /// How many units are on the shelf.
    pub fn stock(&self, sku: &str) -> u64 {
        self.stock.get(sku).copied().unwrap_or(0)
    }
}

impl Inventory {
    /// Has `quantity` of each of the [`SKUS`], and publishes every change.
    pub fn stocked(quantity: u64, changes: Topic<Level>) -> Self {
        Self { stock: SKUS.map(|sku| (sku.into(), quantity)).into(), changes: Some(changes) }
    }

    fn set(&mut self, sku: &str, level: u64) {
        match self.stock.get_mut(sku) {
            Some(stock) => *stock = level,
            None => _ = self.stock.insert(sku.into(), level),
        }
        if let Some(changes) = &self.changes {
            changes.try_publish((sku.into(), level));
        }
    }
}
