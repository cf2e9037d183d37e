use actors_core::{__private::{macros::{Reminder}}, prelude::*};

#[derive(Actor)]
struct Twice;

#[handlers]
impl Twice {
    #[on_reminder]
    fn first(&mut self) {}

    #[on_reminder]
    fn second(&mut self) {}
}

#[derive(Actor)]
struct Greedy;

#[handlers]
impl Greedy {
    #[on_reminder]
    fn due(&mut self, _: Reminder, _: u8) {}
}

#[derive(Actor)]
struct Talkative;

#[handlers]
impl Talkative {
    #[on_reminder]
    #[interleave]
    async fn due(&self) -> u8 {
        0
    }
}

fn main() {}
