//! What a failing tick logs and counts.

use std::{
    io::{Read, Seek},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use actors_core::__private::{Count, Measure, Observer, add_observer};
use actors_grains::prelude::*;
use tokio::time::sleep;
use tracing::{Dispatch, subscriber::NoSubscriber};

use crate::rig::*;

#[derive(Actor, Grain)]
#[grain(key = (String, u32))]
struct Faulty;

#[handlers]
impl Faulty {
    async fn set(&mut self, cx: &Context<Self>) {
        cx.remind("bill", Schedule::after(secs(1))).await.unwrap();
    }

    #[on_reminder]
    fn due(&mut self) -> Result<(), &'static str> {
        Err("not now")
    }
}

static FAILURES: AtomicU64 = AtomicU64::new(0);

struct Tally;

impl Observer for Tally {
    fn count(&self, what: Count, actor: &'static str, _: &'static str, times: u64) {
        if (what, actor) == (Count::TickFailure, "Faulty") {
            FAILURES.fetch_add(times, SeqCst);
        }
    }

    fn measure(&self, _: Measure, _: &'static str, _: &'static str, _: f64) {}
}

#[tokio::test(start_paused = true)]
async fn every_failed_tick_is_counted_and_ten_a_second_are_logged_with_their_grain() {
    add_observer(Tally);
    let file = Arc::new(tempfile::tempfile().unwrap());
    // While there is only one, `tracing` lets the first thread to reach an event decide for all.
    let _second = Dispatch::new(NoSubscriber::new());
    let _log = tracing::subscriber::set_default(
        tracing_subscriber::fmt().with_writer(Arc::clone(&file)).finish(),
    );
    let store = Rig::default();
    let silo = Silo::builder().store(store.clone()).grain(|(), _| Faulty).start().await.unwrap();
    for number in 0..50_u32 {
        silo.grain::<Faulty>(("shop".to_owned(), number)).set().await.unwrap();
    }
    store.next(Op::Reminders, Mishap::Fail);
    sleep(millis(1900)).await;
    assert_eq!(FAILURES.load(SeqCst), 50);

    let mut log = String::new();
    (&*file).rewind().and_then(|()| (&*file).read_to_string(&mut log)).unwrap();
    for (event, times) in [("tick failed", 10), ("tick not recorded", 1)] {
        let lines = Vec::from_iter(log.lines().filter(|line| line.contains(event)));
        assert_eq!(lines.len(), times, "{log}");
        for part in ["Faulty", "shop", "bill"] {
            assert_says(lines[0], part);
        }
    }
}
