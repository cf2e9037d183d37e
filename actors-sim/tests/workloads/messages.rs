//! Durable messages take effect exactly once, and in order between two grains.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::RangeInclusive,
    time::{Duration, UNIX_EPOCH},
};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};
use serde::{Deserialize, Serialize};

use crate::{SILOS, callers, dawdle, from_anywhere, misbehave, one_in, sim, stores};

const KEYS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Route {
    Direct,
    /// Through a grain that has no state.
    Relay,
    /// Through one that has checkpoints, and deletes its record whenever it holds nothing.
    Escrow,
    Delayed,
    /// As `Direct`, but an operator may discard it.
    Tip,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Letter {
    from: u64,
    to: u64,
    route: Route,
    /// Among those with the same sender, receiver and route, from 1.
    number: u64,
    /// How often it is still to be passed on.
    hops: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Books {
    sent: BTreeMap<(u64, Route), u64>,
    received: BTreeMap<(u64, Route), Vec<u64>>,
}

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 2)]
struct Office(#[state] Stored<Books>);

#[handlers]
impl Office {
    fn post(&mut self, to: u64, route: Route, hops: u8, cx: &Context<Self>) {
        let number = self.0.sent.entry((to, route)).or_default();
        *number += 1;
        let letter = Letter { from: *cx.key(), to, route, number: *number, hops };
        match route {
            Route::Direct => cx.send(cx.grain::<Self>(to).receive(letter)),
            Route::Tip => cx.send(cx.grain::<Self>(to).tip(letter)),
            Route::Relay => cx.send(cx.grain::<Relay>(to).forward(letter)),
            Route::Escrow => cx.send(cx.grain::<Escrow>(to).hold(letter)),
            Route::Delayed => cx.send_after(delay(), cx.grain::<Self>(to).receive(letter)),
        }
        misbehave(cx);
    }

    async fn receive(&mut self, letter: Letter, cx: &Context<Self>) {
        self.0.received.entry((letter.from, letter.route)).or_default().push(letter.number);
        if one_in(4) {
            dawdle().await;
        }
        if let Some(hops) = letter.hops.checked_sub(1) {
            self.post(fastrand::u64(..KEYS), letter.route, hops, cx);
        }
    }

    async fn tip(&mut self, letter: Letter, cx: &Context<Self>) {
        dawdle().await;
        self.receive(letter, cx).await;
    }

    #[reentrant]
    async fn post_twice(this: &This<Self>, to: u64, route: Route, cx: &Context<Self>) {
        for _ in 0..2 {
            this.with(|me| me.post(to, route, 0, cx)).await;
            dawdle().await;
        }
    }

    #[on_start]
    fn greet(&mut self, cx: &Context<Self>) {
        self.post_from_hook(cx);
    }

    #[on_stop]
    fn say_goodbye(&mut self, cx: &Context<Self>) {
        self.post_from_hook(cx);
    }

    fn books(&self) -> Books {
        self.0.clone()
    }
}

impl Office {
    /// Not once the check has skipped ahead, since that needs the books to rest.
    fn post_from_hook(&mut self, cx: &Context<Self>) {
        let minutes = cx.now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 60 % (24 * 60);
        if minutes < 15 && one_in(8) {
            self.post(fastrand::u64(..KEYS), Route::Direct, 0, cx);
        }
    }
}

fn delay() -> Duration {
    Duration::from_millis(fastrand::u64(..2000))
}

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 2)]
struct Relay;

#[handlers]
impl Relay {
    fn forward(&self, letter: Letter, cx: &Context<Self>) {
        cx.send(cx.grain::<Office>(letter.to).receive(letter));
        misbehave(cx);
    }
}

#[derive(Actor, Grain)]
#[grain(key = u64, durability = checkpoint)]
struct Escrow(#[state] Stored<u32>);

#[handlers]
impl Escrow {
    fn hold(&mut self, letter: Letter, cx: &Context<Self>) {
        *self.0 += 1;
        cx.send_after(delay(), cx.handle().release(letter));
    }

    fn release(&mut self, letter: Letter, cx: &Context<Self>) {
        *self.0 = self.0.checked_sub(1).expect("it releases only what it holds");
        if *self.0 == 0 {
            Stored::delete(&mut self.0);
        }
        cx.send(cx.grain::<Office>(letter.to).receive(letter));
        misbehave(cx);
    }
}

pub(crate) fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|books, _| Office(books)).grain(|(), _| Relay).grain(|held, _| Escrow(held))
}

/// Removes a tip that waits for this office, and gives how many it has removed at least and at most.
async fn discard_tip(sim: &Run, key: u64) -> [u64; 2] {
    let discard = sim.on_silo(sim.random(0..SILOS), async move |silo| {
        let inbox = silo.inbox::<Office>(key).await.unwrap_or_default();
        let Some(tip) = inbox.iter().find(|message| message.handler() == "tip") else {
            return Ok(false);
        };
        silo.discard::<Office>(key, tip.id()).await
    });
    discard.await.and_then(Result::ok).map_or([0, 1], |was_there| [u64::from(was_there); 2])
}

/// Gives how many tips were discarded.
pub(crate) async fn load(sim: &Run) -> RangeInclusive<u64> {
    let discarded = Cell::new(0..=0);
    callers(sim, 50, async |round| {
        let (to, hops) = (sim.random(0..KEYS), sim.random(0..3));
        let routes =
            [Route::Direct, Route::Relay, Route::Relay, Route::Escrow, Route::Delayed, Route::Tip];
        let route = routes[sim.random(0..routes.len())];
        let way = sim.random(0..4);
        let post = async move |office: OfficeHandle| match way {
            0 => office.post_twice(to, route).await,
            1 => office.post(to, route, hops).once(round).await,
            _ => office.post(to, route, hops).await,
        };
        from_anywhere::<Office, _>(sim, sim.random(0..KEYS), post).await;
        if route == Route::Tip {
            let [least, most] = discard_tip(sim, to).await;
            let earlier = discarded.replace(0..=0);
            discarded.set(earlier.start() + least..=earlier.end() + most);
        }
    })
    .await;
    discarded.into_inner()
}

pub(crate) async fn check(sim: &Run, discarded: RangeInclusive<u64>) {
    // Each hop may be delayed again, by a silo whose date was ahead.
    for _ in 0..3 {
        sim.skip(Duration::from_secs(600));
        sim.heal().await;
    }
    let mut books = Vec::new();
    for key in 0..KEYS {
        books.push(sim.grain::<Office>(key).books().await.expect("a healed cluster answers"));
    }
    for (to, own) in (0..).zip(&books) {
        for (from, route) in own.received.keys() {
            let was_sent = books[*from as usize].sent.contains_key(&(to, *route));
            assert!(was_sent, "a message from an undone turn of {from} reached {to}");
        }
    }
    let mut missing_tips = 0;
    for (from, own) in (0..).zip(&books) {
        for (&(to, route), &count) in &own.sent {
            let mut got =
                books[to as usize].received.get(&(from, route)).cloned().unwrap_or_default();
            if matches!(route, Route::Escrow | Route::Delayed) {
                got.sort_unstable();
            }
            let mut sent = Vec::from_iter(1..=count);
            sent.retain(|number| route != Route::Tip || got.contains(number));
            missing_tips += count - sent.len() as u64;
            assert_eq!(
                got, sent,
                "messages are lost, repeated or reordered: {from} to {to}, {route:?}"
            );
        }
    }
    assert!(discarded.contains(&missing_tips), "messages are lost, or both run and discarded");
}

async fn workload(sim: Run) {
    let discarded = load(&sim).await;
    sim.heal().await;
    check(&sim, discarded).await;
}

#[test]
fn messages_take_effect_once() {
    sim(grains).check(workload);
}

#[test]
fn on_sqlite_too() {
    stores::on_sqlite(grains, workload);
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn on_postgres_too() {
    stores::on_postgres("messages", grains, workload);
}
