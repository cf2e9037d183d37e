//! Finds the grains to passivate: those that have been idle too long, or are past `max_active`.
//!
//! Each grain type has one sweeper task. Calls are stamped with a logical clock, which costs less than
//! a real one. The sweeper samples that clock now and then. A grain is idle if its last call is older
//! than a sample that was taken `idle_timeout` ago.
//!
//! The sweeper only suggests. Next, in `activation/passivation.rs`, the activation checks for itself
//! that it is still idle, so a call that races with the sweep is never dropped.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};

use super::{GrainType, activation::Activation};
use crate::Grain;

/// Samples per `idle_timeout`. A passivation is late by at most two of the intervals between them.
const SAMPLES_PER_TIMEOUT: u32 = 16;
/// Past `max_active`, a scan frees an extra 1/16 of that limit, so that the next is not needed at once.
const HEADROOM_DIVISOR: usize = 16;
/// The thread is given back after looking at this many.
const SCAN_BATCH: usize = 4096;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

impl<G: Grain> GrainType<G> {
    pub(super) async fn sweep(self: Arc<Self>) {
        let idle_timeout = self.limits.idle_timeout;
        let interval = (idle_timeout / SAMPLES_PER_TIMEOUT).max(SHORTEST_PAUSE);
        // The logical clock at earlier times.
        let mut samples = VecDeque::<(Instant, u64)>::new();
        let mut retry = SHORTEST_PAUSE;
        loop {
            if self.active.load(Relaxed) == 0 {
                self.wake_sweeper.notified().await;
            }
            let now = Instant::now();
            if samples.back().is_none_or(|(at, _)| now - *at >= interval) {
                samples.push_back((now, self.advance_clock()));
                let old = samples.iter().take_while(|(at, _)| now - *at >= idle_timeout).count();
                if let Some((_, idle_before)) = samples.drain(..old).next_back() {
                    self.suggest_all(|_, last_call| last_call < idle_before).await;
                }
            }
            let since_sample = samples.back().map_or(interval, |(at, _)| at.elapsed());
            let mut pause = interval.saturating_sub(since_sample);
            if self.active.load(Relaxed) > self.limits.max_active {
                let began = Instant::now();
                self.make_room().await;
                // If all are busy, scanning must not take the time that they need.
                sleep(began.elapsed()).await;
                pause = pause.min(retry);
                retry = (retry * 2).min(LONGEST_RETRY);
            } else {
                retry = SHORTEST_PAUSE;
            }
            if timeout(pause, self.wake_sweeper.notified()).await.is_ok() {
                retry = SHORTEST_PAUSE;
            }
        }
    }

    /// Suggests passivation to the least recently used of the idle activations.
    async fn make_room(&self) {
        let (mut staying, mut idle) = (0_usize, Vec::new());
        self.scan(|activation| {
            if !activation.shared.has_request() {
                staying += 1;
                if activation.is_idle() {
                    idle.push(activation.shared.last_call());
                }
            }
        })
        .await;
        let max_active = self.limits.max_active;
        if staying > max_active && !idle.is_empty() {
            let going = (staying - max_active + max_active / HEADROOM_DIVISOR).min(idle.len());
            let newest = *idle.select_nth_unstable(going - 1).1;
            self.suggest_all(|found, last_call| last_call <= newest && found.is_idle()).await;
        }
    }

    /// `should_go` is also given the activation's last call.
    async fn suggest_all(&self, should_go: impl Fn(&Activation<G>, u64) -> bool) {
        self.scan(|activation| {
            let last_call = activation.shared.last_call();
            if should_go(activation, last_call) {
                activation.suggest_passivation(last_call);
            }
        })
        .await;
    }

    async fn scan(&self, mut visit: impl FnMut(&Activation<G>)) {
        let mut seen = 0;
        for shard in &self.shards {
            for activation in shard.lock().values().flatten() {
                visit(activation);
                seen += 1;
            }
            if seen >= SCAN_BATCH {
                seen = 0;
                tokio::task::yield_now().await;
            }
        }
    }
}
