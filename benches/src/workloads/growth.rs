//! `growth-*`: our cost per message at ten times the usual size, beside that at the usual size.
//!
//! - `growth-actors` is `ring` with 10,000 actors, beside 1,000.
//! - `growth-senders` is `tell-200` with 2,000 senders, beside 200. Those that find the mailbox full
//!   wait for room.
//! - `growth-queued` fills a mailbox of 10,000 while its actor is held in a turn, lets the actor
//!   empty it, and starts again. The usual size is 1,000.
//!
//! Both sizes handle the same number of messages in a round. The modules below have further shapes.

mod fan_out;
mod reminders;
mod state;
pub(super) mod stopped;
mod verify;

use std::time::{Duration, Instant};

use actors_core::prelude::*;
use tokio::sync::oneshot;

use super::{messaging::time_calls, ring};
use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    resource::Told,
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const MESSAGES: u64 = 500_000;
const HOPS: u64 = 100_000;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let row = |name| Row::new(run, name, threads);
    compare(row("growth-actors"), ring::ACTORS as u64, |threads, actors| {
        Cost::time_each(ring::time_hops::<Ours>(threads, actors as usize, HOPS), HOPS)
    })?;
    compare(row("growth-senders"), 200, |threads, senders| {
        Cost::time_each(time_calls::<Told<Ours>>(threads, senders, MESSAGES / senders), MESSAGES)
    })?;
    compare(row("growth-queued"), 1_000, |threads, depth| {
        Cost::time_each(time_backlogs(threads, depth), MESSAGES)
    })?;
    fan_out::measure(run, threads)?;
    reminders::measure(run, threads)?;
    state::measure(run, threads)?;
    verify::measure(run, threads)
}

fn compare(mut row: Row<'_>, usual: u64, round: fn(Threads, u64) -> Cost) -> Result {
    row.add(Ours::NAME, move |threads| round(threads, 10 * usual));
    row.add("usual-size", move |threads| round(threads, usual));
    row.measure()
}

#[derive(Actor)]
struct Gated(u64);

#[handlers]
impl Gated {
    async fn hold(&mut self, gate: oneshot::Receiver<()>) {
        gate.await.expect("the gate opens");
    }

    fn add(&mut self, amount: u64) -> u64 {
        self.0 += amount;
        self.0
    }
}

fn time_backlogs(threads: Threads, depth: u64) -> Duration {
    Stage::Tokio.run(threads, |_| async move {
        // The message that holds the actor may still be queued too.
        let actor = Gated(0).spawn_with(Options::new().mailbox(depth as usize + 1));
        let start = Instant::now();
        for backlog in 1..=MESSAGES / depth {
            let (open, gate) = oneshot::channel();
            actor.hold(gate).tell().await.expect("the actor is running");
            for _ in 0..depth {
                actor.add(1).tell().await.expect("the actor is running");
            }
            open.send(()).expect("the actor is held");
            let total = actor.add(0).await.expect("the actor replies");
            assert_eq!(total, backlog * depth, "messages were lost or repeated");
        }
        start.elapsed()
    })
}
