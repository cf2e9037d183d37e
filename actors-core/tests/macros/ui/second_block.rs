use actors_core::prelude::*;

#[derive(Actor)]
struct Desk;

#[handlers]
impl Desk {}

#[handlers]
impl Desk {}

fn main() {}
