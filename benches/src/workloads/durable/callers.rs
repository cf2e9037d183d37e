//! A round in which every caller awaits one call after another.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;

use super::CALLERS;
use crate::{run::Run, stage::Callers};

/// Long enough that its first and last commits, which few calls share, count for little.
pub(super) fn long_round(run: &Run) -> Duration {
    16 * run.round_time
}

/// Starts calls for `span`, waits for the last, and gives their number.
pub(super) async fn call_for<C: Future<Output = ()> + Send>(
    span: Duration,
    tasks: &Callers,
    call: impl Fn() -> C + Send + Sync + 'static,
) -> u64 {
    let (call, start) = (Arc::new(call), Instant::now());
    let callers = (0..CALLERS).map(|_| {
        let call = Arc::clone(&call);
        tasks.spawn(async move {
            let mut calls = 0;
            loop {
                call().await;
                calls += 1;
                if start.elapsed() >= span {
                    return calls;
                }
            }
        })
    });
    join_all(callers).await.into_iter().sum()
}
