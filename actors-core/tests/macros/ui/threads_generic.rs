use actors_core::prelude::*;
use std::cell::Cell;

#[derive(Actor)]
struct Holder<T>(T);

#[handlers]
impl<T> Holder<T> {
    async fn read(&self) {}
}

fn main() {
    Holder(Cell::new(0_u8)).spawn();
}
