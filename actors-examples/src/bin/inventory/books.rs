//! The shoppers' own record of what they did, to check the actor against.

use std::{collections::HashMap, fmt};

#[derive(Default)]
pub(crate) struct Books {
    restocked: HashMap<&'static str, u64>,
    sold: HashMap<&'static str, u64>,
    pub(crate) refusals: u64,
}

impl Books {
    pub(crate) fn restocked(&mut self, sku: &'static str, quantity: u64) {
        *self.restocked.entry(sku).or_default() += quantity;
    }

    pub(crate) fn sold(&mut self, sku: &'static str, quantity: u64) {
        *self.sold.entry(sku).or_default() += quantity;
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (sku, quantity) in other.restocked {
            self.restocked(sku, quantity);
        }
        for (sku, quantity) in other.sold {
            self.sold(sku, quantity);
        }
        self.refusals += other.refusals;
    }

    /// Checks that every unit of `sku` that came in was either sold or is still on the shelf.
    pub(crate) fn audit(&self, sku: &str, on_shelf: u64) -> Result<(), String> {
        let restocked = self.restocked.get(sku).copied().unwrap_or(0);
        let sold = self.sold.get(sku).copied().unwrap_or(0);
        match restocked.checked_sub(sold) {
            None => Err(format!("{sku} was oversold: {sold} sold of {restocked}")),
            Some(left) if left != on_shelf => {
                Err(format!("{sku} does not balance: {left} in the books, {on_shelf} on the shelf"))
            }
            Some(_) => Ok(()),
        }
    }
}

impl fmt::Display for Books {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let restocked: u64 = self.restocked.values().sum();
        let sold: u64 = self.sold.values().sum();
        write!(f, "{restocked} units restocked, {sold} sold, {} orders refused", self.refusals)
    }
}

#[cfg(test)]
mod tests {
    use super::Books;

    /// One shopper restocks and another buys.
    fn mugs(restocked: u64, sold: u64) -> Books {
        let [mut all, mut supplier, mut buyer] = <[Books; 3]>::default();
        supplier.restocked("mug", restocked);
        buyer.sold("mug", sold);
        all.merge(supplier);
        all.merge(buyer);
        all
    }

    #[test]
    fn honest_books_pass() {
        assert_eq!(mugs(10, 4).audit("mug", 6), Ok(()));
        assert_eq!(mugs(10, 10).audit("mug", 0), Ok(()));
    }

    #[test]
    fn selling_more_than_came_in_fails() {
        assert_eq!(mugs(10, 11).audit("mug", 0).unwrap_err(), "mug was oversold: 11 sold of 10");
    }

    #[test]
    fn stock_that_vanishes_or_appears_fails() {
        for (sku, on_shelf) in [("mug", 5), ("mug", 7), ("rug", 1)] {
            assert!(mugs(10, 4).audit(sku, on_shelf).unwrap_err().contains("does not balance"));
        }
    }
}
