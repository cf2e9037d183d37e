//! `growth-stopped`: the heap that a topic without events holds for each of 20,000 subscribers that
//! have stopped, after `subscribe_actor`. `growth-stopped-tell` is the same after `subscribe`.

use std::alloc::System;

use actors_core::prelude::*;
use stats_alloc::StatsAlloc;

use crate::{
    figure::Cost,
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
    workloads::heap::live_bytes_when_idle,
};

const SUBSCRIBERS: usize = 20_000;

type Subscribe = fn(&Topic<()>, ListenerHandle);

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
    let held = |threads, subscribe: Subscribe| {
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
    let measure = |name, subscribe: Subscribe| {
        let mut row = Row::new(run, name, threads).max_rounds(3);
        row.add(Ours::NAME, move |threads| held(threads, subscribe));
        row.measure()
    };
    measure("growth-stopped", |topic, it| _ = topic.subscribe_actor(&it, |it, ()| it.hear()))?;
    measure("growth-stopped-tell", |topic, it| _ = topic.subscribe(Tell::new(move |()| it.hear())))
}
