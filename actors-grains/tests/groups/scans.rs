//! Reading every grain's state without activating any.

use actors_grains::{
    Store,
    prelude::*,
    store::{GrainId, Record, Write},
};

use crate::{node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn pages_have_every_record_once_and_a_bad_one_is_its_own_error() {
    let world = World::start().await;
    let plant = |grain, data: Vec<u8>| Write::new(grain, None, Some(Record::new(1, 1, data)));
    let mut writes = Vec::from_iter((0..2500).map(|key| {
        // Three are so large that they end their pages early.
        let length = if key % 1000 == 7 { 1 << 20 } else { 1 };
        plant(id("node", key), rmp_serde::to_vec(&vec![key % 100; length]).unwrap())
    }));
    writes[1200] = plant(id("node", 1200), vec![0xc1]);
    writes.push(plant(GrainId::new("node", [0xc0]), vec![0x90]));
    world.store.memory.write(&writes).await.unwrap();
    world.silo.grain::<Relay>(1).pass(0, vec![]).await.unwrap();
    world.run(9999, [Insert(1, String::new())]).await;

    // The rig has the default `records`.
    let direct = Silo::builder().store(world.store.memory.clone()).start().await.unwrap();
    for silo in [&world.silo, &direct] {
        let (mut scan, mut keys, mut errors) = (silo.scan::<Node>(), Vec::new(), Vec::new());
        while let Some(page) = scan.next_page().await.unwrap() {
            assert!((1..=1000).contains(&page.len()));
            for item in page {
                match item {
                    Ok((key, numbers)) => keys.push((key, numbers[0])),
                    Err(error) => errors.push(error),
                }
            }
        }
        let expected = (0..2500).filter(|key| *key != 1200).map(|key| (key, key % 100));
        assert_eq!(keys, Vec::from_iter(expected));
        assert_fails(Err::<(), _>(errors.pop().unwrap()), ErrorKind::Codec, "\"1200\"");
        assert_fails(Err::<(), _>(errors.pop().unwrap()), ErrorKind::Codec, "bad key");
        assert!(errors.is_empty());
    }
    assert!(world.silo.active::<Node>().len() <= 2);
}
