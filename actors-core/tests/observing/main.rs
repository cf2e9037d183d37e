//! Spans of turns, snapshots and surveys.

mod recorder;
mod snapshots;
mod spans;
mod surveys;

use std::time::Duration;

/// Waits for what another task or thread is about to do.
async fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..10_000 {
        if let Some(found) = look() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    panic!("it never happened");
}
