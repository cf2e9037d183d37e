//! Looking at grains through the admin API.

use actors_grains::{
    Store,
    prelude::*,
    store::{Record, Write},
};
use tokio::time::sleep;

use crate::{node::*, rig::*};

#[tokio::test(start_paused = true)]
async fn a_grain_is_shown_with_its_state_tables_and_inbox_and_is_not_activated() {
    let world = World::start().await;
    let rows = (0..250).map(|key| Insert(key, format!("row {key}")));
    world.run(2, Vec::from_iter(rows.chain([Push(7)]))).await;
    world.run(1, [SendTo(2, vec![PanicIfBroken])]).await;
    settle().await;
    world.node(2).stop().await;

    let admin = world.silo.admin();
    let report = admin.inspect("node", "2").await.unwrap();
    assert_eq!(
        (report.state.as_deref(), report.version, report.problem),
        (Some("[\n  7\n]"), Some(1), None)
    );
    let message = &report.inbox[0];
    assert_eq!((&*message.handler, &*message.sender), ("run", "1"));
    assert_eq!(message.arguments.as_deref(), Some(r#"{"steps":["PanicIfBroken"]}"#));
    assert_eq!(report.tables, ["rows"]);

    let (mut values, mut after) = (Vec::new(), None);
    for _ in 0..3 {
        let page = admin.rows("node", "2", "rows", after.as_deref()).await.unwrap();
        values.extend(page.rows.into_iter().map(|row| row.value.unwrap()));
        after = page.next;
    }
    assert_eq!(
        (values, after),
        (Vec::from_iter((0..250).map(|key| format!("\"row {key}\""))), None)
    );
    assert!(admin.locate("node", "2").await.unwrap().is_empty());
    assert_eq!(admin.inspect("node", "3").await.unwrap().version, None);
}

#[tokio::test(start_paused = true)]
async fn the_busiest_and_the_longest_stuck_are_named_by_their_keys() {
    let world = World::start().await;
    let (admin, hot) = (world.silo.admin(), world.node(9));
    for key in [1, 2] {
        world.node(key).run(vec![Sleep(secs(3600))]).tell().await.unwrap();
        sleep(secs(10)).await;
    }
    tokio::spawn(async move {
        while hot.numbers().await.is_ok() {
            settle().await;
        }
    });
    settle().await;

    let mut activity = admin.activity().await.unwrap();
    activity.stuck.retain(|actor| actor.grain_type.is_some());
    let stuck =
        activity.stuck.iter().map(|it| (it.key.as_deref().unwrap(), it.stuck_ms.unwrap() / 1000));
    assert_eq!(Vec::from_iter(stuck), [("1", 20), ("2", 10)]);
    let hottest = activity.busiest.iter().find(|actor| actor.grain_type.is_some()).unwrap();
    assert_eq!((hottest.key.as_deref(), hottest.rate > 400.0), (Some("9"), true));

    assert_eq!(admin.locate("node", "1").await.unwrap()[0].running.as_deref(), Some("run"));
    let types = admin.grain_types().await.unwrap();
    assert_eq!(
        Vec::from_iter(types.iter().map(|it| (&*it.name, it.active))),
        [("lazy", 0), ("node", 3), ("relay", 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn keys_are_searched_a_page_at_a_time() {
    let world = World::start().await;
    let write = |key| Write::new(id("node", key), None, Some(Record::new(1, 1, [0x90])));
    world.store.write(&Vec::from_iter((0..51_000).map(write))).await.unwrap();
    let admin = world.silo.admin();

    let first = admin.keys("node", "", None).await.unwrap();
    let second = admin.keys("node", "", first.next.as_deref()).await.unwrap();
    assert_eq!(
        [first.keys, second.keys].concat(),
        Vec::from_iter((0..200).map(|key| key.to_string()))
    );
    let first = admin.keys("node", "50999", None).await.unwrap();
    let second = admin.keys("node", "50999", first.next.as_deref()).await.unwrap();
    assert_eq!((first.keys.len(), second.keys, second.next), (0, vec!["50999".to_owned()], None));

    world.silo.grain::<Relay>(17).started().await.unwrap();
    assert_eq!(admin.keys("relay", "7", None).await.unwrap().keys, ["17"]);
}

#[tokio::test(start_paused = true)]
async fn bad_input_names_its_cause() {
    let world = World::start().await;
    let admin = world.silo.admin();
    assert_fails(
        admin.inspect("Node", "1").await,
        ErrorKind::Unsupported,
        r#"["lazy", "node", "relay"]"#,
    );
    assert_fails(admin.inspect("node", "one").await, ErrorKind::Codec, "expected u32");
    assert_fails(admin.delete("node", &"1".repeat(9000)).await, ErrorKind::Codec, "1024 bytes");
    assert_fails(admin.keys("node", "", Some("?")).await, ErrorKind::Codec, "`after`");
    assert_fails(admin.rows("node", "1", "\0", None).await, ErrorKind::Unsupported, "table's name");
    assert_fails(
        admin.replace_state("relay", "1", "null").await,
        ErrorKind::Unsupported,
        "no state",
    );
    assert_fails(
        admin.replace_state("node", "1", &" ".repeat(16 << 20)).await,
        ErrorKind::Codec,
        "15 MiB",
    );
    world.silo.shutdown().await.unwrap();
    assert_fails(admin.silos().await, ErrorKind::Stopped, "shut down");
}
