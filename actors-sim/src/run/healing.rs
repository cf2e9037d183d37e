//! Ending the faults, and waiting until their effects are over.

use std::{
    cell::Cell,
    time::{Duration, UNIX_EPOCH},
};

use actors_cluster::{
    __private::{has_calls, has_complaints, silo_of},
    ClusterStatus, MemberStatus,
};
use actors_core::__private::platform::simulation::busy_actors;
use actors_grains::{
    __private::simulation::{busy_grains, passivate_idle},
    Silo, Store, StoreError,
    store::PARTITIONS,
};
use tokio::{
    runtime::Handle,
    time::{Instant, sleep},
};

use super::Run;
use crate::{
    history::{GrainName, some_of},
    world::World,
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After this long, a cluster or an inbox that has not recovered fails the run.
const LONGEST_RECOVERY: Duration = Duration::from_secs(600);
/// Turns may go on for ever, as timers' do, so they are given only this long.
const LONGEST_WORK: Duration = Duration::from_secs(60);
/// A tick that has failed is listed by the time of its next try, and so behind some that are not due.
const MOST_REMINDERS: usize = 1024;

/// Why a silo or a client is not part of a whole cluster.
fn trouble_of(status: &ClusterStatus, ids: &[u64]) -> Option<String> {
    let is_fine =
        |it: &MemberStatus| ids.contains(&it.id()) && !it.is_leaving() && !it.is_suspect();
    let is_whole = status.members().len() == ids.len() && status.members().iter().all(is_fine);
    let reason = status.not_ready_reason().or((!is_whole).then_some("its view has not settled"));
    reason.map(str::to_owned)
}

/// The members' ids, if every silo is ready and sees just the others.
fn members(world: &World) -> Result<Vec<u64>, String> {
    let (mut statuses, silos) = (Vec::new(), world.lock().silos());
    for host in silos {
        let mut state = world.lock();
        let stays = state.process(host).is_some_and(|process| !process.must_leave.is_cancelled());
        let running = state.silo(host).filter(|_| stays);
        drop(state);
        let (silo, runtime) = running.ok_or_else(|| format!("silo {host} has not joined"))?;
        let _its_clock = runtime.enter();
        if has_complaints(&silo) {
            return Err(format!("silo {host} sees members that cannot reach each other"));
        }
        statuses.extend(ClusterStatus::of(&silo));
    }
    let ids = Vec::from_iter(statuses.iter().filter_map(ClusterStatus::id));
    let trouble = |(host, status)| Some(format!("silo {host}: {}", trouble_of(status, &ids)?));
    statuses.iter().enumerate().find_map(trouble).map_or(Ok(ids), Err)
}

/// Waits before the next look, and fails the run if the trouble has lasted too long.
async fn wait_for_recovery(world: &World, began: Instant, trouble: Option<String>) {
    if let Some(trouble) = trouble.filter(|_| began.elapsed() >= LONGEST_RECOVERY) {
        world.lock().fail(format!("after {LONGEST_RECOVERY:?} without faults, {trouble}"));
    }
    sleep(POLL_INTERVAL).await;
}

pub(crate) async fn await_silos(world: &World) {
    let began = Instant::now();
    while let Err(trouble) = members(world) {
        wait_for_recovery(world, began, Some(trouble)).await;
    }
}

impl Run {
    /// Ends all faults, starts the silos that are down, and waits until what is under way has arrived.
    ///
    /// Afterwards the cluster is whole, no durable message waits in an inbox, and the reminders and delayed
    /// messages that were due have run. So a test can check its totals. It also gives the turns and calls of grains and
    /// plain actors up to a minute to end. It does not wait for timers, or for tasks that they have spawned.
    ///
    /// The run fails if that takes over 10 simulated minutes, as when a message or a tick fails every time.
    /// If your grains send each other durable messages without end, use [`stop_faults`](Self::stop_faults) and
    /// sleep instead.
    pub async fn heal(&self) {
        self.stop_faults();
        let due = self.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let (began, mut was_quiet) = (Instant::now(), false);
        let mut whole_since = None;
        loop {
            let mut trouble = self.cluster_trouble();
            if trouble.is_none() {
                whole_since.get_or_insert_with(Instant::now);
                trouble = self.stored_work(due).await;
            }
            let work = if trouble.is_none() { self.work() } else { Vec::new() };
            let gives_up = whole_since.is_some_and(|since| since.elapsed() >= LONGEST_WORK);
            // Twice, since work can move from one silo to another between the looks at them.
            let is_quiet = trouble.is_none() && (work.is_empty() || gives_up);
            if std::mem::replace(&mut was_quiet, is_quiet) && is_quiet && !self.reload_overtaken() {
                let rest = (!work.is_empty()).then(|| format!(", but still has {}", some_of(work)));
                return self.note(format!("the cluster has healed{}", rest.unwrap_or_default()));
            }
            wait_for_recovery(&self.world, began, trouble).await;
        }
    }

    /// Ends all faults and starts the silos that are down, as [`heal`](Self::heal) does, but does not wait.
    pub fn stop_faults(&self) {
        self.world.lock().end_faults();
    }

    /// Lets faults happen by chance again, as they do when the test begins.
    ///
    /// To prepare grains in peace, begin with [`stop_faults`](Self::stop_faults), and call this afterwards.
    pub fn start_faults(&self) {
        self.world.lock().start_injecting();
    }

    fn cluster_trouble(&self) -> Option<String> {
        members(&self.world).map_or_else(Some, |ids| {
            Some(format!("the test's client: {}", trouble_of(&self.client.status(), &ids)?))
        })
    }

    /// What the store holds that is still to run. Of reminders and delayed messages, only those count that were
    /// `due` by then.
    async fn stored_work(&self, due: i64) -> Option<String> {
        let kinds = self.store.reminded.lock().clone();
        let kinds = Vec::from_iter(kinds.iter().map(String::as_str));
        let find = async {
            let next = match *kinds {
                [] => Vec::new(),
                _ => {
                    self.store
                        .next_reminders(&kinds, &Vec::from_iter(0..PARTITIONS), MOST_REMINDERS)
                        .await?
                }
            };
            if let Some(reminder) = next.iter().find(|reminder| reminder.due() <= due) {
                let (name, grain) = (reminder.name(), GrainName(reminder.grain()));
                return Ok(Some(format!("the reminder {name:?} of {grain} has not fired")));
            }
            let Some(groups) = self.store.groups() else { return Ok(None) };
            // Nothing is due at time 0, so this only asks for the earliest.
            if groups.move_due(0, 1).await?.1.is_some_and(|earliest| earliest <= due) {
                return Ok(Some("a delayed message that is due has not been delivered".to_owned()));
            }
            let inboxes = groups.inboxes(None, 1).await?;
            Ok(inboxes.first().map(|(grain, _)| format!("{} still has messages", GrainName(grain))))
        };
        find.await.unwrap_or_else(|error: StoreError| Some(format!("the store fails: {error}")))
    }

    /// In the order of their numbers, once the cluster is whole.
    fn silos(&self) -> Vec<(Silo, Handle)> {
        let state = self.world.lock();
        state.silos().filter_map(|host| state.silo(host)).collect()
    }

    /// Names what is under way in memory.
    fn work(&self) -> Vec<String> {
        let (silos, runtimes): (Vec<_>, Vec<_>) = self.silos().into_iter().unzip();
        let runtimes = Vec::from_iter(runtimes.iter().chain([&Handle::current()]).map(Handle::id));
        let busy = silos.iter().flat_map(busy_grains).chain(busy_actors(&runtimes));
        let has_calls = silos.iter().chain([silo_of(&self.client)]).any(has_calls);
        let calls = has_calls.then(|| "calls under way".to_owned());
        busy.map(|name| format!("work in {name}")).chain(calls).collect()
    }

    /// A late call, or another silo's load, may have changed a record behind its activation's back. That grain's
    /// next commit would fail, so it loads afresh instead. Says whether there were any.
    fn reload_overtaken(&self) -> bool {
        let owners = std::mem::take(&mut self.world.lock().requests.owners);
        let has_found = Cell::new(false);
        for (host, (silo, _)) in self.silos().iter().enumerate() {
            passivate_idle(silo, &|grain| {
                let is_overtaken = owners.get(grain).is_some_and(|owner| *owner != Some(host));
                has_found.set(has_found.get() || is_overtaken);
                is_overtaken
            });
        }
        has_found.get()
    }
}
