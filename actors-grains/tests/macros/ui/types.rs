use actors_grains::prelude::*;

struct Socket;

#[derive(Actor, Grain)]
struct Argument;

#[handlers]
impl Argument {
    fn take(&self, _socket: Socket) {}
}

#[derive(Actor, Grain)]
struct Answer;

#[handlers]
impl Answer {
    fn give(&self) -> Socket {
        Socket
    }
}

#[derive(Actor, Grain)]
struct Bare(#[state] u8);

#[handlers]
impl Bare {}

fn main() {}
