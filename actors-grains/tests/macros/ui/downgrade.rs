use actors_grains::prelude::*;

fn halve(number: &u8) -> Option<u8> {
    Some(number / 2)
}

#[derive(Actor, Grain)]
struct NoFunction(#[state(version = 2, write_version = 1)] Stored<u8>);

#[handlers]
impl NoFunction {}

#[derive(Actor, Grain)]
struct NoVersion(#[state(version = 2, downgrade = halve)] Stored<u8>);

#[handlers]
impl NoVersion {}

#[derive(Actor, Grain)]
struct NotOlder(#[state(write_version = 1, downgrade = halve)] Stored<u8>);

#[handlers]
impl NotOlder {}

#[derive(Actor, Grain)]
struct Quoted(#[state(version = 2, write_version = 1, downgrade = "halve")] Stored<u8>);

#[handlers]
impl Quoted {}

fn always(number: &u8) -> u8 {
    *number
}

#[derive(Actor, Grain)]
struct NoOption(#[state(version = 2, write_version = 1, downgrade = always)] Stored<u8>);

#[handlers]
impl NoOption {}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Count(u8);

fn unwrap(count: &Count) -> Option<u8> {
    Some(count.0)
}

#[derive(Actor, Grain)]
struct NoEquality(#[state(version = 2, write_version = 1, downgrade = unwrap)] Stored<Count>);

#[handlers]
impl NoEquality {}

fn main() {}
