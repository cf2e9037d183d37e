//! `growth-*`: our cost per message at ten times the usual size, beside that at the usual size.
//!
//! - `growth-actors` is `ring` with 10,000 actors, beside 1,000.
//! - `growth-senders` is `tell-200` with 2,000 senders, beside 200. Those that find the mailbox full
//!   wait for room.
//! - `growth-queued` fills a mailbox of 10,000 while its actor is held in a turn, lets the actor
//!   empty it, and starts again. The usual size is 1,000.
//!
//! Both sizes handle 500,000 messages in a pass, and take turns. A figure is the median of three.
//! The modules below have further shapes.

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
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    resource::Told,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const MESSAGES: u64 = 500_000;
const PASSES: usize = 3;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    compare(run, "growth-actors", threads, ring::ACTORS as u64, |threads, actors| {
        nanos_each(ring::time_hops::<Ours>(threads, actors as usize, MESSAGES), MESSAGES)
    })?;
    compare(run, "growth-senders", threads, 200, |threads, senders| {
        nanos_each(time_calls::<Told<Ours>>(threads, senders, MESSAGES / senders), MESSAGES)
    })?;
    compare(run, "growth-queued", threads, 1_000, |threads, depth| {
        nanos_each(time_backlogs(threads, depth), MESSAGES)
    })?;
    fan_out::measure(run, threads)?;
    reminders::measure(run, threads)?;
    state::measure(run, threads)?;
    verify::measure(run, threads)
}

fn compare(
    run: &Run,
    name: &str,
    threads: Threads,
    usual: u64,
    pass: fn(Threads, u64) -> Cost,
) -> Result {
    take_turns(run, name, threads, [(Ours::NAME, 10 * usual), ("usual-size", usual)], pass)
}

/// Records the median pass of each contender, which comes with its input.
fn take_turns<T: Copy>(
    run: &Run,
    name: &str,
    threads: Threads,
    contenders: impl IntoIterator<Item = (&'static str, T)>,
    pass: impl Fn(Threads, T) -> Cost,
) -> Result {
    let mut cells: Vec<_> = contenders
        .into_iter()
        .map(|(contender, input)| (Cell::new(name, threads, contender), input, Vec::new()))
        .filter(|(cell, ..)| run.wants(cell))
        .collect();
    for _ in 0..PASSES {
        for (_, input, passes) in &mut cells {
            passes.push(pass(threads, *input));
        }
    }
    cells.into_iter().try_for_each(|(cell, _, mut passes)| {
        passes.sort_by(|a, b| a.amount().total_cmp(&b.amount()));
        run.record(cell, passes[PASSES / 2])
    })
}

fn nanos_each(time: Duration, operations: u64) -> Cost {
    Cost::NanosPerOperation(time.as_nanos() as f64 / operations as f64)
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
        for round in 1..=MESSAGES / depth {
            let (open, gate) = oneshot::channel();
            actor.hold(gate).tell().await.expect("the actor is running");
            for _ in 0..depth {
                actor.add(1).tell().await.expect("the actor is running");
            }
            open.send(()).expect("the actor is held");
            let total = actor.add(0).await.expect("the actor replies");
            assert_eq!(total, round * depth, "messages were lost or repeated");
        }
        start.elapsed()
    })
}
