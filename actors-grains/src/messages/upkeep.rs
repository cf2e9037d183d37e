//! What a silo does in the background for its store's groups: sweep, move what is due, and purge.
//!
//! Each has an [`Alarm`], which commits set. A silo that is alone hears of every commit, so it leaves an idle
//! store in peace. A member of a cluster also looks each second, and sweeps only its own partitions.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{HINT_TIMEOUT, Hint, Messages, SWEEP_INTERVAL, alarm::Alarm};
use crate::{
    StoreError,
    persistence::groups_of,
    remote::{HINT, Op, command},
    store::GrainId,
    sys::{HashSet, date},
    telemetry::log_silo,
};

/// The most inboxes, delayed messages or purged rows in one call to the store.
const PAGE: usize = 1024;
/// What expires is purged at most this often, in milliseconds.
const PURGE_INTERVAL: i64 = 30_000;
/// Another silo may be moving what is due, and must not be raced again and again.
const PAUSE_IF_NONE_MOVED: Duration = Duration::from_millis(20);
/// A read may be slow only because the store was out of reach, and then a sweep is needed most.
const LONGEST_REST: Duration = Duration::from_secs(2);

impl Messages {
    /// Returns when the silo is asked to shut down.
    pub(crate) async fn run(self: Arc<Self>) {
        let upkeep = async {
            tokio::join!(
                self.repeat(&self.sweep, SWEEP_INTERVAL, "sweep", || self.sweep()),
                self.repeat(&self.move_due, SWEEP_INTERVAL, "delayed messages", || self.move_due()),
                self.repeat(&self.purge, PURGE_INTERVAL, "purge", || self.purge()),
            )
        };
        self.shutdown_requested.run_until_cancelled(upkeep).await;
    }

    /// Does `work` whenever the alarm goes off. That gives the time at which it is next due, if it knows one.
    async fn repeat<F: Future<Output = Result<Option<i64>, StoreError>>>(
        &self,
        alarm: &Alarm,
        poll_interval: i64,
        task: &str,
        work: impl Fn() -> F,
    ) {
        loop {
            alarm.wait().await;
            let next = work().await;
            let now = date::now();
            match next {
                Ok(next) => next.into_iter().for_each(|time| alarm.set_by(time)),
                Err(error) => {
                    log_silo!(error, task, error = error.to_string(), "upkeep of the store failed");
                    alarm.set_by(now);
                    sleep(date::span(SWEEP_INTERVAL)).await;
                }
            }
            if now < *self.polls_until.lock() {
                alarm.set_by(now + poll_interval);
            }
            // A store need never suspend.
            tokio::task::yield_now().await;
        }
    }

    async fn sweep(&self) -> Result<Option<i64>, StoreError> {
        let scope = self.cluster().map(|cluster| cluster.reminder_scope());
        let (mut after, mut oldest, mut reading) = (None, BTreeMap::new(), Duration::ZERO);
        while scope.as_ref().is_none_or(|(_, partitions)| !partitions.is_empty()) {
            let (began, start) = (Instant::now(), after.as_ref());
            let read = async |store: Arc<_>| groups_of(&*store)?.inboxes(start, PAGE).await;
            let mut page = self.storage.call(read).await?;
            reading += began.elapsed();
            after = page.get(PAGE - 1).map(|(last, _)| last.clone());
            if let Some((_, partitions)) = &scope {
                page.retain(|(grain, _)| partitions.binary_search(&grain.partition()).is_ok());
            }
            for (grain, time) in &page {
                let earliest = oldest.entry(Arc::<str>::from(grain.kind())).or_insert(*time);
                *earliest = *time.min(earliest);
            }
            if let Some((hosted, _)) = &scope {
                page.retain(|(grain, _)| hosted.iter().any(|kind| kind == grain.kind()));
            }
            self.hint_all(page.iter().map(|(grain, _)| grain)).await;
            if after.is_none() {
                break;
            }
        }
        let has_found_any = !oldest.is_empty();
        self.note_oldest(oldest);
        // So that reading many stuck inboxes takes only a small part of the store's time.
        sleep((reading * 8).min(LONGEST_REST)).await;
        Ok(has_found_any.then(|| date::now() + SWEEP_INTERVAL))
    }

    fn note_oldest(&self, found: BTreeMap<Arc<str>, i64>) {
        let mut oldest = self.oldest.lock();
        oldest.values_mut().for_each(|time| *time = None);
        oldest.extend(found.into_iter().map(|(kind, time)| (kind, Some(time))));
    }

    /// Returns once the silos have room for more activations.
    async fn hint_all(&self, grains: impl Iterator<Item = &GrainId>) {
        let cluster = self.cluster();
        let hint_elsewhere = |grain: &GrainId| {
            let router = Arc::clone(cluster.as_ref()?).router(grain.kind());
            Some(command(&router, grain.key(), Op::Tell, HINT.into(), Some(HINT_TIMEOUT)))
        };
        let elsewhere = grains.filter(|grain| !self.hint_here(grain, Hint::Activate));
        let hints = Vec::from_iter(elsewhere.filter_map(hint_elsewhere));
        let _the_next_sweep_tries_again = timeout(HINT_TIMEOUT / 2, join_all(hints)).await;
        self.await_room().await;
    }

    /// Not for long, or callers that keep the store busy would stop all delivery.
    async fn await_room(&self) {
        let _in_any_case =
            timeout(date::span(SWEEP_INTERVAL), Arc::clone(&self.backlog).shortened()).await;
    }

    async fn move_due(&self) -> Result<Option<i64>, StoreError> {
        let now = date::now();
        let moved = async |store: Arc<_>| groups_of(&*store)?.move_due(now, PAGE).await;
        let moved = self.storage.call(moved).await;
        if !moved.as_ref().is_ok_and(|(receivers, _)| receivers.is_empty()) {
            self.sweep.set_by(now + SWEEP_INTERVAL);
        }
        let (receivers, next) = moved?;
        if receivers.is_empty() && next.is_some_and(|next| next <= now) {
            sleep(PAUSE_IF_NONE_MOVED).await;
        }
        for grain in HashSet::from_iter(&receivers) {
            self.hint(grain, Hint::Activate);
        }
        self.await_room().await;
        Ok(next)
    }

    async fn purge(&self) -> Result<Option<i64>, StoreError> {
        let (began, now) = (Instant::now(), date::now());
        let purge = async |store: Arc<_>| groups_of(&*store)?.purge(now, PAGE).await;
        let next = self.storage.call(purge).await?;
        if next.is_some_and(|next| next <= now) {
            // Commits get at least half of the store's time.
            sleep(began.elapsed()).await;
            return Ok(next);
        }
        sleep(date::span(SWEEP_INTERVAL)).await;
        Ok(next.map(|next| next.max(now + PURGE_INTERVAL)))
    }
}
