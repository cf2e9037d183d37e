//! Many reminders that are due together: whose ticks run, and what finding them costs.

use std::time::Duration;

use actors_grains::{prelude::*, store::GrainId};
use futures::future::join_all;
use tokio::time::sleep;

use crate::rig::*;

/// Notes its key as each tick begins, and then takes this long.
#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Worker(Duration, Log);

#[handlers]
impl Worker {
    async fn set(&mut self, count: u32, after: Duration, cx: &Context<Self>) {
        let set = |name: u32| cx.remind(name.to_string(), Schedule::after(after));
        join_all((0..count).map(set)).await.into_iter().for_each(Result::unwrap);
    }

    #[on_reminder]
    async fn due(&mut self, cx: &Context<Self>) {
        self.1.note(cx.key());
        sleep(self.0).await;
    }
}

/// Each of `grains` has `each` reminders, due in a minute and as much later as `spread` says.
async fn workers(grains: u32, each: u32, tick: Duration, spread: Duration) -> (Silo, Rig, Log) {
    let (store, log): (Rig, Log) = Default::default();
    let notes = log.clone();
    let builder = Silo::builder().store(store.clone());
    let silo = builder.grain(move |(), _| Worker(tick, notes.clone())).start().await.unwrap();
    let set = |key: u32| silo.grain::<Worker>(key).set(each, secs(60) + spread * key);
    join_all((0..grains).map(set)).await.into_iter().for_each(Result::unwrap);
    (silo, store, log)
}

fn partition(key: u32) -> u16 {
    GrainId::new("Worker", rmp_serde::to_vec(&key).unwrap()).partition()
}

#[tokio::test(start_paused = true)]
async fn grains_with_many_reminders_due_leave_slots_for_another() {
    let neighbour = (10_000..).find(|key| partition(*key) == partition(0)).unwrap();
    for (grains, each, tick) in [(1, 1500, 1), (1, 15_000, 1), (100, 100, 60), (1500, 10, 1)] {
        let (silo, _, log) = workers(grains, each, secs(tick), secs(0)).await;
        silo.grain::<Worker>(9000_u32).set(1, secs(61)).await.unwrap();
        sleep(secs(65)).await;
        assert_eq!(log.count("9000"), 1, "{grains} with {each}");
        for key in [9001, neighbour] {
            silo.grain::<Worker>(key).set(1, secs(1)).await.unwrap();
            sleep(secs(5)).await;
            assert_eq!(log.count(&key.to_string()), 1, "{key} after {grains} with {each}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_rows_that_are_read_are_a_few_for_each_tick() {
    let shapes = [(300, 1), (3000, 1), (1, 300), (1, 3000), (100, 100)];
    for ((grains, each), spread) in shapes.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
        let (_silo, store, log) = workers(grains, each, millis(100), millis(spread)).await;
        sleep(secs(400)).await;
        let (ticks, rows) = (log.all().len(), store.reminders_read());
        assert_eq!(ticks, (grains * each) as usize);
        assert!(rows < 20 * ticks, "{rows} rows for {grains} with {each}, {spread} ms apart");
    }
}

#[derive(Actor, Grain)]
#[actor(mailbox = 1, overflow = reject)]
struct Swamped(Log);

#[handlers]
impl Swamped {
    async fn set(&mut self, cx: &Context<Self>) {
        cx.remind("a", Schedule::every(secs(10))).await.unwrap();
    }

    async fn work(&mut self) {
        sleep(millis(50)).await;
    }

    #[on_reminder]
    fn due(&mut self) {
        self.0.note("tick");
    }
}

#[tokio::test(start_paused = true)]
async fn ticks_get_into_a_mailbox_that_is_nearly_always_full() {
    let (log, builder) = (Log::default(), Silo::builder().store(MemoryStore::new()));
    let notes = log.clone();
    let silo = builder.grain(move |(), _| Swamped(notes.clone())).start().await.unwrap();
    let grain = silo.grain::<Swamped>("a");
    grain.set().await.unwrap();
    for _ in 0..109_000 / 7 {
        let _refused = grain.work().try_tell();
        sleep(millis(7)).await;
    }
    assert_eq!(log.count("tick"), 10);
}
