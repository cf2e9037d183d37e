//! `growth-reminders`: the rows that a silo fetches for each of 3,000 reminders that are due together,
//! beside 300.
//!
//! The store is in memory, and takes a millisecond to list or change reminders. A tick takes up to
//! 100 ms, so that they do not all end at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use actors_grains::{
    Store, StoreError,
    prelude::*,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write},
};
use futures::future::try_join_all;
use tokio::{sync::Semaphore, time::sleep};

use super::compare;
use crate::{
    figure::Cost,
    row::Row,
    run::{self, Run},
    stage::{Stage, Threads},
};

const LATENCY: Duration = Duration::from_millis(1);
/// Time enough to set them all.
const LEAD: Duration = Duration::from_secs(1);

pub(super) fn measure(run: &Run, threads: Threads) -> run::Result {
    compare(Row::new(run, "growth-reminders", threads).max_rounds(1), 300, rows_for_each)
}

#[derive(Actor, Grain)]
struct Alarm(Arc<Semaphore>);

#[handlers]
impl Alarm {
    async fn set(&mut self, due: SystemTime, cx: &Context<Self>) {
        cx.remind("ring", Schedule::at(due)).await.expect("the reminder is stored");
    }

    #[on_reminder]
    async fn ring(&mut self) {
        sleep(Duration::from_millis(fastrand::u64(..100))).await;
        self.0.add_permits(1);
    }
}

fn rows_for_each(threads: Threads, size: u64) -> Cost {
    Stage::Tokio.run(threads, |_| async move {
        let (rows, rung) = (Arc::new(AtomicU64::new(0)), Arc::new(Semaphore::new(0)));
        let (store, counter) = (Counting(MemoryStore::new(), Arc::clone(&rows)), Arc::clone(&rung));
        let silo =
            Silo::builder().store(store).grain::<Alarm>(move |_, _| Alarm(Arc::clone(&counter)));
        let silo = silo.start().await.expect("the silo starts");
        let due = SystemTime::now() + LEAD;
        let settings = (0..size).map(|key| silo.grain::<Alarm>(key.to_string()).set(due));
        try_join_all(settings).await.expect("the grains reply");
        rung.acquire_many(size as u32).await.expect("it is never closed").forget();
        silo.shutdown().await.expect("the silo shuts down");
        Cost::RowsPerOperation(rows.load(Relaxed) as f64 / size as f64)
    })
}

struct Counting(MemoryStore, Arc<AtomicU64>);

type Outcome<T> = Result<T, StoreError>;

impl Counting {
    fn count(&self, rows: Vec<ReminderRecord>) -> Vec<ReminderRecord> {
        self.1.fetch_add(rows.len() as u64, Relaxed);
        rows
    }
}

#[async_trait::async_trait]
impl Store for Counting {
    fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        self.0.claim(grains, revision).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.0.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.0.write(writes).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.0.keys(kind, after, limit).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        Ok(self.count(self.0.reminders(grain, name).await?))
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        sleep(LATENCY).await;
        Ok(self.count(self.0.next_reminders(kinds, partitions, limit).await?))
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        sleep(LATENCY).await;
        self.0.change_reminders(changes).await
    }

    async fn close(&self) -> Outcome<()> {
        self.0.close().await
    }
}
