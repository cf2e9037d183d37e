//! Tries several servers so that a silent one holds up none of the others.

use std::time::Duration;

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep;

/// How long an attempt may be silent before the next starts as well.
const STAGGER: Duration = Duration::from_millis(250);

/// Starts each attempt once the one before has failed or been silent, and drops the rest at the first
/// success. Each needs a time limit of its own.
pub async fn first_to_succeed<T, E>(
    attempts: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<T, Vec<E>> {
    let (count, mut waiting) = (attempts.len(), attempts.into_iter());
    let (mut started, mut failures) = (FuturesUnordered::new(), Vec::new());
    while failures.len() < count {
        started.extend(waiting.next());
        tokio::select! {
            biased;
            Some(outcome) = started.next() => match outcome {
                Ok(value) => return Ok(value),
                Err(failure) => failures.push(failure),
            },
            () = sleep(STAGGER), if waiting.len() > 0 => {}
        }
    }
    Err(failures)
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    /// Each attempt ends after some milliseconds. Also gives how many the whole took.
    async fn run(attempts: &[(u64, Result<u8, u8>)]) -> (Result<u8, Vec<u8>>, u128) {
        let attempt = |&(millis, outcome)| async move {
            sleep(Duration::from_millis(millis)).await;
            outcome
        };
        let began = Instant::now();
        let outcome = first_to_succeed(attempts.iter().map(attempt).collect()).await;
        (outcome, began.elapsed().as_millis())
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_starts_after_a_failure_or_a_silence() {
        assert_eq!(run(&[(249, Ok(1)), (0, Ok(2))]).await, (Ok(1), 249));
        assert_eq!(run(&[(251, Ok(1)), (0, Ok(2))]).await, (Ok(2), 250));
        assert_eq!(run(&[(5, Err(1)), (9000, Err(2)), (5, Ok(3))]).await, (Ok(3), 260));
        assert_eq!(run(&[(900, Ok(1)), (5, Err(2))]).await, (Ok(1), 900));
        assert_eq!(run(&[(900, Err(1)), (5, Err(2))]).await, (Err(vec![2, 1]), 900));
        assert_eq!(run(&[]).await, (Err(vec![]), 0));
    }
}
