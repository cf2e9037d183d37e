//! Transactions over real connections. The simulation's tests have their faults.

use actors_grains::Transaction;

use crate::support::*;

async fn note_in_each(
    transaction: Transaction,
    key: u32,
    counters: [<Counter as Actor>::Handle; 2],
) -> [u64; 2] {
    let noted = transaction.once(key).run(async |tx| {
        let (first, second) =
            tokio::join!(tx.call(counters[0].note(key)), tx.call(counters[1].note(key)));
        Ok::<_, AskError>([first?, second?])
    });
    noted.await.unwrap().unwrap()
}

#[tokio::test]
async fn silos_and_a_client_commit_in_one_order_and_share_their_keys() {
    let world = World::patient();
    let [first, second] = world.silos().await;
    tokio::join!(homes(&first, 0..1), homes(&second, 1..2));
    let client = world.client().await;
    let run = |origin: u32, key: u32| {
        let counters = [0, 1].map(|key| match origin % 3 {
            0 => first.grain::<Counter>(key),
            1 => second.grain::<Counter>(key),
            _ => client.grain::<Counter>(key),
        });
        let transaction = match origin % 3 {
            0 => first.transaction(&counters),
            1 => second.transaction(&counters),
            _ => client.transaction(&counters),
        };
        note_in_each(transaction, key, counters)
    };
    let mut counts = join_all((0..30).map(|key| run(key, key))).await;
    assert_eq!(join_all((0..30).map(|key| run(key + 1, key))).await, counts);
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter((1..=30).map(|count| [count; 2])));
    assert_eq!(first.peek::<Counter>(1).await.unwrap(), Some(30));
}

#[tokio::test]
async fn a_snapshot_names_a_holder_on_another_silo() {
    let world = World::patient();
    let [host, coordinator] = world.silos().await;
    homes(&host, 77_001..77_002).await;
    let counter = coordinator.grain::<Counter>(77_001);
    let holder = async |_| {
        let snapshot = actors_core::Snapshot::take();
        let mut grains = snapshot.actors().iter().filter(|it| it.name() == Some("77001"));
        grains.find_map(|it| it.lock_holder().map(str::to_owned)).ok_or(())
    };
    says(&coordinator.transaction(&counter).run(holder).await.unwrap().unwrap(), file!());
}
