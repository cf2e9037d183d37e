use actors_core::prelude::*;

#[derive(Actor)]
struct Desk;

#[handlers]
impl Desk {
    fn twice(&mut self, _first: Reply<u8>, _second: Reply<u8>) {}

    fn also_returns(&mut self, _reply: Reply<u8>) -> u8 {
        0
    }

    fn lent(&mut self, _reply: &Reply<u8>) {}

    fn lent_mutably(&mut self, _reply: &mut Reply<u8>) {}

    fn borrows(&mut self, _reply: Reply<&str>) {}

    #[on_start]
    fn start(&mut self, _reply: Reply<()>) {}
}

#[derive(Actor)]
struct Local;

#[handlers]
impl Local {
    fn unsendable(&mut self, _reply: Reply<std::rc::Rc<u8>>) {}
}

fn main() {
    let desk = Desk.spawn();
    let _ = (desk.twice(), desk.also_returns(), desk.lent(), desk.borrows());
}
