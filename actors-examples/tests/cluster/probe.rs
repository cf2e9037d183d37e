//! What the test silos and the tests share: a grain that records its turns, and the timings.

use std::{
    fs::File,
    io::Write,
    process,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actors_cluster::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) const PERMIT: Duration = Duration::from_secs(2);
pub(crate) const EVICTION: Duration = Duration::from_secs(3);

/// On PostgreSQL if `etcd` is `None`.
pub(crate) async fn cluster(name: &str, etcd: Option<&str>, postgres: &str) -> Cluster {
    let cluster = match etcd {
        Some(etcd) => Cluster::new(name, EtcdMembership::connect([etcd]).await.unwrap()),
        None => Cluster::new(name, PostgresMembership::connect(postgres).await.unwrap()),
    };
    cluster.plaintext().timings(Timings::new(Duration::from_millis(200), PERMIT, EVICTION))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) count: u64,
    pub(crate) activation: u64,
    pub(crate) pid: u32,
}

/// A saved counter. Every silo appends to one journal, whose order is thus that of real time.
#[derive(Actor, Grain)]
#[grain(name = "probe", key = u32)]
pub(crate) struct Probe {
    #[state]
    pub(crate) count: Stored<u64>,
    pub(crate) activation: u64,
    pub(crate) journal: Arc<File>,
}

#[handlers]
impl Probe {
    pub(crate) fn look(&mut self, cx: &Context<Self>) -> Seen {
        self.note("turn", 0, cx);
        self.seen()
    }

    pub(crate) fn add(&mut self, cx: &Context<Self>) -> Seen {
        self.note("turn", 0, cx);
        *self.count += 1;
        self.seen()
    }

    pub(crate) async fn add_after(&mut self, delay: Duration, cx: &Context<Self>) -> Seen {
        self.note("slow", 0, cx);
        tokio::time::sleep(delay).await;
        *self.count += 1;
        let outcome = if self.count.save().await.is_ok() { "saved" } else { "refused" };
        self.note(outcome, 0, cx);
        self.seen()
    }

    pub(crate) async fn tick_every(
        &mut self,
        period: Duration,
        cx: &Context<Self>,
    ) -> Result<(), AskError> {
        cx.remind("tick", Schedule::every(period)).await
    }

    #[on_reminder]
    fn tick(&mut self, reminder: &Reminder, cx: &Context<Self>) {
        self.note("tick", micros(reminder.due()), cx);
    }
}

impl Probe {
    fn seen(&self) -> Seen {
        Seen { count: *self.count, activation: self.activation, pid: process::id() }
    }

    fn note(&self, what: &str, due: u64, cx: &Context<Self>) {
        let (key, activation, now) = (cx.key(), self.activation, micros(SystemTime::now()));
        // One write, so that the lines of two processes do not mix.
        let line = format!("{what} {key} {activation} {now} {due}\n");
        (&*self.journal).write_all(line.as_bytes()).unwrap();
    }
}

fn micros(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_micros() as u64
}
