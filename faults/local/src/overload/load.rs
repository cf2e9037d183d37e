//! Measuring a target's capacity, and calling it at a rate that ignores its answers.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

use super::targets::Target;
use crate::{footprint::heap, verdict::in_time};

/// Enough to keep any target busy, and too few to overload it.
const CALLERS: usize = 128;
const WARM_UP: Duration = Duration::from_secs(2);
const MEASURING: Duration = Duration::from_secs(12);
const STEP: Duration = Duration::from_millis(5);

/// The calls a second that it answers for callers who each wait for an answer before they call again.
pub(super) async fn capacity(target: &Target) -> Result<f64> {
    let began = Instant::now();
    let calls = std::iter::repeat_with(|| target.call());
    let calls = calls.take_while(|_| began.elapsed() < WARM_UP + MEASURING);
    let mut answers = stream::iter(calls).buffer_unordered(CALLERS);
    let mut times = Vec::new();
    while let Some(answer) = answers.next().await {
        answer?;
        times.extend(Some(began.elapsed()).filter(|time| *time >= WARM_UP));
    }
    let length = times.last().zip(times.first()).map(|(last, first)| *last - *first);
    let length = length.filter(|it| !it.is_zero()).ok_or_else(|| anyhow::anyhow!("no answers"))?;
    Ok((times.len() - 1) as f64 / length.as_secs_f64())
}

/// How some calls have ended.
#[derive(Default)]
pub(super) struct Tally {
    calls: TaskTracker,
    successes: AtomicU64,
    failures: Mutex<BTreeMap<String, u64>>,
}

impl Tally {
    pub(super) fn new() -> Arc<Self> {
        Arc::default()
    }

    pub(super) fn successes(&self) -> u64 {
        self.successes.load(Relaxed)
    }

    /// By kind, once every call has ended.
    pub(super) async fn failures(&self) -> Result<BTreeMap<String, u64>> {
        self.calls.close();
        in_time("the last calls", self.calls.wait()).await?;
        Ok(self.failures.lock().unwrap().clone())
    }
}

pub(super) struct Window {
    pub(super) length: Duration,
    pub(super) most_heap: usize,
}

/// Starts `rate` calls a second for `time`, and does not wait for them.
pub(super) async fn offer(
    target: &Target,
    rate: f64,
    time: Duration,
    tally: &Arc<Tally>,
) -> Window {
    let (began, mut started, mut most_heap) = (Instant::now(), 0, 0);
    while began.elapsed() < time {
        sleep(STEP).await;
        let due = (began.elapsed().as_secs_f64() * rate) as u64;
        for _ in std::mem::replace(&mut started, due)..due {
            let (call, its_tally) = (target.call(), Arc::clone(tally));
            tally.calls.spawn(async move {
                match call.await {
                    Ok(()) => _ = its_tally.successes.fetch_add(1, Relaxed),
                    Err(error) => {
                        let kind = format!("{:?}", error.kind());
                        *its_tally.failures.lock().unwrap().entry(kind).or_default() += 1;
                    }
                }
            });
        }
        most_heap = most_heap.max(heap());
    }
    Window { length: began.elapsed(), most_heap }
}
