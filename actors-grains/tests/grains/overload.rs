//! More asks than the store, or one grain, can serve.

use futures::TryFutureExt;

use crate::{account::*, open_loop::*, rig::*};

/// Each call is to another key.
async fn offer_writes(bank: &Bank, per_second: f64, windows: usize) -> Outcomes {
    offer(per_second, windows, || bank.account(fastrand::u64(..)).add(1).map_ok(drop)).await
}

#[tokio::test(start_paused = true)]
async fn a_store_of_200_rows_a_second_goes_on_serving_and_recovers() {
    let bank = Bank::open().await;
    bank.store.slow_down(Op::Write, millis(5));
    assert_keeps_answering(&offer_writes(&bank, 600.0, 3).await, 1, 180.0, "overload");
    let after = offer_writes(&bank, 50.0, 1).await;
    assert!(after.timed_out == 0 && after.refused < 300, "{after:?}");
    let normal = offer_writes(&bank, 50.0, 1).await;
    assert_eq!((normal.timed_out, normal.refused), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn whichever_of_loads_and_writes_is_slow_the_store_is_used_for_callers_that_wait() {
    for (claim, write, load) in [(0, 25, 1.3), (25, 0, 2.0), (10, 15, 5.0), (20, 5, 2.0)] {
        let bank = Bank::open().await;
        for (op, time) in [(Op::Claim, claim), (Op::Write, write)] {
            (time > 0).then(|| bank.store.slow_down(op, millis(time)));
        }
        let outcomes = offer_writes(&bank, 40.0 * load, 5).await;
        // Answers come in batches, so single windows differ.
        let answered: u32 = outcomes.answered.iter().sum();
        let least = *outcomes.answered.iter().min().unwrap();
        assert!(answered > 150 * 36 && least > 30 * 28, "{claim} {write} {load}: {outcomes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn reads_of_active_grains_are_not_refused_for_the_stores_sake() {
    let bank = Bank::open().await;
    bank.store.slow_down(Op::Write, millis(25));
    bank.a.get().await.unwrap();
    let reads = offer(10.0, 2, || bank.a.get().map_ok(drop));
    let (writes, reads) = tokio::join!(offer_writes(&bank, 200.0, 2), reads);
    assert!(writes.refused > 0);
    assert_eq!(reads.answered, [300, 300]);
}

#[tokio::test(start_paused = true)]
async fn one_busy_grain_goes_on_answering() {
    let bank = Bank::open().await;
    let outcomes = offer(60.0, 4, || bank.a.add_slowly(1, millis(50)).map_ok(drop)).await;
    assert_keeps_answering(&outcomes, 0, 20.0, "one grain");
}
