//! Waits for messages to be consumed. It only looks at the store, so it wakes no receiver.

use std::time::Duration;

use actors_grains::{
    Store,
    store::{GrainId, groups::GroupStore},
};
use tokio::time::{Instant, sleep};

use crate::{
    error::{Result, broken},
    journal::PATIENCE,
    order::now,
};

/// Waits until no message is left that has been sent or has fallen due by now. The load may go on.
pub async fn await_delivery(store: &impl Store) -> Result {
    await_all_before(store, now().as_millis() as i64).await
}

/// Waits until no message is left at all, delayed or not.
pub async fn await_empty_inboxes(store: &impl Store) -> Result {
    await_all_before(store, i64::MAX).await
}

async fn await_all_before(store: &impl Store, time: i64) -> Result {
    let (store, began) = (store.groups().expect("the store has groups"), Instant::now());
    while let Some(what) = waiting(store, time).await? {
        if began.elapsed() > PATIENCE {
            return Err(broken(format!("after {PATIENCE:?}, {what} is not delivered")));
        }
        sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// A payment in escrow goes from an inbox to the delayed messages and back, so the search does too.
async fn waiting(store: &dyn GroupStore, time: i64) -> Result<Option<String>> {
    if let Some(what) = in_an_inbox(store, time).await? {
        return Ok(Some(what));
    }
    // Nothing was due in 1970, so this moves nothing.
    match store.move_due(0, 1).await.map_err(broken)? {
        (_, Some(due)) if due < time => Ok(Some(format!("a message that is due at {due}"))),
        _ => in_an_inbox(store, time).await,
    }
}

async fn in_an_inbox(store: &dyn GroupStore, time: i64) -> Result<Option<String>> {
    let mut after: Option<GrainId> = None;
    loop {
        let mut inboxes = store.inboxes(after.as_ref(), 1024).await.map_err(broken)?;
        if let Some((grain, sent)) = inboxes.iter().find(|(_, sent)| *sent < time) {
            return Ok(Some(format!("a message of {sent} for {grain:?}")));
        }
        let Some((last, _)) = inboxes.pop() else { return Ok(None) };
        after = Some(last);
    }
}
