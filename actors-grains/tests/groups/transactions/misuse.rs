//! Each misuse gets an error that names it, without any wait, and commits nothing.

use actors_grains::{Transaction, Tx, prelude::*};
use futures::FutureExt;
use tokio::time::Instant;

use super::{push, teller::*};
use crate::{node::*, rig::*};

/// The closure ignores every error, and returns `Ok`.
async fn assert_refused<F: Future<Output = ()>>(
    transaction: Transaction,
    words: &str,
    misuse: impl Fn(Tx) -> F,
) {
    let began = Instant::now();
    let outcome = transaction.run(|tx| misuse(tx).map(Ok::<_, ()>)).await;
    assert!(!outcome.as_ref().unwrap_err().may_have_run());
    assert_fails(outcome, ErrorKind::Unsupported, words);
    assert_eq!(began.elapsed(), secs(0));
}

#[tokio::test(start_paused = true)]
async fn of_what_is_declared() {
    let ((world, tellers, _), other) = (with_tellers().await, World::start().await);
    let nodes = |count| world.silo.transaction((0..count).map(|key| world.node(key)));
    for (transaction, words) in [
        (nodes(0), "transaction: unsupported: it has declared no grain (it was not committed)"),
        (nodes(u32::MAX), r#"on Node "64": unsupported: a transaction can have at most 64 grains"#),
        (world.silo.transaction(other.node(1)), "from another silo"),
        (world.silo.transaction(world.silo.grain::<Worker>(1)), "a stateless worker"),
        (other.silo.transaction(other.silo.grain::<Teller>(1)), "not registered"),
        (Context::<Teller>::detached().transaction(&tellers), "no silo runs this grain"),
    ] {
        assert_refused(transaction, words, async |_| panic!("it must not run")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn of_the_closure() {
    let (world, [teller, other], _) = with_tellers().await;
    let declared = || world.silo.transaction(&teller);
    assert_refused(declared(), r#"it calls Teller "2", which is not among"#, async |tx| {
        tx.call(teller.add(1)).await.unwrap();
        tx.call(other.add(1)).await.unwrap_err();
        assert_fails(tx.call(teller.add(1)).await, ErrorKind::Aborted, "has failed already");
    })
    .await;
    assert_refused(declared(), "use `tx.call`", async |_| _ = teller.add(1).await).await;
    assert_refused(declared(), "use `tx.call`", async |_| _ = teller.add(1).try_tell()).await;
    assert_refused(declared(), "takes a `Reply`", async |tx| _ = tx.call(teller.watch()).await)
        .await;
    assert_refused(declared(), "inside another", async |_| {
        let inner = add_to_all(&world, std::slice::from_ref(&other), 1, true).await;
        assert_fails(inner, ErrorKind::Unsupported, "inside another");
    })
    .await;
    assert_refused(declared(), "without awaiting one of its calls", async |tx| {
        assert!(futures::poll!(Box::pin(tx.call(teller.add(1)))).is_pending());
    })
    .await;
    assert_eq!([teller.add(0).await.unwrap(), other.add(0).await.unwrap()], [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_closure_may_make_plain_calls_to_other_grains() {
    let (world, [teller, other], _) = with_tellers().await;
    add_to_all(&world, std::slice::from_ref(&other), 1, true).await.unwrap().unwrap();
    let sum = world
        .silo
        .transaction(&teller)
        .run(async |tx| tx.call(teller.add(other.add(0).await?)).await);
    assert_eq!(sum.await.unwrap().unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_tx_is_of_no_use_after_its_closure() {
    let (world, [teller, _], _) = with_tellers().await;
    let tx =
        world.silo.transaction(&teller).run(async |tx| Ok::<_, ()>(tx)).await.unwrap().unwrap();
    assert_fails(tx.call(teller.add(1)).await, ErrorKind::Unsupported, "has returned");
}

#[tokio::test(start_paused = true)]
async fn of_a_turn_that_runs_one() {
    let (world, [teller, other], _) = with_tellers().await;
    let own = teller.transact_after(secs(0), 1, false).await.unwrap();
    assert_fails(own, ErrorKind::Unsupported, "one of its own turns");
    let sends = teller.transact_after(secs(0), 2, true).await.unwrap();
    assert_fails(sends, ErrorKind::Unsupported, "calls `cx.send`");
    assert!(!world.store.has_messages().await && world.stored(1).await.is_empty());
    assert_eq!(teller.transact_after(secs(0), 2, false).await.unwrap().unwrap(), 1);
    assert_eq!(other.add(0).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn of_a_handler_in_one() {
    let (world, tellers, _) = with_tellers().await;
    let (node, began) = (world.node(1), Instant::now());
    let answers = world.silo.transaction((&tellers, &node)).run(async |tx| {
        let asks = tx.call(tellers[0].ask_after(secs(0), 2)).await?;
        let nests = tx.call(tellers[0].transact_after(secs(0), 3, false)).await?;
        Ok::<_, AskError>((asks, nests, tx.call(node.run(vec![Push(1), Save])).await?))
    });
    let (asks, nests, saves) = answers.await.unwrap().unwrap();
    assert_fails(asks, ErrorKind::Deadlock, "has locked this grain too");
    assert_fails(nests, ErrorKind::Unsupported, "inside another");
    assert!(saves.unwrap_err().contains("cannot `save()`"));
    assert_eq!(began.elapsed(), secs(0));
}

#[tokio::test(start_paused = true)]
async fn a_store_without_groups_is_named() {
    let mut store = Rig::default();
    store.hides_groups = true;
    let world = World::with(store, |silo| silo).await;
    assert_fails(world.transact(push(&[1], 1)).await, ErrorKind::Unsupported, "must forward");
    let silo = Silo::builder().grain(|(), _| Relay).start().await.unwrap();
    assert_refused(silo.transaction(silo.grain::<Relay>(1)), "need a store", async |_| {}).await;
}

#[tokio::test(start_paused = true)]
async fn the_changes_of_all_grains_may_have_15_mib() {
    let world = World::start().await;
    let rows = |count| Vec::from_iter((0..count).map(|key| Insert(key, "x".repeat(1_000_000))));
    let too_large = world.transact([(1, rows(8)), (2, rows(8))]).await;
    assert_fails(too_large, ErrorKind::Codec, "limit of 15 MiB (it was not committed)");
    assert_eq!(world.row_keys(1).await, [0; 0]);
    world.transact([(1, rows(8)), (2, rows(7))]).await.unwrap().unwrap();
}
