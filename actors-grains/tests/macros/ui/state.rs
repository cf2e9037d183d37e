use actors_grains::prelude::*;

#[derive(Actor, Grain)]
#[grain(stateless_worker)]
struct Worker(#[state] Stored<u8>);

#[handlers]
impl Worker {}

#[derive(Actor, Grain)]
struct Twice(#[state] Stored<u8>, #[state] Stored<u8>);

#[handlers]
impl Twice {}

#[derive(Actor, Grain)]
struct Misplaced(#[state(durability = checkpoint)] Stored<u8>);

#[handlers]
impl Misplaced {}

#[derive(Actor, Grain)]
struct NothingOlder(#[state(migrate = upgrade)] Stored<u8>);

#[handlers]
impl NothingOlder {}

#[derive(Actor, Grain)]
enum Choice {
    One(#[state] Stored<u8>),
}

#[handlers]
impl Choice {}

#[derive(Actor, Grain)]
struct Unsure(#[state(verify = "no")] Stored<u8>);

#[handlers]
impl Unsure {}

fn main() {}
