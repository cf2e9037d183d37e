//! Checkouts against a mock gateway, on a paused clock.

use std::future::pending;

use axum::{http::header::RETRY_AFTER, response::IntoResponse};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::{
    cart::{CartHandle, PAYMENT_TIMEOUT},
    error::ShopError,
};

const SECOND: Duration = Duration::from_secs(1);

/// A shop with 10 of everything, and a cart that holds 3 mugs.
async fn shop_with(charge: Ask<u64, ()>) -> (Shop, CartHandle) {
    let inventory = Inventory::stocked(10, Topic::new()).spawn();
    let till = Till { inventory, audit: Audit::open(":memory:").unwrap().spawn(), charge };
    let shop = Shop { silo: carts(MemoryStore::new(), till.clone()).start().await.unwrap(), till };
    let cart = shop.silo.grain::<Cart>(1_u32);
    cart.set("mug".into(), 3).await.unwrap();
    (shop, cart)
}

fn slow_bank() -> Ask<u64, ()> {
    Ask::from_fn(|_| async {
        sleep(2 * SECOND).await;
        Ok(())
    })
}

/// The mugs on the shelf, the mugs in the stored cart, and the status of the first order.
async fn books(shop: &Shop) -> (u64, u64, String) {
    let cart = shop.silo.peek::<Cart>(1_u32).await.unwrap().unwrap_or_default();
    let shelf = shop.till.inventory.stock("mug").await.unwrap();
    let status = shop.till.audit.status(1).await.unwrap().unwrap();
    (shelf, cart.get("mug").copied().unwrap_or(0), status.unwrap_or_default())
}

#[tokio::test(start_paused = true)]
async fn a_charge_that_was_never_sent_is_a_503_and_undoes_the_checkout() {
    let full = Ask::from_fn(|_| Err(AskError::new(ErrorKind::Full, false)));
    let (shop, cart) = shop_with(full).await;
    let response = cart.checkout().await.unwrap().unwrap_err().into_response();
    assert_eq!(response.status(), 503);
    assert_eq!(response.headers()[RETRY_AFTER], "1");
    assert_eq!(books(&shop).await, (10, 3, "cancelled".into()));
}

#[tokio::test(start_paused = true)]
async fn a_silent_bank_is_a_504_that_keeps_the_stock_and_cannot_be_paid_again() {
    let (shop, cart) = shop_with(Ask::from_fn(|_| pending::<Result<(), AskError>>())).await;
    let start = Instant::now();
    assert_eq!(cart.checkout().await.unwrap().unwrap_err().into_response().status(), 504);
    assert_eq!(start.elapsed().as_secs(), PAYMENT_TIMEOUT.as_secs());
    assert_eq!(books(&shop).await, (7, 0, "unknown".into()));
    assert!(matches!(cart.checkout().await, Ok(Err(ShopError::EmptyCart))));
}

#[tokio::test(start_paused = true)]
async fn a_double_click_pays_once() {
    let (shop, cart) = shop_with(slow_bank()).await;
    let clicks = tokio::join!(biased; cart.checkout(), cart.checkout());
    assert!(matches!(clicks, (Ok(Ok(1)), Ok(Err(ShopError::EmptyCart)))), "{clicks:?}");
    assert_eq!(books(&shop).await, (7, 0, "paid".into()));
}

#[tokio::test(start_paused = true)]
async fn one_missing_product_reserves_nothing() {
    let (shop, cart) = shop_with(slow_bank()).await;
    cart.set("rug".into(), 11).await.unwrap();
    assert!(matches!(cart.checkout().await, Ok(Err(ShopError::OutOfStock))));
    assert_eq!(books(&shop).await, (10, 3, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_finishes_the_checkout_of_a_customer_who_hung_up() {
    let (shop, cart) = shop_with(slow_bank()).await;
    timeout(SECOND, cart.checkout()).await.unwrap_err();
    shop.silo.shutdown().await.unwrap();
    assert_eq!(shop.till.audit.status(1).await.unwrap().unwrap().unwrap(), "paid");
}

#[test]
fn a_failed_call_gets_the_status_that_says_whether_to_retry() {
    for (kind, may_have_run, status) in [
        (ErrorKind::Timeout, false, 503),
        (ErrorKind::Stopped, false, 503),
        (ErrorKind::Timeout, true, 504),
        (ErrorKind::Storage, true, 504),
        (ErrorKind::Panicked, true, 500),
        (ErrorKind::Codec, false, 500),
    ] {
        let response = ShopError::from(AskError::new(kind, may_have_run)).into_response();
        assert_eq!(response.status(), status, "{kind}");
        assert_eq!(response.headers().contains_key(RETRY_AFTER), status == 503);
    }
}
