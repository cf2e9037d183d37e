use actors_grains::prelude::*;

#[derive(Actor, Grain)]
#[grain(name = "")]
struct EmptyName;

#[handlers]
impl EmptyName {}

#[derive(Actor, Grain)]
#[grain(idle = "1s")]
struct Misspelled;

#[handlers]
impl Misspelled {}

#[derive(Actor, Grain)]
#[grain(key = "u8")]
struct QuotedKey;

#[handlers]
impl QuotedKey {}

#[derive(Actor, Grain)]
#[grain(durability = reply)]
struct NothingStored;

#[handlers]
impl NothingStored {}

#[derive(Actor, Grain)]
#[grain(checkpoint_turns = 1)]
struct NoCheckpoints;

#[handlers]
impl NoCheckpoints {}

#[derive(Actor, Grain)]
#[grain(stateless_worker = 0)]
struct NoWorkers;

#[handlers]
impl NoWorkers {}

#[derive(Actor, Grain)]
#[grain(local = true)]
struct LocalWithValue;

#[handlers]
impl LocalWithValue {}

#[derive(Actor, Grain)]
struct Generic<T>(T);

#[handlers]
impl<T: Send + 'static> Generic<T> {}

fn main() {}
