//! Waves of short scenes around actors that stay. Whatever a wave takes, it must give back.

mod cast;
mod scenes;

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use self::{
    cast::Residents,
    scenes::{SOAK, STORM, Scene},
};
use crate::{
    footprint::Footprint,
    verdict::{PATIENCE, in_time, must},
};

const LANES: usize = 16;
const WAVES: u32 = 10;
/// What the process keeps once it has run actors: tables and each thread's buffers.
const WARM_UP_HEAP: usize = 64 << 10;
/// The watchdog.
const WARM_UP_THREADS: usize = 1;
/// How far the tables of the residents may grow after the first wave.
const RESIDENTS_SLACK: usize = 128 << 10;

/// Cancelled asks and panics.
pub(crate) async fn storm(time: Duration, rng: Rng) -> Result<String> {
    churn(STORM, time, rng).await
}

/// The same, while actors, supervisors, feeds, pools, grains and silos come and go.
pub(crate) async fn soak(time: Duration, rng: Rng) -> Result<String> {
    churn(SOAK, time, rng).await
}

async fn churn(scenes: &'static [Scene], time: Duration, mut rng: Rng) -> Result<String> {
    let cold = Footprint::take()?;
    let threads = cold.threads + WARM_UP_THREADS;
    let residents = Arc::new(Residents::start().await?);
    let (mut played, mut limit) = (0, None);
    for wave in 1..=WAVES {
        let end = Instant::now() + time / WAVES;
        let lanes = (0..LANES).map(|_| {
            let lane = tokio::spawn(play(scenes, Arc::clone(&residents), end, rng.fork()));
            async { lane.await? }
        });
        played += try_join_all(lanes).await?.iter().sum::<u64>();
        in_time("the residents to rest", residents.rest()).await??;

        // What leaks inside a living actor is freed when it ends, so it can be seen only now.
        let any =
            Footprint { heap: usize::MAX, tasks: usize::MAX, descriptors: usize::MAX, threads };
        let now = settle(limit.unwrap_or(any)).await.with_context(|| format!("wave {wave}"))?;
        println!("wave {wave}, {played} scenes: {now}");
        limit.get_or_insert(Footprint { heap: now.heap + RESIDENTS_SLACK, ..now });
    }
    let (cancelled, panics) = residents.mishaps.counts();
    in_time("the residents to stop", residents.stop()).await??;
    drop(residents);

    let end = settle(Footprint { heap: cold.heap + WARM_UP_HEAP, threads, ..cold }).await?;
    ensure!(cancelled > 0 && panics > 0, "no ask was cancelled, or nothing panicked");
    Ok(format!("{played} scenes, {cancelled} cancelled, {panics} panics; from {cold} to {end}"))
}

async fn play(
    scenes: &[Scene],
    residents: Arc<Residents>,
    end: Instant,
    mut rng: Rng,
) -> Result<u64> {
    let mut played = 0;
    while played == 0 || Instant::now() < end {
        let scene = scenes[rng.usize(..scenes.len())];
        let outcome = in_time("its end", scene.play(&residents, &mut rng)).await;
        outcome.map_err(Into::into).and_then(|it| it).with_context(|| format!("{scene:?}"))?;
        played += 1;
    }
    Ok(played)
}

/// Tasks end a moment after their actors, and idle threads a while after their work.
async fn settle(limit: Footprint) -> Result<Footprint> {
    let began = Instant::now();
    loop {
        sleep(Duration::from_millis(50)).await;
        let now = Footprint::take()?;
        if now.is_within(limit) {
            return Ok(now);
        }
        must!(began.elapsed() < PATIENCE, "it holds {now}, and may hold {limit}");
    }
}
