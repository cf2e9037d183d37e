//! Scans the store for reminders that are due, and sleeps until the next.
//!
//! A store gives the earliest reminders first, and one stays there until its tick is recorded. So each
//! scan reads again what the [`TickQueue`] already holds. These rules keep that in proportion to the
//! ticks:
//!
//! - It scans only when [`WakeTimes`](super::wake_times::WakeTimes) says that it may find something, and
//!   when every grain that was found before has had a slot.
//! - It asks for twice what the queue holds, so that a backlog is read in few scans.
//! - A *narrow* scan leaves out the partitions in which some grain has many ticks waiting. Only a
//!   reminder in one of those calls for a *full* scan.
//! - Rows that were read again put off the next scan of that sort, by its [`ScanBudget`].
//!
//! Next, `tick.rs` delivers each tick.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use actors_core::__private::host::CallError;
use tokio::{
    task::{self, JoinError, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{ReminderId, Reminders, TickTarget, budget::ScanBudget, now, queue::TickQueue, span};
use crate::{
    StoreError, codec,
    error::storage_error,
    grain::GrainInfo,
    remote::{ClusterBackend, Op, command},
    store::{PARTITIONS, ReminderRecord},
    telemetry::{Count, count, log_grain, log_silo},
};

/// The fewest rows that a scan asks for beyond those in the queue.
const PAGE: usize = 16;
/// The same, if the last scan found only due ones.
const PAGE_WHEN_BEHIND: usize = 256;
/// The most reminders in one scan. The rest wait for the next.
const LARGEST_SCAN: usize = 65_536;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// The system's clock may jump, so a long sleep is cut into sixteenths, within these bounds.
const SHORTEST_POLL: Duration = Duration::from_secs(10);
const LONGEST_POLL: Duration = Duration::from_secs(3600);
/// In a cluster other silos add reminders, and their word of it may be lost.
pub(super) const CLUSTER_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The host's clock may be behind, and must not be asked again and again.
const PAUSE_AFTER_REMOTE_TICK: Duration = Duration::from_millis(20);

const OTHER_TYPE: &str = "it gave a reminder of another type";

#[derive(Clone, Copy, PartialEq)]
enum Scan {
    Narrow,
    Full,
}

struct Scheduler {
    reminders: Arc<Reminders>,
    /// The grain types that this silo hosts.
    targets: Vec<Arc<dyn TickTarget>>,
    cluster: Option<Arc<dyn ClusterBackend>>,
    shutdown_requested: CancellationToken,
    queue: TickQueue,
    /// Each says whether this silo has moved its reminder on, and so has announced the next tick.
    running: JoinSet<bool>,
    ids: HashMap<task::Id, ReminderId>,
    /// For each sort of scan.
    budgets: [ScanBudget; 2],
    is_behind: bool,
    /// When to scan though nothing is known to be due.
    next_poll: Instant,
}

/// Returns when the silo is asked to shut down and the ticks under way are over.
pub(crate) async fn run_scheduler(
    reminders: Arc<Reminders>,
    targets: Vec<Arc<dyn TickTarget>>,
    shutdown_requested: CancellationToken,
) {
    let mut scheduler = Scheduler {
        cluster: reminders.cluster.get().and_then(Weak::upgrade),
        reminders,
        targets,
        shutdown_requested: shutdown_requested.clone(),
        queue: TickQueue::new(),
        running: JoinSet::new(),
        ids: HashMap::new(),
        budgets: [ScanBudget::new(), ScanBudget::new()],
        is_behind: false,
        next_poll: Instant::now(),
    };
    shutdown_requested.run_until_cancelled(scheduler.schedule()).await;
    scheduler.running.join_all().await;
}

impl Scheduler {
    async fn schedule(&mut self) {
        loop {
            while let Some(ended) = self.running.try_join_next_with_id() {
                self.end(ended);
            }
            while let Some(id) = self.queue.start() {
                self.start(id);
            }
            let until = match self.next_scan() {
                Ok(scan) => {
                    self.scan(scan).await;
                    // A store need never suspend, and the ticks must get to run.
                    task::coop::consume_budget().await;
                    continue;
                }
                Err(until) => until,
            };
            tokio::select! {
                biased;
                () = sleep_until(until) => {}
                () = self.reminders.wake_times.lowered.notified() => {}
                Some(ended) = self.running.join_next_with_id() => self.end(ended),
            }
        }
    }

    /// The scan to make now, or when to think again.
    fn next_scan(&mut self) -> Result<Scan, Instant> {
        let (wake_times, instant) = (&self.reminders.wake_times, Instant::now());
        if !self.queue.has_served_all() {
            return Err(instant + LONGEST_POLL);
        }
        if self.next_poll <= instant {
            if self.cluster.is_some() {
                self.reminders.scan_now();
            } else {
                wake_times.lower(self.queue.partitions(false), 0);
            }
            self.next_poll = instant + LONGEST_POLL;
        }
        let is_alone = self.cluster.is_none();
        let mut interval = if is_alone { LONGEST_POLL } else { CLUSTER_POLL_INTERVAL };
        let now = now();
        let mut until = instant + interval;
        for scan in [Scan::Full, Scan::Narrow] {
            let partitions = self.queue.partitions(scan == Scan::Full);
            let Some(wake) = wake_times.earliest(partitions) else { continue };
            let left = span(wake.saturating_sub(now));
            let time =
                (instant + left.min(LONGEST_POLL)).max(self.budgets[scan as usize].allows_at());
            if time <= instant {
                return Ok(scan);
            }
            (until, interval) = (until.min(time), interval.min((left / 16).max(SHORTEST_POLL)));
        }
        self.next_poll = self.next_poll.min(instant + interval);
        Err(until.min(self.next_poll))
    }

    async fn scan(&mut self, scan: Scan) {
        let covered: Vec<_> = match scan {
            Scan::Narrow => self.queue.partitions(false).collect(),
            Scan::Full => (0..PARTITIONS).collect(),
        };
        self.reminders.wake_times.clear(covered.iter().copied());
        let (names, mut partitions) = self.scope();
        partitions.retain(|partition| covered.binary_search(partition).is_ok());
        partitions.sort_unstable();
        if names.is_empty() || partitions.is_empty() {
            return;
        }
        let held = self.queue.count_in(&partitions);
        let page = if self.is_behind { PAGE_WHEN_BEHIND } else { PAGE };
        let limit = (held + held.max(page)).min(LARGEST_SCAN);
        let (names, partitions) = (&Vec::from_iter(names.iter().map(String::as_str)), &partitions);
        let storage = &self.reminders.storage;
        let read = storage.call(async |store| store.next_reminders(names, partitions, limit).await);
        match read.await {
            Ok(records) => {
                // What the limit has cut off wakes no sooner than the last row.
                let last = records.last().filter(|_| records.len() >= limit);
                let cut = last.map(ReminderRecord::wake);
                self.is_behind = cut.is_some_and(|wake| wake <= now());
                let wake = cut.unwrap_or(i64::MAX);
                self.reminders.wake_times.lower(partitions.iter().copied(), wake);
                let new = self.enqueue_due(&records);
                self.budgets[scan as usize].note_scan(records.len(), new);
            }
            Err(error) => {
                let error = error.to_string();
                log_silo!(error, error, "reading reminders failed");
                self.reminders.wake_times.lower(partitions.iter().copied(), 0);
                for budget in &mut self.budgets {
                    budget.pause(PAUSE_AFTER_ERROR);
                }
            }
        }
    }

    /// The grain types and the partitions whose reminders this silo schedules.
    fn scope(&self) -> (Vec<String>, Vec<u16>) {
        if let Some(cluster) = &self.cluster {
            return cluster.reminder_scope();
        }
        let types = self.targets.iter().map(|target| target.info());
        let names = types.filter(|info| info.has_reminders).map(|info| info.name.to_owned());
        (names.collect(), (0..PARTITIONS).collect())
    }

    /// Gives the number of reminders that are new to the queue.
    fn enqueue_due(&mut self, records: &[ReminderRecord]) -> usize {
        let (now, mut new) = (now(), 0);
        for record in records {
            if record.wake() > now {
                self.reminders.wake_times.lower([record.grain().partition()], record.wake());
            } else {
                new += usize::from(self.queue.push(record));
            }
        }
        new
    }

    fn start(&mut self, id: ReminderId) {
        let (reminders, tick) = (Arc::clone(&self.reminders), id.clone());
        let (cluster, shutdown_requested) = (self.cluster.clone(), self.shutdown_requested.clone());
        let target = self.targets.iter().find(|target| target.info().name == id.0.kind()).cloned();
        let task = self.running.spawn(async move {
            let ((grain, name), info) = (&tick, target.as_ref().map(|target| target.info()));
            let fired = match (cluster, target) {
                (Some(cluster), _) => {
                    let router = cluster.router(grain.kind());
                    let fired = command(&router, grain.key(), Op::Remind, name.clone(), None);
                    // Its host sees it through.
                    let fired = shutdown_requested.run_until_cancelled(fired).await;
                    sleep(PAUSE_AFTER_REMOTE_TICK).await;
                    fired.unwrap_or(Ok(())).map(|()| false)
                }
                (None, Some(target)) => reminders.fire(target, tick.clone()).await,
                (None, None) => Err(storage_error(StoreError::new(OTHER_TYPE))),
            };
            if let Err(error) = &fired {
                report(info, &tick, error);
                shutdown_requested.run_until_cancelled(sleep(PAUSE_AFTER_ERROR)).await;
            }
            fired.unwrap_or(false)
        });
        self.ids.insert(task.id(), id);
    }

    fn end(&mut self, ended: Result<(task::Id, bool), JoinError>) {
        let (task, is_moved_on) = ended.unwrap_or_else(|lost| (lost.id(), false));
        let Some(id) = self.ids.remove(&task) else { return };
        if self.queue.end(&id) || !is_moved_on {
            self.reminders.wake_times.lower([id.0.partition()], 0);
        }
        for budget in &mut self.budgets {
            budget.note_tick();
        }
    }
}

/// Logs and counts a tick that was not recorded. `info` is `None` if only other silos host the type.
fn report(info: Option<GrainInfo>, (grain, name): &ReminderId, error: &CallError) {
    let key = || {
        let text = info.and_then(|info| (info.name_of)(grain.key()));
        text.or_else(|| codec::decode_key::<String>(grain.key()).ok())
            .or_else(|| codec::decode_key::<i64>(grain.key()).ok().map(|number| number.to_string()))
            .unwrap_or_else(|| format!("{:02x?}", grain.key()))
    };
    count(Count::TickFailure, info.map_or("", |info| info.actor), "");
    log_grain!(
        error,
        grain.kind(),
        key(),
        reminder = name,
        error = error.to_string(),
        "tick not recorded"
    );
}
