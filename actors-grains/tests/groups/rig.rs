//! A store with groups that can hold or fail its calls, and helpers for a paused clock.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt::Debug,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_grains::{
    Store, StoreError,
    prelude::*,
    store::{
        GrainId, Record, ReminderChange, ReminderRecord, Write,
        admin::AdminStore,
        groups::{Group, GroupStore, MessageRecord, Receipt, Row, RowRange},
    },
};
use async_trait::async_trait;
use tokio::{sync::watch, task::JoinHandle, time::sleep};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Write,
    Commit,
    Messages,
    Receipts,
    Rows,
    /// Sweeping, moving what is due, and purging.
    Upkeep,
}

#[derive(Clone, Copy)]
pub(crate) enum Mishap {
    Fail,
    CommitThenFail,
    /// A commit fails, and is kept for [`Rig::land_late_commits`].
    Late,
    /// The answer takes this long to come back.
    Delay(Duration),
}

#[derive(Clone, Default)]
pub(crate) struct Rig {
    pub(crate) memory: MemoryStore,
    pub(crate) hides_groups: bool,
    pub(crate) hides_admin: bool,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    held: watch::Sender<HashSet<Op>>,
    mishaps: Mutex<HashMap<Op, VecDeque<Mishap>>>,
    calls: Mutex<HashMap<Op, usize>>,
    late: Mutex<Vec<Vec<Group>>>,
}

type Outcome<T> = Result<T, StoreError>;

impl Rig {
    pub(crate) fn hold(&self, op: Op) {
        self.shared.held.send_modify(|held| _ = held.insert(op));
    }

    pub(crate) fn release(&self, op: Op) {
        self.shared.held.send_modify(|held| _ = held.remove(&op));
    }

    pub(crate) fn next(&self, op: Op, mishap: Mishap) {
        self.shared.mishaps.lock().unwrap().entry(op).or_default().push_back(mishap);
    }

    pub(crate) fn heal(&self) {
        self.shared.mishaps.lock().unwrap().clear();
    }

    pub(crate) fn calls(&self, op: Op) -> usize {
        self.shared.calls.lock().unwrap().get(&op).copied().unwrap_or(0)
    }

    /// Says how many of their groups were made.
    pub(crate) async fn land_late_commits(&self) -> usize {
        let (late, mut made) = (std::mem::take(&mut *self.shared.late.lock().unwrap()), 0);
        for groups in late {
            made += self.memory.commit(&groups).await.unwrap().into_iter().filter(|it| *it).count();
        }
        made
    }

    pub(crate) async fn has_messages(&self) -> bool {
        !self.memory.inboxes(None, 1).await.unwrap().is_empty()
    }

    async fn begin(&self, op: Op) -> Option<Mishap> {
        *self.shared.calls.lock().unwrap().entry(op).or_default() += 1;
        self.shared.held.subscribe().wait_for(|held| !held.contains(&op)).await.unwrap();
        self.shared.mishaps.lock().unwrap().get_mut(&op).and_then(VecDeque::pop_front)
    }

    async fn run<T>(&self, op: Op, call: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        finish(self.begin(op).await, call).await
    }
}

async fn finish<T>(mishap: Option<Mishap>, call: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    match mishap {
        None => call.await,
        Some(Mishap::Fail | Mishap::Late) => Err(StoreError::new("the line is down")),
        Some(Mishap::CommitThenFail) => call.await.and(Err(StoreError::new("the line broke"))),
        Some(Mishap::Delay(delay)) => {
            let outcome = call.await;
            sleep(delay).await;
            outcome
        }
    }
}

pub(crate) fn id(kind: &str, key: u32) -> GrainId {
    GrainId::new(kind, rmp_serde::to_vec(&key).unwrap())
}

/// As SQLite's, its `claim` fences nothing. It leaves `records` to the default.
#[async_trait]
impl Store for Rig {
    fn is_shared(&self) -> bool {
        false
    }

    async fn claim(&self, grains: &[GrainId], _: i64) -> Outcome<Vec<Option<Record>>> {
        futures::future::try_join_all(grains.iter().map(|grain| self.memory.read(grain))).await
    }

    async fn read(&self, grain: &GrainId) -> Outcome<Option<Record>> {
        self.memory.read(grain).await
    }

    async fn write(&self, writes: &[Write]) -> Outcome<Vec<bool>> {
        self.run(Op::Write, self.memory.write(writes)).await
    }

    async fn keys(&self, kind: &str, after: Option<&[u8]>, limit: usize) -> Outcome<Vec<Vec<u8>>> {
        self.memory.keys(kind, after, limit).await
    }

    async fn reminders(&self, grain: &GrainId, name: Option<&str>) -> Outcome<Vec<ReminderRecord>> {
        self.memory.reminders(grain, name).await
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Outcome<Vec<ReminderRecord>> {
        self.memory.next_reminders(kinds, partitions, limit).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Outcome<Vec<bool>> {
        self.memory.change_reminders(changes).await
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        (!self.hides_groups).then_some(self)
    }

    fn admin(&self) -> Option<&dyn AdminStore> {
        self.memory.admin().filter(|_| !self.hides_admin)
    }

    async fn close(&self) -> Outcome<()> {
        Ok(())
    }
}

#[async_trait]
impl GroupStore for Rig {
    async fn commit(&self, groups: &[Group]) -> Outcome<Vec<bool>> {
        let mishap = self.begin(Op::Commit).await;
        if matches!(mishap, Some(Mishap::Late)) {
            self.shared.late.lock().unwrap().push(groups.to_vec());
        }
        finish(mishap, self.memory.commit(groups)).await
    }

    async fn messages(
        &self,
        grains: &[GrainId],
        except: &[i64],
        limit: usize,
    ) -> Outcome<Vec<Vec<MessageRecord>>> {
        self.run(Op::Messages, self.memory.messages(grains, except, limit)).await
    }

    async fn inboxes(&self, after: Option<&GrainId>, limit: usize) -> Outcome<Vec<(GrainId, i64)>> {
        self.run(Op::Upkeep, self.memory.inboxes(after, limit)).await
    }

    async fn discard(&self, grain: &GrainId, id: i64) -> Outcome<bool> {
        self.memory.discard(grain, id).await
    }

    async fn move_due(&self, now: i64, limit: usize) -> Outcome<(Vec<GrainId>, Option<i64>)> {
        self.run(Op::Upkeep, self.memory.move_due(now, limit)).await
    }

    async fn receipts(&self, keys: &[(GrainId, Vec<u8>)]) -> Outcome<Vec<Option<Receipt>>> {
        self.run(Op::Receipts, self.memory.receipts(keys)).await
    }

    async fn receipt_keys(&self, grains: &[GrainId], limit: usize) -> Outcome<Vec<Vec<Vec<u8>>>> {
        self.run(Op::Receipts, self.memory.receipt_keys(grains, limit)).await
    }

    async fn rows(&self, ranges: &[RowRange]) -> Outcome<Vec<Vec<(Vec<u8>, Row)>>> {
        self.run(Op::Rows, self.memory.rows(ranges)).await
    }

    async fn purge(&self, now: i64, limit: usize) -> Outcome<Option<i64>> {
        self.run(Op::Upkeep, self.memory.purge(now, limit)).await
    }
}

pub(crate) fn blow_up() -> ! {
    std::panic::resume_unwind(Box::new("boom"))
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Lets everything run that waits for no timer. It is too short for a sweep.
pub(crate) async fn settle() {
    sleep(millis(1)).await;
}

pub(crate) async fn begin<F: Future<Output: Send> + Send + 'static>(
    call: F,
) -> JoinHandle<F::Output> {
    let task = tokio::spawn(call);
    settle().await;
    task
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(outcome: Result<T, AskError>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}
