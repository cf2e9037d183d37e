//! Load that goes on whether or not it is answered.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_core::prelude::*;
use tokio::time::{Instant, sleep_until};

const WINDOW: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Outcomes {
    /// In each window of 30 s.
    pub(crate) answered: Vec<u32>,
    pub(crate) refused: u32,
    pub(crate) timed_out: u32,
}

/// Starts `per_second` calls a second, whether or not earlier ones have ended.
pub(crate) async fn offer<F>(
    per_second: f64,
    windows: usize,
    mut call: impl FnMut() -> F,
) -> Outcomes
where
    F: Future<Output = Result<(), AskError>> + Send + 'static,
{
    let outcomes = Outcomes { answered: vec![0; windows], ..Outcomes::default() };
    let (outcomes, began) = (Arc::new(Mutex::new(outcomes)), Instant::now());
    for index in 0..(per_second * 30.0) as usize * windows {
        let due = began + Duration::from_secs_f64(index as f64 / per_second);
        if due > Instant::now() {
            sleep_until(due).await;
        }
        let (call, outcomes) = (call(), Arc::clone(&outcomes));
        tokio::spawn(async move {
            let outcome = call.await.map_err(|error| (error.kind(), error.may_have_run()));
            let (mut outcomes, window) = (outcomes.lock().unwrap(), began.elapsed().as_secs() / 30);
            match outcome {
                Ok(()) => outcomes
                    .answered
                    .iter_mut()
                    .skip(window as usize)
                    .take(1)
                    .for_each(|count| *count += 1),
                Err((ErrorKind::Full, false)) => outcomes.refused += 1,
                Err(_) => outcomes.timed_out += 1,
            }
        });
    }
    sleep_until(began + WINDOW * windows as u32).await;
    let mut outcomes = outcomes.lock().unwrap();
    std::mem::take(&mut *outcomes)
}

#[track_caller]
pub(crate) fn assert_keeps_answering(
    outcomes: &Outcomes,
    from_window: usize,
    capacity: f64,
    case: impl std::fmt::Debug,
) {
    let least = outcomes.answered[from_window..].iter().min().unwrap();
    assert!(f64::from(*least) >= 0.9 * 30.0 * capacity, "{case:?}: {outcomes:?}");
    assert!(outcomes.refused > 0, "{case:?}: {outcomes:?}");
}
