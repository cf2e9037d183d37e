//! Buying things.

use std::process::Command;

use tempfile::tempdir;

use crate::rig::{SHOP, Shop};

#[test]
fn a_checkout_pays_empties_the_cart_and_shows_in_the_feed() {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &[]);
    let feed = shop.feed();
    shop.expect(200, "PUT /carts/7/items/mug", "2");
    shop.expect(200, "PUT /carts/8/items/rug", "1");
    assert_eq!(shop.get("/carts/7"), r#"{"mug":2}"#);
    assert_eq!(shop.expect(201, "POST /carts/7/checkout", ""), "1");
    let after = ["/orders/1", "/stock/mug", "/carts/7", "/carts/8"].map(|path| shop.get(path));
    assert_eq!(after, ["paid", "998", "{}", r#"{"rug":1}"#]);

    shop.expect(200, "POST /stock/mug", "5");
    let events = feed.map(Result::unwrap).filter(|line| line.starts_with("data"));
    assert_eq!(events.take(2).collect::<Vec<_>>(), ["data: mug 998", "data: mug 1003"]);

    assert!(shop.get("/dashboard/api/silos").contains(r#""actor":"Cart""#));
    let actors = shop.get("/actors");
    for actor in ["Inventory", "Audit", "Gateway", "Cart"] {
        assert!(actors.contains(actor), "{actors}");
    }
}

#[test]
fn a_cut_line_to_the_bank_is_a_504_and_the_next_order_goes_through() {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &["--unreliable-bank"]);
    for status in [504, 201] {
        shop.expect(200, "PUT /carts/7/items/mug", "1");
        shop.expect(status, "POST /carts/7/checkout", "");
    }
    assert_eq!([shop.get("/orders/1"), shop.get("/orders/2")], ["unknown", "paid"]);
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_changes_nothing() {
    let folder = tempdir().unwrap();
    let shop = Shop::open(folder.path(), &[]);
    shop.expect(200, "PUT /carts/7/items/mug", "1001");
    for (status, line, json, cause) in [
        (404, "PUT /carts/7/items/piano", "1", "no such product"),
        (422, "PUT /carts/7/items/mug", "-1", "-1"),
        (422, "POST /stock/mug", "65536", "65536"),
        (400, "GET /carts/seven", "", "seven"),
        (409, "POST /carts/7/checkout", "", "not enough"),
        (409, "POST /carts/8/checkout", "", "empty"),
        (404, "GET /orders/1", "", "no such order"),
    ] {
        let body = shop.expect(status, line, json);
        assert!(body.contains(cause), "{line}: {body}");
    }
    assert_eq!([shop.get("/carts/7"), shop.get("/stock/mug")], [r#"{"mug":1001}"#, "1000"]);
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let folder = tempdir().unwrap();
    for (arguments, cause) in
        [(&[][..], "usage"), (&["127.0.0.1:0", "--fast"], "usage"), (&["3000"], "3000: invalid")]
    {
        let output = Command::new(SHOP).arg(folder.path()).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
