#![deny(unused_must_use)]

use actors_core::prelude::*;

#[derive(Actor)]
struct Bell;

#[handlers]
impl Bell {
    fn ring(&self) {}
}

fn main() {
    let bell = Bell.spawn();
    bell.ring();
    bell.ring().tell();
    Tell::new(|()| Bell.spawn().ring()).send(());
    Bell.spawn();
}
