use actors_core::prelude::*;
use std::{cell::Cell, rc::Rc};

#[derive(Actor)]
struct Local(Cell<u8>);

#[handlers]
impl Local {
    fn take(&mut self, _fine: u8, _shared: Rc<u8>) {}

    async fn give(&mut self) -> Rc<u16> {
        Rc::new(0)
    }

    async fn read(&self) -> u8 {
        self.0.get()
    }
}

fn main() {
    let local = Local(Cell::new(0)).spawn();
    let _ = local.take(0, Rc::new(0)).try_tell();
    let _ = local.read().try_tell();
    let _ = local.give();
}
