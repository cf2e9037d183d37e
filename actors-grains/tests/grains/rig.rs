//! A store that can hold, delay or fail its calls, and helpers for a paused clock.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt::{Debug, Display},
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_grains::{
    Store, StoreError,
    prelude::*,
    store::{GrainId, Record, ReminderChange, ReminderRecord, Write},
};
use async_trait::async_trait;
use serde::Serialize;
use tokio::{sync::watch, task::JoinHandle, time::sleep};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Claim,
    Read,
    Write,
    Keys,
    Reminders,
    NextReminders,
    ChangeReminders,
    Close,
}

#[derive(Clone, Copy)]
pub(crate) enum Mishap {
    Fail,
    CommitThenFail,
    Panic,
    /// The call is made at once, and its answer is late.
    Delay(Duration),
}

#[derive(Clone, Default)]
pub(crate) struct Rig {
    pub(crate) memory: MemoryStore,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    held: watch::Sender<HashSet<Op>>,
    mishaps: Mutex<HashMap<Op, VecDeque<Mishap>>>,
    calls: Mutex<HashMap<Op, usize>>,
    time_per_row: Mutex<HashMap<Op, Duration>>,
    disk: tokio::sync::Mutex<()>,
    reminders_read: Mutex<usize>,
}

impl Rig {
    /// Calls of this kind wait, before they do anything, until they are released.
    pub(crate) fn hold(&self, op: Op) {
        self.shared.held.send_modify(|held| _ = held.insert(op));
    }

    pub(crate) fn release(&self, op: Op) {
        self.shared.held.send_modify(|held| _ = held.remove(&op));
    }

    /// Befalls one coming call.
    pub(crate) fn next(&self, op: Op, mishap: Mishap) {
        self.shared.mishaps.lock().unwrap().entry(op).or_default().push_back(mishap);
    }

    /// For claims or writes, which then take turns.
    pub(crate) fn slow_down(&self, op: Op, time_per_row: Duration) {
        self.shared.time_per_row.lock().unwrap().insert(op, time_per_row);
    }

    async fn take_time(&self, op: Op, rows: usize) {
        let Some(time) = self.shared.time_per_row.lock().unwrap().get(&op).copied() else { return };
        let _turn = self.shared.disk.lock().await;
        sleep(time * rows as u32).await;
    }

    pub(crate) fn heal(&self) {
        self.shared.mishaps.lock().unwrap().clear();
    }

    pub(crate) fn calls(&self, op: Op) -> usize {
        self.shared.calls.lock().unwrap().get(&op).copied().unwrap_or(0)
    }

    /// The rows that `next_reminders` has given.
    pub(crate) fn reminders_read(&self) -> usize {
        *self.shared.reminders_read.lock().unwrap()
    }

    pub(crate) fn other_clones(&self) -> usize {
        Arc::strong_count(&self.shared) - 1
    }

    /// Writes behind the silo's back.
    pub(crate) async fn plant(&self, kind: &str, key: &str, version: u32, value: impl Serialize) {
        let data = rmp_serde::to_vec_named(&value).unwrap();
        let expected = self.memory.read(&id(kind, key)).await.unwrap().map(|it| it.revision());
        let write = Write::new(id(kind, key), expected, Some(Record::new(1, version, data)));
        assert_eq!(self.memory.write(&[write]).await.unwrap(), [true]);
    }

    /// The version and the bytes.
    pub(crate) async fn record(&self, kind: &str, key: &str) -> Option<(u32, Vec<u8>)> {
        let record = self.memory.read(&id(kind, key)).await.unwrap()?;
        Some((record.version(), record.data().to_vec()))
    }

    pub(crate) async fn number(&self, kind: &str, key: &str) -> Option<i64> {
        Some(rmp_serde::from_slice(&self.record(kind, key).await?.1).unwrap())
    }

    async fn run<T>(&self, op: Op, call: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        *self.shared.calls.lock().unwrap().entry(op).or_default() += 1;
        self.shared.held.subscribe().wait_for(|held| !held.contains(&op)).await.unwrap();
        let mishap = self.shared.mishaps.lock().unwrap().get_mut(&op).and_then(VecDeque::pop_front);
        match mishap {
            None => call.await,
            Some(Mishap::Fail) => Err(StoreError::new("the disk is full")),
            Some(Mishap::CommitThenFail) => call.await.and(Err(StoreError::new("the line broke"))),
            Some(Mishap::Panic) => blow_up(),
            Some(Mishap::Delay(delay)) => {
                let outcome = call.await;
                sleep(delay).await;
                outcome
            }
        }
    }
}

type Outcome<T> = Result<T, StoreError>;

fn id(kind: &str, key: &str) -> GrainId {
    GrainId::new(kind, rmp_serde::to_vec(key).unwrap())
}

#[async_trait]
impl Store for Rig {
    fn is_shared(&self) -> bool {
        false
    }

    async fn claim(&self, grains: &[GrainId], revision: i64) -> Outcome<Vec<Option<Record>>> {
        self.take_time(Op::Claim, grains.len()).await;
        self.run(Op::Claim, self.memory.claim(grains, revision)).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.run(Op::Read, self.memory.read(grain)).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.take_time(Op::Write, writes.len()).await;
        self.run(Op::Write, self.memory.write(writes)).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.run(Op::Keys, self.memory.keys(kind, after, limit)).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        self.run(Op::Reminders, self.memory.reminders(grain, name)).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        let read =
            self.run(Op::NextReminders, self.memory.next_reminders(kinds, partitions, limit));
        read.await.inspect(|rows| *self.shared.reminders_read.lock().unwrap() += rows.len())
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.run(Op::ChangeReminders, self.memory.change_reminders(changes)).await
    }

    async fn close(&self) -> Outcome<()> {
        self.run(Op::Close, self.memory.close()).await
    }
}

/// What grains have done, in order.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn note(&self, event: impl Display) {
        self.0.lock().unwrap().push(event.to_string());
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn clear(&self) {
        self.0.lock().unwrap().clear();
    }

    pub(crate) fn count(&self, event: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|it| *it == event).count()
    }
}

/// Panics without printing.
pub(crate) fn blow_up() -> ! {
    std::panic::resume_unwind(Box::new("boom"))
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// On a paused clock, returns once nothing else can run.
pub(crate) async fn settle() {
    sleep(millis(1)).await;
}

/// Spawns a call, and lets it get as far as it can.
pub(crate) async fn begin<F: Future<Output: Send> + Send + 'static>(
    call: F,
) -> JoinHandle<F::Output> {
    let task = tokio::spawn(call);
    settle().await;
    task
}

/// The kind of a call's error, and whether it may have run.
#[track_caller]
pub(crate) fn failure<T: Debug>(outcome: Result<T, AskError>) -> (ErrorKind, bool) {
    let error = outcome.unwrap_err();
    (error.kind(), error.may_have_run())
}

#[track_caller]
pub(crate) fn assert_says(error: impl Display, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}
