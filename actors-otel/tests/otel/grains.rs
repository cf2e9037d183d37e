use std::collections::BTreeSet;

use actors_core::Snapshot;
use actors_grains::prelude::*;

use crate::support::{COMMITS, install, ms, page, read, samples, until};

#[derive(Actor, Grain)]
#[grain(key = u32)]
// On a busy machine, a report of the watchdog would add a series.
#[actor(on_block = ignore)]
struct Visitor;

#[handlers]
impl Visitor {
    fn visit(&mut self) {}
}

#[derive(Actor, Grain)]
struct Diary {
    #[state]
    entries: Stored<u32>,
}

#[handlers]
impl Diary {
    async fn write(&mut self, cx: &Context<Self>) {
        *self.entries += 1;
        let past = std::time::SystemTime::now() - ms(120_000);
        cx.remind("late", Schedule::at(past)).await.unwrap();
    }

    #[on_reminder]
    fn tick(&mut self) {}
}

#[tokio::test]
async fn ten_thousand_grains_add_no_series_and_all_are_counted_in_and_out() {
    install();
    let silo = Silo::builder().grain::<Visitor>(|_, _| Visitor).start().await.unwrap();
    let series = || BTreeSet::from_iter(samples(&["Visitor"]).into_iter().map(|(name, _)| name));
    // Enough for one to be timed.
    for _ in 0..500 {
        silo.grain::<Visitor>(0_u32).visit().await.unwrap();
    }
    let of_one_grain = series();
    for key in 1..10_000_u32 {
        silo.grain::<Visitor>(key).visit().await.unwrap();
    }
    assert_eq!(series(), of_one_grain);

    let counts = || {
        ["actors_grain_activations_total", "actors_actor_count", "actors_grain_passivations_total"]
            .map(|name| read(name, &["Visitor"]))
    };
    assert_eq!(counts(), [Some(10_000.0), Some(10_000.0), None]);
    let is_listed = |snapshot: &actors_core::ActorSnapshot| {
        (snapshot.actor(), snapshot.name(), snapshot.running()) == ("Visitor", Some("9999"), None)
    };
    assert!(Snapshot::take().actors().iter().any(is_listed));
    silo.shutdown().await.unwrap();
    assert_eq!(counts(), [10_000.0, 0.0, 10_000.0].map(Some));
}

#[tokio::test]
async fn commits_and_reminders_are_measured() {
    install();
    let _commits = COMMITS.lock().await;
    let commits = || {
        ["actors_commit_batch_size_sum", "actors_commit_duration_seconds_count"]
            .map(|name| read(name, &[]).unwrap_or(0.0))
    };
    let before = commits();
    let silo = Silo::builder().store(MemoryStore::new());
    let silo = silo.grain::<Diary>(|entries, _| Diary { entries }).start().await.unwrap();
    for key in ["a", "b", "c"] {
        silo.grain::<Diary>(key).write().await.unwrap();
    }
    assert_eq!(commits(), before.map(|count| count + 3.0), "{}", page());

    let lag = |part| read(&format!("actors_reminder_lag_seconds_{part}"), &["Diary"]);
    until("three ticks", || lag("count") == Some(3.0)).await;
    // Due times are rounded up to the millisecond.
    assert!((359.99..600.0).contains(&lag("sum").unwrap()), "{:?}", lag("sum"));
    silo.shutdown().await.unwrap();
}
