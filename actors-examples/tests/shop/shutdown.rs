//! Closing the shop while it is busy.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    sync::mpsc,
    thread,
};

use rustix::process::Signal;
use tempfile::tempdir;

use crate::{rig::Shop, server::PATIENCE};

const GAVE_UP: &str = "gave up on the requests that were still open";

/// Buys one mug after another until the shop is gone. Says whether one is left in the cart.
fn buy(shop: &Shop, customer: u32, bought: mpsc::Sender<u32>) -> bool {
    for _ in 0..50 {
        let Ok(added) = shop.try_send(&format!("PUT /carts/{customer}/items/mug"), "1") else {
            return false;
        };
        assert_eq!(added.0, 200, "{added:?}");
        let Ok(order) = shop.try_send(&format!("POST /carts/{customer}/checkout"), "") else {
            return true;
        };
        assert_eq!(order.0, 201, "{order:?}");
        bought.send(order.1.parse().unwrap()).unwrap();
    }
    panic!("the shop did not close");
}

fn closes_under_load_without_losing_an_order(signal: Signal) {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &[]);
    let feed = shop.feed();
    let (bought, orders) = mpsc::channel();
    let mut confirmed = BTreeSet::new();
    let left_in_cart = thread::scope(|scope| {
        let customers: [_; 16] = std::array::from_fn(|customer| {
            let (shop, bought) = (&shop, bought.clone());
            scope.spawn(move || buy(shop, customer as u32, bought))
        });
        confirmed.extend((0..40).map(|_| orders.recv_timeout(PATIENCE).unwrap()));
        shop.server.signal(signal);
        customers.map(|customer| customer.join().unwrap())
    });
    confirmed.extend(orders.try_iter());

    let printed = shop.server.closed();
    assert!(!printed.contains(&GAVE_UP.into()), "the feed held up the shutdown");
    assert!(printed.last().unwrap().starts_with("stopped: 0 killed"), "{printed:?}");
    assert!(feed.map(Result::unwrap).any(|line| line == "data: mug 999"));
    let booked = printed.iter().filter_map(|line| line.strip_prefix("booked: ")?.parse().ok());
    let mut booked: Vec<u32> = booked.collect();
    booked.sort_unstable();
    assert_eq!(booked, Vec::from_iter(confirmed), "each charge, and no other, was confirmed");

    let shop = Shop::open(folder.path(), &[]);
    for order in &booked {
        assert_eq!(shop.get(&format!("/orders/{order}")), "paid");
    }
    shop.expect(404, &format!("GET /orders/{}", booked.len() + 1), "");
    for (customer, is_left) in left_in_cart.into_iter().enumerate() {
        let expected = if is_left { r#"{"mug":1}"# } else { "{}" };
        assert_eq!(shop.get(&format!("/carts/{customer}")), expected);
    }
}

#[test]
fn sigint_under_load_loses_no_order_and_the_feed_does_not_hold_it_up() {
    closes_under_load_without_losing_an_order(Signal::INT);
}

#[test]
fn sigterm_under_load_loses_no_order_and_the_feed_does_not_hold_it_up() {
    closes_under_load_without_losing_an_order(Signal::TERM);
}

#[test]
fn a_client_that_never_sends_its_body_cannot_keep_the_shop_open() {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &[]);
    let mut client = TcpStream::connect(&shop.server.address).unwrap();
    let head = "POST /stock/mug HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\n\
                content-length: 1\r\nexpect: 100-continue\r\n\r\n";
    client.write_all(head.as_bytes()).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    assert!(BufReader::new(&client).lines().next().unwrap().unwrap().contains("100 Continue"));
    shop.server.signal(Signal::TERM);
    assert!(shop.server.closed().contains(&GAVE_UP.into()));
}
