//! Each failure is counted, and logged with its grain.

use actors_core::__private::telemetry::Count;
use actors_grains::prelude::*;
use futures::{TryFutureExt, future::join_all};

use crate::{account::*, capture::Capture, open_loop::offer, rig::*};

#[tokio::test(start_paused = true)]
async fn failed_loads() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    bank.store.next(Op::Claim, Mishap::Fail);
    let failed = join_all((0..50).map(|key| bank.account(format!("key {key}")).get())).await;
    let failed = failed.iter().filter(|it| it.is_err()).count() as u64;
    assert!(failed > 10);
    assert_eq!(capture.count(Count::LoadFailure), failed);
    capture.assert_logged("load failed", 10, &["account", "key 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_commit_and_the_turns_that_it_undoes() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    bank.store.next(Op::Write, Mishap::Fail);
    (0..5).for_each(|_| bank.account("ada").add(1).try_tell().unwrap());
    settle().await;
    assert_eq!((capture.count(Count::CommitFailure), capture.count(Count::UndoneTurn)), (1, 5));
    capture.assert_logged("commit failed", 1, &["account", "ada"]);
    capture.assert_logged("turns undone", 1, &["account", "ada"]);
}

#[tokio::test(start_paused = true)]
async fn the_turns_that_a_panic_undoes() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    bank.store.slow_down(Op::Write, millis(5));
    for _ in 0..3000 {
        bank.a.add(1).tell().await.unwrap();
    }
    assert_eq!(failure(bank.a.spoil().await).0, ErrorKind::Panicked);
    let lost = 3000 - bank.a.get().await.unwrap() as u64;
    assert!(lost > 0);
    assert_eq!(capture.count(Count::UndoneTurn), lost);
    capture.assert_logged("turns undone", 1, &["account", &lost.to_string()]);
}

#[tokio::test(start_paused = true)]
async fn a_grain_that_a_shutdown_kills() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    bank.account("ada").add_slowly(1, secs(3600)).tell().await.unwrap();
    bank.a.add(1).await.unwrap();
    assert_says(bank.silo.shutdown().await.unwrap_err(), "ada");
    assert_eq!(capture.count(Count::ShutdownKill), 1);
    capture.assert_logged("killed at shutdown", 1, &["account", "ada"]);
}

#[tokio::test(start_paused = true)]
async fn asks_that_are_shed() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    let ada = bank.account("ada");
    let outcomes = offer(5.0, 2, || ada.add_slowly(1, secs(1)).map_ok(drop)).await;
    assert!(outcomes.refused > 0);
    assert_eq!(capture.count(Count::Shed), u64::from(outcomes.refused));
    capture.assert_logged("overloaded", outcomes.refused as usize, &["ada", "add_slowly"]);
}

#[tokio::test(start_paused = true)]
async fn the_size_of_each_state_that_is_written() {
    let (capture, bank) = (Capture::start(), Bank::open().await);
    for amount in [1, 1 << 40] {
        bank.a.add(amount).await.unwrap();
    }
    assert_eq!(capture.state_sizes(), [1.0, 9.0]);
}

#[cfg(all(feature = "postgres", unix))]
#[tokio::test]
async fn a_repeated_postgres_host_is_reported_and_a_list_of_hosts_is_not() {
    let (capture, folder) = (Capture::start(), tempfile::tempdir().unwrap());
    let folder = folder.path().display();
    for (separator, warnings) in [(",", 0), (" host=", 1)] {
        let text = format!("user=u host={folder}/live{separator}{folder}/staging");
        actors_grains::PostgresStore::connect(&text).await.unwrap_err();
        capture.assert_logged("more than once", warnings, &["/live"][..warnings]);
    }
}
