//! `growth-*`: our cost per message at ten times the usual size, beside that at the usual size.
//!
//! - `growth-actors` is `ring` with 10,000 actors, beside 1,000.
//! - `growth-senders` is `tell-200` with 2,000 senders, beside 200. Those that find the mailbox full
//!   wait for room.
//! - `growth-queued` fills a mailbox of 10,000 while its actor is held in a turn, lets the actor
//!   empty it, and starts again. The usual size is 1,000.
//!
//! Both sizes handle 500,000 messages in a pass, and take turns. A figure is the median of three.

use std::time::{Duration, Instant};

use actors_core::prelude::*;
use tokio::sync::oneshot;

use super::{messaging::time_calls, ring, statistics::percentile};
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
        ring::time_hops::<Ours>(threads, actors as usize, MESSAGES)
    })?;
    compare(run, "growth-senders", threads, 200, |threads, senders| {
        time_calls::<Told<Ours>>(threads, senders, MESSAGES / senders)
    })?;
    compare(run, "growth-queued", threads, 1_000, time_backlogs)
}

fn compare(
    run: &Run,
    name: &str,
    threads: Threads,
    usual: u64,
    time: fn(Threads, u64) -> Duration,
) -> Result {
    let mut sizes: Vec<_> = [(Ours::NAME, 10 * usual), ("usual-size", usual)]
        .into_iter()
        .map(|(contender, size)| (Cell::new(name, threads, contender), size, Vec::new()))
        .filter(|(cell, ..)| run.wants(cell))
        .collect();
    for _ in 0..PASSES {
        for (_, size, passes) in &mut sizes {
            passes.push(time(threads, *size));
        }
    }
    sizes.into_iter().try_for_each(|(cell, _, passes)| {
        let nanos = percentile(passes, 50).as_nanos() as f64;
        run.record(cell, Cost::NanosPerOperation(nanos / MESSAGES as f64))
    })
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
