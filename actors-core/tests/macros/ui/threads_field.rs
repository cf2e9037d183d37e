use actors_core::prelude::*;
use std::rc::Rc;

#[derive(Actor)]
struct Local(Rc<u8>);

#[handlers]
impl Local {
    async fn set(&mut self, value: u8) {
        self.0 = Rc::new(value);
    }

    #[on_start]
    fn start(&mut self) {}
}

fn main() {
    let _ = Local(Rc::new(0)).spawn().set(1);
}
