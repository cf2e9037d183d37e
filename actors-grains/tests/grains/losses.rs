//! What a panic takes with it.

mod crossings;

use actors_grains::prelude::*;

use crate::{account::*, rig::*};

async fn stored_after(last: fn(&AccountHandle) -> Call<Account, ()>) -> i64 {
    let bank = Bank::open().await;
    bank.store.slow_down(Op::Write, millis(5));
    for _ in 0..10_000 {
        bank.a.add(1).tell().await.unwrap();
    }
    assert_eq!(failure(last(&bank.a).await).0, ErrorKind::Panicked);
    bank.a.get().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_has_changed_nothing_undoes_nothing() {
    assert_eq!(stored_after(AccountHandle::stumble).await, 10_000);
    assert_eq!(stored_after(AccountHandle::stumble_before_a_change).await, 10_000);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_has_changed_the_state_undoes_at_most_max_in_flight_others() {
    assert!((10_000 - 1024..=10_000).contains(&stored_after(AccountHandle::spoil).await));
}

#[tokio::test(start_paused = true)]
async fn answers_held_before_a_harmless_panic_are_given() {
    let bank = Bank::open().await;
    let (added, stumbled) = tokio::join!(biased; bank.a.add(1), bank.a.stumble());
    assert_eq!((added.unwrap(), failure(stumbled).0), (1, ErrorKind::Panicked));
    assert_eq!(bank.stored("a").await, Some(1));
}
