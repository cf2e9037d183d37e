//! Finding the reminders that are due, and sleeping until the next.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::{task::JoinSet, time::sleep};

use super::{
    Reminders,
    schedule::{now, span},
};
use crate::{
    StoreError,
    cluster::{Op, command},
    kinds::Kinds,
    site::Site,
    storage::failed,
    store::{GrainId, PARTITIONS},
};

/// One look at the store starts at most this many ticks.
const PAGE: usize = 256;
/// The most ticks under way at once, which is what paces catching up.
const MOST_AT_ONCE: usize = 1024;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// The system's clock may jump, so a long sleep is cut into sixteenths, within these bounds.
const NAP: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(3600)];
/// In a cluster other silos add reminders, and their word of it may be lost.
pub(super) const CLUSTER_NAP: Duration = Duration::from_secs(1);
/// The host's clock may be behind, and must not be asked again and again.
const PAUSE_AFTER_FAR_TICK: Duration = Duration::from_millis(20);

struct Scheduler {
    reminders: Arc<Reminders>,
    site: Arc<Site>,
    kinds: Arc<Kinds>,
    running: JoinSet<(GrainId, String)>,
    firing: HashSet<(GrainId, String)>,
}

/// Returns when the silo is asked to end and the ticks under way are over.
pub(crate) async fn run(site: Arc<Site>, kinds: Arc<Kinds>) {
    let Some(reminders) = site.reminders.clone() else { return };
    let (running, firing) = Default::default();
    let mut scheduler = Scheduler { reminders, site: Arc::clone(&site), kinds, running, firing };
    site.asked_to_end.run_until_cancelled(scheduler.schedule()).await;
    scheduler.running.join_all().await;
}

impl Scheduler {
    async fn schedule(&mut self) {
        loop {
            self.reminders.next_look.store(i64::MAX, SeqCst);
            let nap = match self.start_what_is_due().await {
                Ok(Some(wake)) => {
                    self.reminders.next_look.store(wake, SeqCst);
                    let left = span(wake - now());
                    left.min((left / 16).clamp(NAP[0], NAP[1]))
                }
                Ok(None) => NAP[1],
                Err(error) => {
                    let error = error.to_string();
                    tracing::error!(target: "actors_grains", error, "reading reminders failed");
                    PAUSE_AFTER_ERROR
                }
            };
            let nap = if self.site.fabric.get().is_some() { nap.min(CLUSTER_NAP) } else { nap };
            let first = tokio::select! {
                () = sleep(nap) => None,
                () = self.reminders.look_now.notified() => None,
                Some(ended) = self.running.join_next() => Some(ended),
            };
            let ended =
                first.into_iter().chain(std::iter::from_fn(|| self.running.try_join_next()));
            ended.flatten().for_each(|id| _ = self.firing.remove(&id));
        }
    }

    /// Gives the time of the next reminder that is not due yet, if that is what to wait for.
    async fn start_what_is_due(&mut self) -> Result<Option<i64>, StoreError> {
        let room = (MOST_AT_ONCE - self.firing.len()).min(PAGE);
        let (names, partitions) =
            self.site.fabric.get().map(|it| it.reminder_scope()).unwrap_or_else(|| {
                let kinds = self.kinds.iter().filter(|kind| kind.has_reminders());
                (kinds.map(|kind| kind.name().to_owned()).collect(), (0..PARTITIONS).collect())
            });
        if room == 0 || names.is_empty() || partitions.is_empty() {
            return Ok(None);
        }
        let (names, partitions) = (&Vec::from_iter(names.iter().map(String::as_str)), &partitions);
        let limit = self.firing.len() + room;
        let read = self
            .reminders
            .storage
            .call(|store| async move { store.next_reminders(names, partitions, limit).await });
        let records = read.await?;
        let (is_all, now) = (records.len() < limit, now());
        for record in records {
            if record.wake() > now {
                return Ok(Some(record.wake()));
            }
            if self.firing.len() < limit {
                self.start((record.grain().clone(), record.name().to_owned()));
            }
        }
        Ok((!is_all).then_some(now))
    }

    fn start(&mut self, id: (GrainId, String)) {
        if !self.firing.insert(id.clone()) {
            return;
        }
        let (reminders, site) = (Arc::clone(&self.reminders), Arc::clone(&self.site));
        let (kind, (grain, name)) = (self.kinds.named(id.0.kind()).cloned(), id.clone());
        self.running.spawn(async move {
            let fired = match (site.fabric.get(), kind) {
                (Some(fabric), _) => {
                    let routes = Arc::clone(fabric).routes(grain.kind());
                    let fired = command(&routes, grain.key(), Op::Remind, name, None);
                    // Its host sees it through.
                    let fired = site.asked_to_end.run_until_cancelled(fired).await;
                    sleep(PAUSE_AFTER_FAR_TICK).await;
                    fired.unwrap_or(Ok(()))
                }
                (None, Some(kind)) => reminders.fire(kind, grain, name).await,
                (None, None) => Err(failed(StoreError::new("it gave a reminder of another type"))),
            };
            if let Err(fault) = fired {
                let (grain, reminder, error) = (id.0.kind(), &id.1, fault.to_string());
                tracing::error!(target: "actors_grains", grain, reminder, error, "tick not recorded");
                site.asked_to_end.run_until_cancelled(sleep(PAUSE_AFTER_ERROR)).await;
            }
            id
        });
    }
}
