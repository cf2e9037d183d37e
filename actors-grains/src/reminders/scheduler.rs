//! Finding the reminders that are due, and sleeping until the next.
//!
//! A store gives the earliest reminders first, and one stays there until its tick is recorded. So
//! each look reads again what the [`Queue`] holds. These rules keep that in proportion to the ticks:
//!
//! - A look is made only when [`Wakes`](super::wakes::Wakes) says that it may find something, and
//!   when every grain that was found before has had a slot.
//! - It asks for twice what the queue holds, so that a backlog is read in few looks.
//! - A *narrow* look leaves out the partitions in which some grain has many ticks waiting. Only a
//!   reminder in one of those calls for a *full* look.
//! - Rows that were read in vain put off the next look of that sort, by its [`Budget`].

use std::{collections::HashMap, sync::Arc, time::Duration};

use actors_core::__private::{
    host::CallError,
    telemetry::{Count, count, log_limited},
};
use tokio::{
    task::{self, JoinError, JoinSet},
    time::{Instant, sleep, sleep_until},
};

use super::{
    ReminderId, Reminders,
    budget::Budget,
    queue::Queue,
    schedule::{now, span},
};
use crate::{
    StoreError,
    cluster::{Op, command},
    format::decode_key,
    kinds::{AnyKind, Kinds},
    site::Site,
    storage::failed,
    store::{PARTITIONS, ReminderRecord},
};

/// The fewest rows that a look asks for beyond those in the queue.
const PAGE: usize = 16;
/// The same, if the last look found only due ones.
const PAGE_WHEN_BEHIND: usize = 256;
const LARGEST_LOOK: usize = 65_536;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// The system's clock may jump, so a long sleep is cut into sixteenths, within these bounds.
const NAP: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(3600)];
/// In a cluster other silos add reminders, and their word of it may be lost.
pub(super) const CLUSTER_NAP: Duration = Duration::from_secs(1);
/// The host's clock may be behind, and must not be asked again and again.
const PAUSE_AFTER_FAR_TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Narrow,
    Full,
}

struct Scheduler {
    reminders: Arc<Reminders>,
    site: Arc<Site>,
    kinds: Arc<Kinds>,
    queue: Queue,
    /// Each says whether this silo has moved its reminder on, and so has announced the next tick.
    running: JoinSet<bool>,
    ids: HashMap<task::Id, ReminderId>,
    /// For each sort of look.
    budgets: [Budget; 2],
    is_behind: bool,
    /// When to look though nothing is known to be due.
    next_poll: Instant,
}

/// Returns when the silo is asked to end and the ticks under way are over.
pub(crate) async fn run(site: Arc<Site>, kinds: Arc<Kinds>) {
    let Some(reminders) = site.reminders.clone() else { return };
    let mut scheduler = Scheduler {
        reminders,
        site: Arc::clone(&site),
        kinds,
        queue: Queue::new(),
        running: JoinSet::new(),
        ids: HashMap::new(),
        budgets: [Budget::new(), Budget::new()],
        is_behind: false,
        next_poll: Instant::now(),
    };
    site.asked_to_end.run_until_cancelled(scheduler.schedule()).await;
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
            let until = match self.next_look() {
                Ok(look) => {
                    self.look(look).await;
                    // A store need never suspend, and the ticks must get to run.
                    task::coop::consume_budget().await;
                    continue;
                }
                Err(until) => until,
            };
            tokio::select! {
                () = sleep_until(until) => {}
                () = self.reminders.wakes.lowered.notified() => {}
                Some(ended) = self.running.join_next_with_id() => self.end(ended),
            }
        }
    }

    fn is_in_cluster(&self) -> bool {
        self.site.fabric.get().is_some()
    }

    /// The look to make now, or when to think again.
    fn next_look(&mut self) -> Result<Look, Instant> {
        let (wakes, instant) = (&self.reminders.wakes, Instant::now());
        if !self.queue.has_served_all() {
            return Err(instant + NAP[1]);
        }
        if self.next_poll <= instant {
            match self.is_in_cluster() {
                true => wakes.lower(0..PARTITIONS, 0),
                false => wakes.lower(self.queue.partitions(false), 0),
            }
            self.next_poll = instant + NAP[1];
        }
        let (now, mut nap) = (now(), if self.is_in_cluster() { CLUSTER_NAP } else { NAP[1] });
        let mut until = instant + nap;
        for look in [Look::Full, Look::Narrow] {
            let Some(wake) = wakes.earliest(self.queue.partitions(look == Look::Full)) else {
                continue;
            };
            let left = span(wake.saturating_sub(now));
            let time = (instant + left.min(NAP[1])).max(self.budgets[look as usize].allows_at());
            if time <= instant {
                return Ok(look);
            }
            (until, nap) = (until.min(time), nap.min((left / 16).max(NAP[0])));
        }
        self.next_poll = self.next_poll.min(instant + nap);
        Err(until.min(self.next_poll))
    }

    async fn look(&mut self, look: Look) {
        let covered: Vec<_> = match look {
            Look::Narrow => self.queue.partitions(false).collect(),
            Look::Full => (0..PARTITIONS).collect(),
        };
        self.reminders.wakes.clear(covered.iter().copied());
        let (names, mut partitions) = self.scope();
        partitions.retain(|partition| covered.binary_search(partition).is_ok());
        partitions.sort_unstable();
        if names.is_empty() || partitions.is_empty() {
            return;
        }
        let held = self.queue.count_in(&partitions);
        let page = if self.is_behind { PAGE_WHEN_BEHIND } else { PAGE };
        let limit = (held + held.max(page)).min(LARGEST_LOOK);
        let (names, partitions) = (&Vec::from_iter(names.iter().map(String::as_str)), &partitions);
        let read = self
            .reminders
            .storage
            .call(|store| async move { store.next_reminders(names, partitions, limit).await });
        match read.await {
            Ok(records) => {
                // What the limit has cut off wakes no sooner than the last row.
                let cut = records.last().filter(|_| records.len() >= limit).map(|it| it.wake());
                self.is_behind = cut.is_some_and(|wake| wake <= now());
                self.reminders.wakes.lower(partitions.iter().copied(), cut.unwrap_or(i64::MAX));
                let new = self.take_in(&records);
                self.budgets[look as usize].note_look(records.len(), new);
            }
            Err(error) => {
                let error = error.to_string();
                log_limited!(error, "actors_grains", "", error, "reading reminders failed");
                self.reminders.wakes.lower(partitions.iter().copied(), 0);
                self.budgets.iter_mut().for_each(|budget| budget.pause(PAUSE_AFTER_ERROR));
            }
        }
    }

    /// The grain types and the partitions whose reminders this silo schedules.
    fn scope(&self) -> (Vec<String>, Vec<u16>) {
        self.site.fabric.get().map(|it| it.reminder_scope()).unwrap_or_else(|| {
            let kinds = self.kinds.iter().filter(|kind| kind.has_reminders());
            (kinds.map(|kind| kind.name().to_owned()).collect(), (0..PARTITIONS).collect())
        })
    }

    /// Gives the number of reminders that are new to the queue.
    fn take_in(&mut self, records: &[ReminderRecord]) -> usize {
        let (now, mut new) = (now(), 0);
        for record in records {
            if record.wake() > now {
                self.reminders.wakes.lower([record.grain().partition()], record.wake());
            } else {
                new += usize::from(self.queue.push(record));
            }
        }
        new
    }

    fn start(&mut self, id: ReminderId) {
        let (reminders, site) = (Arc::clone(&self.reminders), Arc::clone(&self.site));
        let (kind, tick) = (self.kinds.named(id.0.kind()).cloned(), id.clone());
        let task = self.running.spawn(async move {
            let (grain, name) = tick.clone();
            let fired = match (site.fabric.get(), kind.clone()) {
                (Some(fabric), _) => {
                    let routes = Arc::clone(fabric).routes(grain.kind());
                    let fired = command(&routes, grain.key(), Op::Remind, name, None);
                    // Its host sees it through.
                    let fired = site.asked_to_end.run_until_cancelled(fired).await;
                    sleep(PAUSE_AFTER_FAR_TICK).await;
                    fired.unwrap_or(Ok(())).map(|()| false)
                }
                (None, Some(kind)) => reminders.fire(kind, grain, name).await,
                (None, None) => Err(failed(StoreError::new("it gave a reminder of another type"))),
            };
            if let Err(fault) = &fired {
                report(kind.as_deref(), &tick, fault);
                site.asked_to_end.run_until_cancelled(sleep(PAUSE_AFTER_ERROR)).await;
            }
            fired.unwrap_or(false)
        });
        self.ids.insert(task.id(), id);
    }

    fn end(&mut self, ended: Result<(task::Id, bool), JoinError>) {
        let (task, is_moved_on) = ended.unwrap_or_else(|lost| (lost.id(), false));
        let Some(id) = self.ids.remove(&task) else { return };
        if self.queue.end(&id) || !is_moved_on {
            self.reminders.wakes.lower([id.0.partition()], 0);
        }
        self.budgets.iter_mut().for_each(Budget::note_tick);
    }
}

/// `kind` is `None` if only other silos host the type.
fn report(kind: Option<&dyn AnyKind>, (grain, name): &ReminderId, fault: &CallError) {
    let key = || {
        let text = kind.and_then(|kind| kind.key_text(grain.key()));
        text.or_else(|| decode_key::<String>(grain.key()).ok())
            .or_else(|| decode_key::<i64>(grain.key()).ok().map(|number| number.to_string()))
            .unwrap_or_else(|| format!("{:02x?}", grain.key()))
    };
    count(Count::TickFailure, kind.map_or("", AnyKind::type_name), "");
    log_limited!(
        error,
        "actors_grains",
        grain.kind(),
        grain = grain.kind(),
        key = key(),
        reminder = name,
        error = fault.to_string(),
        "tick not recorded"
    );
}
