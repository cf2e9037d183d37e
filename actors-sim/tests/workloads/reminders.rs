//! A reminder that was set fires, one that was cancelled does not, and one that repeats goes on.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::{SEEDS, callers, dawdle, from_anywhere, misbehave, one_in, sim};

const KEYS: u64 = 3;
const REPEATING: &str = "repeating";

#[derive(Clone, Default, Serialize, Deserialize)]
struct Rung {
    ticks: BTreeMap<String, u32>,
    /// Those that were found to be still set, and were cancelled, with their ticks until then.
    cancelled: BTreeMap<String, u32>,
}

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 1)]
struct Alarm(#[state] Stored<Rung>);

#[handlers]
impl Alarm {
    async fn set(&self, name: String, millis: u64, cx: &Context<Self>) -> Result<(), AskError> {
        let time = Duration::from_millis(millis);
        let schedule = match (&*name, millis % 2) {
            (REPEATING, _) => Schedule::every(time),
            (_, 0) => Schedule::after(time),
            _ => Schedule::at(cx.now() + time),
        };
        cx.remind(name, schedule).await
    }

    async fn cancel(&mut self, name: String, cx: &Context<Self>) -> Result<(), AskError> {
        cx.cancel_reminder(&name).await?;
        let ticks = self.0.ticks.get(&name).copied().unwrap_or_default();
        self.0.cancelled.insert(name, ticks);
        Ok(())
    }

    #[on_reminder]
    async fn ring(&mut self, tick: &Reminder, cx: &Context<Self>) {
        *self.0.ticks.entry(tick.name().to_owned()).or_default() += 1;
        if one_in(4) {
            dawdle().await;
        }
        misbehave(cx);
    }

    fn rung(&self) -> Rung {
        self.0.clone()
    }
}

pub(crate) fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|rung, _| Alarm(rung))
}

/// Gives the reminders that were set, and that nobody has tried to cancel.
pub(crate) async fn load(sim: &Run) -> BTreeSet<(u64, String)> {
    let set = RefCell::new(BTreeSet::new());
    callers(sim, 40, async |round| {
        let key = sim.random(0..KEYS);
        let (name, millis) = match sim.random(0..10) {
            0 => (REPEATING.to_owned(), 3000),
            1..5 => (round.to_string(), sim.random(0..50)),
            _ => (round.to_string(), sim.random(0..8000)),
        };
        let (first, second) = (name.clone(), name.clone());
        let remind = async move |alarm: AlarmHandle| alarm.set(first, millis).await;
        let Some(Ok(Ok(()))) = from_anywhere::<Alarm, _>(sim, key, remind).await else { return };
        if name != REPEATING && sim.random(0..3) == 0 {
            let cancel = async move |alarm: AlarmHandle| alarm.cancel(second).await;
            from_anywhere::<Alarm, _>(sim, key, cancel).await;
        } else {
            set.borrow_mut().insert((key, name));
        }
    })
    .await;
    set.into_inner()
}

pub(crate) async fn check(sim: &Run, set: &BTreeSet<(u64, String)>) {
    let mut rounds = Vec::new();
    for _ in 0..2 {
        sim.skip(Duration::from_secs(600));
        sim.heal().await;
        let mut round = Vec::new();
        for key in 0..KEYS {
            round.push(sim.grain::<Alarm>(key).rung().await.expect("a healed cluster answers"));
        }
        rounds.push(round);
    }
    let ticks = |rung: &Rung, name: &str| rung.ticks.get(name).copied().unwrap_or_default();
    for (key, name) in set {
        let [earlier, later] = [0, 1].map(|round| ticks(&rounds[round][*key as usize], name));
        assert!(later > 0, "reminder {name} of alarm {key} never fired");
        assert!(name != REPEATING || later > earlier, "alarm {key} has stopped repeating");
    }
    for (key, rung) in rounds[1].iter().enumerate() {
        for (name, before) in &rung.cancelled {
            assert_eq!(
                ticks(rung, name),
                *before,
                "{name} of alarm {key} fired after it was cancelled"
            );
        }
    }
}

#[test]
fn reminders_fire_until_they_are_cancelled() {
    sim(grains).check(async |sim| {
        let set = load(&sim).await;
        sim.heal().await;
        check(&sim, &set).await;
    });
}

#[test]
fn a_tick_is_not_held_up_by_its_grains_passivation() {
    #[derive(Actor, Grain)]
    #[grain(key = u64, max_active = 1)]
    struct Crowded(#[state] Stored<u32>);

    #[handlers]
    impl Crowded {
        async fn set(&self, cx: &Context<Self>) {
            cx.remind("soon", Schedule::after(Duration::from_secs(2))).await.unwrap();
        }

        async fn stay_busy(&self) {
            sleep(Duration::from_secs(20)).await;
        }

        #[on_start]
        fn start(&mut self, cx: &Context<Self>) {
            if *cx.key() == 2 && *self.0 == 0 {
                cx.after(Duration::ZERO, |me| me.leave());
            }
        }

        fn leave(&self, cx: &Context<Self>) {
            cx.stop();
        }

        #[on_reminder]
        fn ring(&mut self, _: &Reminder) {
            *self.0 += 1;
        }
    }

    let sim = Sim::new().seeds(SEEDS).silos(1, |silo| silo.grain(|ticks, _| Crowded(ticks)));
    sim.check(async |sim| {
        sim.grain::<Crowded>(0).stay_busy().tell().await.unwrap();
        // The first meets only a shortage of room. The second stops right after each start.
        for key in [1, 2] {
            sim.grain::<Crowded>(key).set().await.unwrap();
            sleep(Duration::from_millis(2700)).await;
            let ticks = sim.on_silo(0, async move |silo| silo.peek::<Crowded>(key).await.unwrap());
            assert_eq!(ticks.await, Some(Some(1)), "for key {key}");
        }
        let loads =
            sim.history().iter().filter(|line| line.contains("load    Crowded \"1\"")).count();
        assert_eq!(loads, 2, "a grain that awaits a tick is not idle");
    });
}
