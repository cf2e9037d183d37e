//! A client reads stored state through a silo.

use actors_grains::{
    Store,
    store::{GrainId, Record, Write},
};

use crate::support::*;

#[derive(Actor, Grain)]
#[grain(name = "blob", key = u8)]
struct Blob {
    #[state]
    text: Stored<String>,
}

#[handlers]
impl Blob {}

#[tokio::test]
async fn a_client_peeks_lists_and_scans_while_one_silo_cannot_read() {
    let (world, cut) = (World::patient(), Switch::default());
    let silo = world.silo(0).await;
    let _other = world
        .silo_with(1, |it| it, |silo| silo.store(world.store.behind(&cut, &Switch::default())))
        .await;
    join_all((0..1500).map(|key| silo.grain::<Counter>(key).note(0))).await;
    let client = world.client().await;
    cut.cut();

    for _ in 0..10 {
        assert_eq!(client.peek::<Counter>(7).await.unwrap(), Some(1));
    }
    assert_eq!(client.peek::<Counter>(1500).await.unwrap(), None);
    let (mut keys, mut scan, mut listed, mut scanned) =
        (client.keys::<Counter>(), client.scan::<Counter>(), Vec::new(), Vec::new());
    while let Some(page) = keys.next_page().await.unwrap() {
        listed.extend(page);
    }
    while let Some(page) = scan.next_page().await.unwrap() {
        scanned.extend(page.into_iter().map(Result::unwrap));
    }
    assert_eq!(
        (listed, scanned),
        (Vec::from_iter(0..1500), Vec::from_iter((0..1500).map(|key| (key, 1))))
    );
    client.close().await;
    assert_eq!(failure(client.peek::<Counter>(7).await), (ErrorKind::Stopped, false));
}

#[tokio::test]
async fn a_page_that_ends_with_the_largest_record_fits_in_a_frame() {
    let world = World::patient();
    let (_silo, sizes) = (world.silo(0).await, [(1 << 20) - 6, (16 << 20) - 5]);
    for (key, size) in (0..).zip(sizes) {
        let record = Record::new(1, 1, rmp_serde::to_vec(&"a".repeat(size)).unwrap());
        world
            .store
            .write(&[Write::new(GrainId::new("blob", [key]), None, Some(record))])
            .await
            .unwrap();
    }
    let client = world.client().await;
    let (mut scan, mut found) = (client.scan::<Blob>(), Vec::new());
    while let Some(page) = scan.next_page().await.unwrap() {
        found.extend(page.into_iter().map(|item| item.unwrap().1.len()));
    }
    assert_eq!(found, sizes);
}
