//! Transactions in one silo: what is committed, and what others can see of it.

mod failures;
mod keys;
mod lifecycle;
mod misuse;
mod passing;
mod teller;
mod waits;

use std::sync::Arc;

use actors_grains::{Transaction, Tx, prelude::*};
use tokio::{sync::Notify, task::JoinHandle, time::sleep};

use crate::{node::*, rig::*};

/// The steps of each call, with the key of its node.
type Calls = Vec<(u32, Vec<Step>)>;
/// The numbers of the last node that was called.
type Outcome = Result<Result<Vec<u32>, String>, AskError>;

fn push(keys: &[u32], number: u32) -> Calls {
    keys.iter().map(|key| (*key, vec![Push(number)])).collect()
}

async fn make_calls(tx: &Tx, silo: &Silo, calls: &Calls) -> Result<Vec<u32>, String> {
    let mut numbers = Vec::new();
    for (key, steps) in calls {
        let answer = tx.call(silo.grain::<Node>(key).run(steps.clone())).await;
        numbers = answer.map_err(|error| error.to_string())??;
    }
    Ok(numbers)
}

/// A transaction that has made its calls, and waits in its closure.
struct Paused {
    resume: Arc<Notify>,
    task: JoinHandle<Outcome>,
}

impl Paused {
    async fn finish(self) -> Outcome {
        self.resume.notify_one();
        self.task.await.unwrap()
    }
}

impl World {
    fn over(&self, calls: &Calls) -> Transaction {
        self.silo.transaction(calls.iter().map(|(key, _)| self.node(*key)))
    }

    fn transact(&self, calls: impl Into<Calls>) -> impl Future<Output = Outcome> + Send + 'static {
        let (silo, calls) = (self.silo.clone(), calls.into());
        let transaction = self.over(&calls);
        async move { transaction.run(async |tx| make_calls(&tx, &silo, &calls).await).await }
    }

    /// Only its first attempt waits.
    async fn pause_after(
        &self,
        calls: impl Into<Calls>,
        value: Result<(), &'static str>,
    ) -> Paused {
        let (silo, calls, resume) = (self.silo.clone(), calls.into(), Arc::<Notify>::default());
        let (transaction, resumed) = (self.over(&calls), Arc::clone(&resume));
        let task = begin(async move {
            let closure = async |tx| {
                let numbers = make_calls(&tx, &silo, &calls).await?;
                resumed.notified().await;
                resumed.notify_one();
                Ok(value.map(|()| numbers)?)
            };
            transaction.run(closure).await
        });
        Paused { resume, task: task.await }
    }

    async fn all_stored<const N: usize>(&self, keys: [u32; N]) -> Vec<Vec<u32>> {
        futures::future::join_all(keys.map(|key| self.stored(key))).await
    }
}

#[tokio::test(start_paused = true)]
async fn states_rows_and_messages_are_committed_by_one_call_to_the_store() {
    let world = World::start().await;
    world.transact(push(&[1, 2], 0)).await.unwrap().unwrap();
    world.store.hold(Op::Messages);
    let commits = world.store.calls(Op::Commit);
    let first = vec![Push(1), Insert(1, "a".into()), push_to(3, 1)];
    let outcome = world.transact([(1, first), (2, vec![Push(2)]), (1, vec![Push(3)])]).await;
    assert_eq!(outcome.unwrap().unwrap(), [0, 1, 3]);
    assert_eq!(world.store.calls(Op::Commit) - commits, 1);
    assert_eq!(world.all_stored([1, 2]).await, [vec![0, 1, 3], vec![0, 2]]);
    world.store.release(Op::Messages);
    settle().await;
    assert_eq!((world.row_keys(1).await, world.stored(3).await), (vec![1], vec![1]));
}

#[tokio::test(start_paused = true)]
async fn an_err_undoes_everything() {
    let world = World::start().await;
    world.run(1, [Push(0), Insert(0, "a".into())]).await;
    let first = vec![Push(1), Remove(0), Insert(1, "b".into()), push_to(3, 1)];
    let outcome = world.transact([(1, first), (2, vec![Push(2), Error])]).await;
    assert_eq!(outcome.unwrap().unwrap_err(), "refused");
    assert_eq!(world.node(1).numbers().await.unwrap(), [0]);
    assert_eq!(world.node(2).numbers().await.unwrap(), [0; 0]);
    sleep(secs(3)).await;
    assert_eq!(world.row_keys(1).await, [0]);
    assert_eq!(world.silo.keys::<Node>().next_page().await.unwrap(), Some(vec![1]));
}

#[tokio::test(start_paused = true)]
async fn nobody_sees_a_change_before_its_commit() {
    for value in [Ok(()), Err("no")] {
        let world = World::start().await;
        let paused = world.pause_after(push(&[1, 2], 7), value).await;
        let (read, write) =
            (begin(world.node(1).numbers()).await, begin(world.node(2).run(vec![Push(8)])).await);
        world.store.hold(Op::Commit);
        paused.resume.notify_one();
        settle().await;
        assert!(value.is_err() || !(read.is_finished() || paused.task.is_finished()));
        assert_eq!(world.all_stored([1]).await, [[0; 0]]);
        world.store.release(Op::Commit);
        assert_eq!(paused.finish().await.unwrap().is_ok(), value.is_ok());
        let before = if value.is_ok() { vec![7] } else { vec![] };
        assert_eq!(read.await.unwrap().unwrap(), before);
        assert_eq!(write.await.unwrap().unwrap().unwrap(), [before, vec![8]].concat());
    }
}

#[tokio::test(start_paused = true)]
async fn it_comes_after_earlier_tells_and_before_later_ones() {
    let world = World::start().await;
    world.node(1).run(vec![Sleep(millis(100)), Push(1)]).tell().await.unwrap();
    world.node(1).run(vec![Push(2)]).tell().await.unwrap();
    let transaction = begin(world.transact(push(&[1], 3))).await;
    assert_eq!(world.run(1, [Push(4)]).await, [1, 2, 3, 4]);
    transaction.await.unwrap().unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_handler_reads_the_rows_that_the_transaction_has_written() {
    let world = World::start().await;
    world.run(1, [Insert(1, "a".into()), Insert(2, "b".into())]).await;
    let node = world.node(1);
    let rows = world.silo.transaction(&node).run(async |tx| {
        tx.call(node.run(vec![Remove(1), Insert(3, "c".into())])).await?.unwrap();
        tx.call(node.rows()).await?
    });
    assert_eq!(rows.await.unwrap().unwrap(), [(2, "b".into()), (3, "c".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_grain_that_is_only_read_is_a_condition_too() {
    // With a record, and with none.
    for first in [vec![Push(1)], vec![]] {
        let (world, count) = (World::start().await, first.len());
        world.run(1, first).await;
        let paused = world.pause_after([(2, vec![Push(0)]), (1, vec![])], Ok(())).await;
        World::with(world.store.clone(), |silo| silo).await.run(1, [Push(2)]).await;
        assert_eq!(paused.finish().await.unwrap().unwrap().len(), count + 1);
        assert_eq!(world.stored(2).await, [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn grains_of_any_kind_are_declared_as_tuples_and_lists() {
    let world = World::start().await;
    let (relay, lazy) = (world.silo.grain::<Relay>(1), world.silo.grain::<Lazy>(1));
    let (nodes, silo) = (Vec::from_iter((1..=62).map(|key| world.node(key))), &world.silo);
    let committed =
        silo.transaction((&relay, (lazy.clone(), &nodes), [&nodes[0]])).run(async |tx| {
            tx.call(relay.pass(99, vec![Push(1)])).await?;
            tx.call(lazy.run(vec![Push(2)])).await?.unwrap();
            futures::future::try_join_all(nodes.iter().map(|node| tx.call(node.run(vec![Push(3)]))))
                .await
        });
    assert_eq!(committed.await.unwrap().unwrap().len(), 62);
    assert_eq!(silo.peek::<Lazy>(1).await.unwrap().unwrap(), [2]);
    settle().await;
    assert_eq!(world.all_stored([1, 62, 99]).await, [[3], [3], [1]]);

    let borrowed = vec![&nodes[0], &nodes[1]];
    for transaction in
        [silo.transaction(&borrowed), silo.transaction(&nodes[..2]), silo.transaction(Some(&relay))]
    {
        transaction.run(async |_| Ok::<_, ()>(())).await.unwrap().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_state_leaves_no_record() {
    let world = World::start().await;
    world.run(1, [Push(1), Insert(1, "a".into())]).await;
    world.transact([(1, vec![Delete]), (2, vec![Push(1)])]).await.unwrap().unwrap();
    assert_eq!(world.silo.keys::<Node>().next_page().await.unwrap(), Some(vec![2]));
    assert_eq!((world.row_keys(1).await, world.run(1, [Push(2)]).await), (vec![], vec![2]));
}

#[test]
fn the_caller_need_not_be_on_a_runtime() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let world = runtime.block_on(World::start());
    assert_eq!(
        futures::executor::block_on(world.transact(push(&[1, 2], 1))).unwrap().unwrap(),
        [1]
    );
}
