//! Finding the grains that should leave memory: idle too long, or past `max_active`.
//!
//! The sweeper only suggests. Each activation looks for itself whether it is still idle.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};

use crate::{Grain, activation::Activation, kind::Kind};

/// A grain leaves at most two of these parts of its idle timeout late.
const LOOKS_PER_TIMEOUT: u32 = 16;
/// Past `max_active`, this part of it goes too, so that one scan serves many activations.
const HEADROOM_DIVISOR: usize = 16;
/// The thread is given back after looking at this many.
const SCAN_BATCH: usize = 4096;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

pub(crate) async fn run<G: Grain>(kind: Arc<Kind<G>>) {
    let idle_timeout = kind.limits.idle_timeout;
    let interval = (idle_timeout / LOOKS_PER_TIMEOUT).max(SHORTEST_PAUSE);
    // The kind's clock at earlier looks.
    let mut looks = VecDeque::<(Instant, u64)>::new();
    let mut retry = SHORTEST_PAUSE;
    loop {
        if kind.active.load(Relaxed) == 0 {
            kind.sweep.notified().await;
        }
        let now = Instant::now();
        if looks.back().is_none_or(|(at, _)| now - *at >= interval) {
            looks.push_back((now, kind.clock.fetch_add(1, Relaxed) + 1));
            let old = looks.iter().take_while(|(at, _)| now - *at >= idle_timeout).count();
            if let Some((_, idle_before)) = looks.drain(..old).next_back() {
                suggest_all(&kind, |it| it.home.last_call() < idle_before).await;
            }
        }
        let mut pause = interval.saturating_sub(looks.back().map_or(interval, |it| it.0.elapsed()));
        if kind.active.load(Relaxed) > kind.limits.max_active {
            let began = Instant::now();
            make_room(&kind).await;
            // If all are busy, scanning must not take the time that they need.
            sleep(began.elapsed()).await;
            pause = pause.min(retry);
            retry = (retry * 2).min(LONGEST_RETRY);
        } else {
            retry = SHORTEST_PAUSE;
        }
        if timeout(pause, kind.sweep.notified()).await.is_ok() {
            retry = SHORTEST_PAUSE;
        }
    }
}

/// Suggests that the least recently used of the idle ones leave.
async fn make_room<G: Grain>(kind: &Kind<G>) {
    let (mut staying, mut idle) = (0_usize, Vec::new());
    scan(kind, |it| {
        if !it.home.is_stopping() {
            staying += 1;
            idle.extend((it.address.load() == 0).then(|| it.home.last_call()));
        }
    })
    .await;
    let max_active = kind.limits.max_active;
    if staying > max_active && !idle.is_empty() {
        let going = (staying - max_active + max_active / HEADROOM_DIVISOR).min(idle.len());
        let newest = *idle.select_nth_unstable(going - 1).1;
        suggest_all(kind, |it| it.home.last_call() <= newest && it.address.load() == 0).await;
    }
}

async fn suggest_all<G: Grain>(kind: &Kind<G>, should_go: impl Fn(&Activation<G>) -> bool) {
    scan(kind, |it| {
        let last_call = it.home.last_call();
        if should_go(it) {
            it.suggest_leaving(last_call);
        }
    })
    .await;
}

async fn scan<G: Grain>(kind: &Kind<G>, mut visit: impl FnMut(&Activation<G>)) {
    let mut seen = 0;
    for shard in &kind.shards {
        seen += shard.lock().values().flatten().map(|it| visit(it)).count();
        if seen >= SCAN_BATCH {
            seen = 0;
            tokio::task::yield_now().await;
        }
    }
}
