//! `growth-stopped`: the heap that a topic without events holds for each of 20,000 subscribers that
//! have stopped, after `subscribe_actor`. `growth-stopped-tell` is the same after `subscribe`.

use std::alloc::System;

use actors_core::prelude::*;
use stats_alloc::StatsAlloc;

use super::take_turns;
use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    run::{Result, Run},
    stage::{Stage, Threads},
    workloads::heap::live_bytes_when_idle,
};

const SUBSCRIBERS: usize = 20_000;

#[derive(Actor)]
struct Listener;

#[handlers]
impl Listener {
    fn hear(&self) {}
}

pub(in crate::workloads) fn measure(
    run: &Run,
    allocator: &'static StatsAlloc<System>,
    threads: Threads,
) -> Result {
    let held = |threads, subscribe: fn(&Topic<()>, ListenerHandle)| {
        Stage::Tokio.run(threads, |_| async move {
            let (topic, before) = (Topic::new(), live_bytes_when_idle(allocator).await);
            let listeners: Vec<_> = (0..SUBSCRIBERS).map(|_| Listener.spawn()).collect();
            listeners.iter().for_each(|listener| subscribe(&topic, listener.clone()));
            for listener in listeners {
                listener.stop().await;
            }
            let held = live_bytes_when_idle(allocator).await - before;
            Cost::Bytes(held.max(0) as f64 / SUBSCRIBERS as f64)
        })
    };
    take_turns(run, "growth-stopped", threads, [(Ours::NAME, ())], |threads, ()| {
        held(threads, |topic, it| _ = topic.subscribe_actor(&it, |it, ()| it.hear()))
    })?;
    take_turns(run, "growth-stopped-tell", threads, [(Ours::NAME, ())], |threads, ()| {
        held(threads, |topic, it| _ = topic.subscribe(Tell::new(move |()| it.hear())))
    })
}
