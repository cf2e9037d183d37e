//! The receipt of a transaction in the samples, from version 4 on.

use actors_grains::{
    Store,
    prelude::*,
    store::{GrainId, groups::Expected},
};

use super::{data::*, groups::set_fence, hex};

fn owner_of_receipt() -> GrainId {
    GrainId::new("actors.transaction", *b"\x92\xa5coins\x01")
}

#[derive(Actor, Grain)]
#[grain(name = "purse", key = u8)]
struct Purse(#[state] Stored<u8>);

#[handlers]
impl Purse {
    fn add(&mut self) -> u8 {
        *self.0 += 1;
        *self.0
    }
}

/// The first run writes the receipt, and every later one must find it.
pub(super) async fn run_once(store: impl Store) {
    let silo = Silo::builder().store(store).keep_receipts(span(PERIOD));
    let silo = silo.grain(|coins, _| Purse(coins)).start().await.unwrap();
    let [one, two] = [1, 2].map(|key| silo.grain::<Purse>(key));
    let added = silo
        .transaction((&one, &two))
        .once(("coins", 1))
        .run(async |tx| Ok::<_, AskError>([tx.call(one.add()).await?, tx.call(two.add()).await?]));
    assert_eq!(added.await.unwrap().unwrap(), [1, 1]);
    assert_eq!(silo.peek::<Purse>(2).await.unwrap(), Some(1));
    silo.shutdown().await.unwrap();
}

pub(super) async fn write<S: Store>(open: impl AsyncFn() -> S) {
    run_once(open().await).await;
    // Its fence would expire in a day.
    let store = open().await;
    set_fence(&store, owner_of_receipt(), Expected::NoRecord).await;
    store.close().await.unwrap();
}

pub(super) async fn listing(store: impl Store) -> String {
    let wanted = [(owner_of_receipt(), vec![0])];
    let receipt = store.groups().unwrap().receipts(&wanted).await.unwrap().remove(0);
    store.close().await.unwrap();
    format!("receipt {} = {}\n", hex(wanted[0].0.key()), hex(&receipt.unwrap().data))
}
