//! A graceful leave, a join and a passivation fail no call, and lose neither a tell nor a checkpoint.

use std::{cell::Cell, time::Duration};

use actors_grains::SiloBuilder;
use actors_sim::prelude::*;

use crate::{callers, dawdle, one_in, sim};

const KEYS: u64 = 6;

/// Each way of counting reaches every grain from its own key on.
#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 2, durability = checkpoint)]
struct Link {
    #[state]
    count: Stored<u64>,
    /// Only the stop hook adds this to the state.
    unsaved: u64,
    waiting: Vec<Reply<()>>,
}

fn next(cx: &Context<Link>) -> Option<LinkHandle> {
    Some(cx.key() + 1).filter(|key| *key < KEYS).map(|key| cx.grain::<Link>(key))
}

#[handlers]
impl Link {
    async fn by_ask(&mut self, cx: &Context<Self>) {
        *self.count += 1;
        if let Some(next) = next(cx) {
            next.by_ask().await.unwrap();
        }
    }

    async fn by_tell(&mut self, cx: &Context<Self>) {
        self.unsaved += 1;
        if one_in(10) {
            cx.stop();
        }
        if let Some(next) = next(cx) {
            next.by_tell().tell().await.unwrap();
        }
    }

    /// Has itself called back through a stateless worker.
    #[reentrant]
    async fn by_callback(_: &This<Self>, cx: &Context<Self>) {
        dawdle().await;
        cx.grain::<Courier>(0).call_back(*cx.key()).await.unwrap();
    }

    fn by_timer(&mut self, reply: Reply<()>, cx: &Context<Self>) {
        self.waiting.push(reply);
        cx.after(Duration::from_millis(fastrand::u64(..200)), |me| me.answer());
    }

    async fn answer(&mut self, cx: &Context<Self>) {
        self.by_ask(cx).await;
        self.waiting.remove(0).send(());
    }

    fn count(&self) -> u64 {
        *self.count + self.unsaved
    }

    #[on_stop]
    fn save(&mut self) {
        *self.count += self.unsaved;
    }
}

#[derive(Actor, Grain)]
#[grain(key = u64, stateless_worker = 100)]
struct Courier;

#[handlers]
impl Courier {
    async fn call_back(&self, key: u64, cx: &Context<Self>) {
        cx.grain::<Link>(key).by_ask().await.unwrap();
    }
}

fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|count, _| Link { count, unsaved: 0, waiting: Vec::new() }).grain(|(), _| Courier)
}

#[test]
fn a_rolling_restart_loses_nothing() {
    // With a fourth, one is always up.
    sim(grains).silos(1, grains).faults(Faults::LEAVE | Faults::PASSIVATION).check(async |sim| {
        let calls = [const { Cell::new(0) }; KEYS as usize];
        callers(&sim, 60, async |_| {
            let key = sim.random(0..KEYS);
            calls[key as usize].set(calls[key as usize].get() + 1);
            let link = sim.grain::<Link>(key);
            match sim.random(0..4) {
                0 => link.by_ask().await.unwrap(),
                1 => link.by_tell().tell().await.unwrap(),
                2 => link.by_callback().await.unwrap(),
                _ => link.by_timer().await.unwrap(),
            }
        })
        .await;
        sim.heal().await;
        assert_eq!(sim.history().iter().find(|line| line.contains("LOST")), None);
        let mut expected = 0;
        for (key, calls) in (0..).zip(&calls) {
            expected += calls.get();
            assert_eq!(sim.grain::<Link>(key).count().await.unwrap(), expected, "for link {key}");
        }
    });
}
