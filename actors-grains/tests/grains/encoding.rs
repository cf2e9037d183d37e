//! What is stored can be loaded, and is not encoded more often than it has to be.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use actors_grains::prelude::*;
use futures::future::join_all;
use serde::{Deserialize, Serialize, Serializer};
use tokio::time::{sleep, timeout};

use crate::rig::*;

thread_local! {
    static ENCODINGS: Cell<usize> = const { Cell::new(0) };
}

fn counting<S: Serializer>(text: &str, to: S) -> Result<S::Ok, S::Error> {
    ENCODINGS.set(ENCODINGS.get() + 1);
    to.serialize_str(text)
}

#[derive(Default, Serialize, Deserialize)]
struct Cart {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<u32>,
}

#[derive(Default, Serialize, Deserialize)]
struct Shop {
    #[serde(serialize_with = "counting")]
    text: String,
    carts: BTreeMap<String, Cart>,
    offer: Option<Option<u8>>,
    visits: u32,
}

#[derive(Actor, Grain)]
struct Keeper {
    #[state]
    shop: Stored<Shop>,
}

#[handlers]
impl Keeper {
    fn open_cart(&mut self, owner: String) {
        self.shop.carts.entry(owner).or_default();
    }

    async fn save_and_spoil(&mut self) {
        self.visit();
        self.shop.save().await.unwrap();
        self.blank_offer();
    }

    fn blank_offer(&mut self) {
        self.shop.offer = Some(None);
    }

    fn fill(&mut self, bytes: usize) {
        self.shop.text = "x".repeat(bytes);
    }

    fn visit(&mut self) -> u32 {
        self.shop.visits += 1;
        self.shop.visits
    }

    async fn visit_without_await(&mut self) -> u32 {
        self.visit()
    }

    async fn visit_after(&mut self, time: Duration) -> u32 {
        if !time.is_zero() {
            sleep(time).await;
        }
        self.visit()
    }
}

#[derive(Actor, Grain)]
struct Unchecked {
    #[state(verify = false)]
    cart: Stored<Cart>,
}

#[handlers]
impl Unchecked {
    fn empty(&mut self) {
        self.cart.items.clear();
    }
}

async fn open() -> (Silo, KeeperHandle) {
    let store = Rig::default();
    store.slow_down(Op::Write, millis(5));
    let builder = Silo::builder().store(store).grain::<Keeper>(|shop, _| Keeper { shop });
    let silo = builder.grain::<Unchecked>(|cart, _| Unchecked { cart }).start().await.unwrap();
    let keeper = silo.grain::<Keeper>("k");
    (silo, keeper)
}

#[tokio::test(start_paused = true)]
async fn a_state_that_would_not_load_fails_its_turn_and_is_not_stored() {
    let (_silo, keeper) = open().await;
    let calls = [
        (keeper.open_cart("ann@example.com".into()), "missing field `items`, at `carts.?`"),
        (keeper.blank_offer(), "at `offer`"),
        (keeper.fill(17 << 20), "16 MiB"),
    ];
    for (visits, (call, cause)) in (1..).zip(calls) {
        assert_eq!(keeper.visit().await.unwrap(), visits);
        let error = call.await.unwrap_err();
        assert_eq!((error.kind(), error.http_status()), (ErrorKind::Codec, 500));
        assert_says(&error, "nothing was stored");
        assert_says(&error, cause);
    }
    keeper.stop().await;
    assert_eq!(keeper.visit().await.unwrap(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_check_can_be_turned_off() {
    let (silo, _) = open().await;
    silo.grain::<Unchecked>("u").empty().await.unwrap();
    assert_eq!(silo.peek::<Unchecked>("u").await.err().unwrap().kind(), ErrorKind::Codec);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_never_suspends_encodes_as_seldom_as_a_sync_one() {
    let calls = [KeeperHandle::visit, KeeperHandle::visit_without_await, |it: &KeeperHandle| {
        it.visit_after(secs(0))
    }];
    let mut encodings = Vec::new();
    for call in calls {
        let (_silo, keeper) = open().await;
        keeper.fill(270_000).await.unwrap();
        ENCODINGS.set(0);
        let visits = join_all((0..1000).map(|_| call(&keeper))).await;
        assert!(visits.iter().all(Result::is_ok));
        encodings.push(ENCODINGS.get());
    }
    assert!(encodings[1] <= encodings[0] + 1 && encodings[2] <= encodings[0] + 9, "{encodings:?}");
}

#[tokio::test(start_paused = true)]
async fn no_answer_waits_for_a_handler_that_is_known_to_suspend() {
    let (_silo, keeper) = open().await;
    keeper.fill(270_000).await.unwrap();
    keeper.visit_after(millis(1)).await.unwrap();
    join_all((0..20).map(|_| keeper.visit_after(secs(0)))).await;
    let (earlier, _) =
        tokio::join!(biased; timeout(secs(1), keeper.visit()), keeper.visit_after(secs(9)));
    assert_eq!(earlier.unwrap().unwrap(), 22);
}

#[tokio::test(start_paused = true)]
async fn no_answer_waits_for_another_handler_that_suspends_for_the_first_time() {
    for earlier in [KeeperHandle::visit, KeeperHandle::visit_without_await] {
        let (_silo, keeper) = open().await;
        keeper.fill(20_000).await.unwrap();
        join_all((0..10).map(|_| keeper.visit_after(secs(0)))).await;
        let (earlier, ..) = tokio::join!(
            biased;
            timeout(secs(1), earlier(&keeper)),
            keeper.visit_after(secs(0)),
            keeper.visit_after(secs(40)).tell(),
        );
        assert_eq!(earlier.unwrap().unwrap(), 11);
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_turn_saved_stays_when_its_later_change_cannot_be_stored() {
    let (_silo, keeper) = open().await;
    let error = keeper.save_and_spoil().await.unwrap_err();
    assert_says(&error, "nothing was stored of the latest changes");
    assert_says(&error, "at `offer`");
    assert_eq!(keeper.visit().await.unwrap(), 2);
}
