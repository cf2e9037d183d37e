//! Allows lints on its own items, which then hold for the code that repeats them.

use actors_core::{Actor, handlers};

#[deprecated]
pub struct Coin;

#[deprecated]
#[derive(Actor)]
pub struct Old;

#[allow(deprecated)]
#[handlers]
impl Old {}

#[derive(Actor)]
pub struct Slot;

#[handlers]
impl Slot {
    #[expect(deprecated)]
    pub fn insert(&self, coin: Coin) -> Coin {
        coin
    }

    #[allow(non_snake_case)]
    pub fn GET(&self, URL: String) -> String {
        URL
    }
}
