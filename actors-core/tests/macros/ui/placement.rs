use actors_core::prelude::*;

#[handlers]
struct NotAnImpl;

#[handlers]
impl Default for NotAnImpl {
    fn default() -> Self {
        Self
    }
}

struct Borrower<'a>(&'a str);

#[handlers]
impl Borrower<'_> {}

#[derive(Actor)]
struct NoHandlers;

fn main() {
    NotAnImpl::default();
    NoHandlers.spawn();
}
