use actors_grains::prelude::*;

#[derive(Actor, Grain)]
struct Account;

#[handlers]
impl Account {
    fn pay(&self, _payee: AccountHandle) {}
}

fn main() {}
