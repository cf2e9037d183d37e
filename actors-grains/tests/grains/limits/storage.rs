//! Both sides of the limits between a silo and its store.

use actors_grains::prelude::*;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{account::*, rig::*};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Nest(Vec<Nest>);

fn nest(depth: usize) -> Nest {
    (1..depth).fold(Nest::default(), |inner, _| Nest(vec![inner]))
}

#[derive(Actor, Grain)]
#[grain(key = Nest)]
struct Nested(#[state] Stored<Nest>);

#[handlers]
impl Nested {
    fn deepen(&mut self, depth: usize) {
        *self.0 = nest(depth);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_or_a_state_has_128_levels() {
    let Bank { silo, .. } = Bank::with(|it| it.grain(|state, _| Nested(state))).await;
    let call = |key, state| silo.grain::<Nested>(nest(key)).deepen(state);
    call(128, 128).await.unwrap();
    assert_eq!(failure(call(129, 128).await), (ErrorKind::Codec, false));
    assert_eq!(failure(call(128, 129).await), (ErrorKind::Codec, true));
}

#[tokio::test(start_paused = true)]
async fn a_turn_waits_while_1024_answers_wait_for_a_commit() {
    for (calls, queued) in [(1024, 0), (1025, 1)] {
        let Bank { a, store, .. } = Bank::open().await;
        store.hold(Op::Write);
        let _waiting = begin(join_all((0..calls).map(|_| a.add(1)))).await;
        let stats = a.stats().unwrap();
        assert_eq!((stats.handled(), stats.mailbox_depth()), (1024, queued));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tell_waits_while_4096_loads_or_writes_do() {
    for op in [Op::Claim, Op::Write] {
        let bank = Bank::open().await;
        bank.a.get().await.unwrap();
        bank.store.hold(op);
        for (keys, waits) in [(0..4095, false), (4095..4096, true)] {
            keys.for_each(|key| bank.account(key).add(1).try_tell().unwrap());
            settle().await;
            assert_eq!(timeout(millis(1), bank.a.get().tell()).await.is_err(), waits);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_has_20_seconds_for_a_call() {
    for op in [Op::Claim, Op::Write] {
        for (delay, error) in [(19_999, None), (20_001, Some(ErrorKind::Storage))] {
            let Bank { a, store, .. } = Bank::open().await;
            store.next(op, Mishap::Delay(millis(delay)));
            assert_eq!(a.add(1).await.err().map(|it| it.kind()), error);
        }
    }
}

/// The store's calls of one kind for what `send` queues while an earlier call is there.
async fn batches(bank: &Bank, op: Op, send: impl FnOnce()) -> usize {
    bank.store.hold(op);
    let _earlier = begin(bank.a.add(1)).await;
    send();
    settle().await;
    bank.store.release(op);
    settle().await;
    bank.store.calls(op) - 1
}

#[tokio::test(start_paused = true)]
async fn a_batch_has_1024_items() {
    for op in [Op::Claim, Op::Write] {
        for (items, calls) in [(1024, 1), (1025, 2)] {
            let bank = Bank::open().await;
            let send = || (0..items).for_each(|key| bank.account(key).add(1).try_tell().unwrap());
            assert_eq!(batches(&bank, op, send).await, calls);
        }
    }
}

#[derive(Actor, Grain)]
#[grain(key = usize)]
struct Bulky(#[state] Stored<String>);

#[handlers]
impl Bulky {
    /// MessagePack puts five bytes before a long text.
    fn fill(&mut self, encoded: usize) {
        *self.0 = "x".repeat(encoded - 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_state_has_16_mib_and_a_batch_ends_at_32() {
    const MOST: usize = 16 << 20;
    for (sizes, calls) in [([MOST, MOST - 1, 10], 1), ([MOST, MOST, 10], 2)] {
        let bank = Bank::with(|it| it.grain(|state, _| Bulky(state))).await;
        let fill = |key: usize, size| bank.silo.grain::<Bulky>(key).fill(size);
        let send = || (0..3).for_each(|key| fill(key, sizes[key]).try_tell().unwrap());
        assert_eq!(batches(&bank, Op::Write, send).await, calls);
        assert_eq!(failure(fill(0, MOST + 1).await), (ErrorKind::Codec, true));
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_has_1000_keys() {
    for (stored, pages) in [(1000, [Some(1000), None]), (1001, [Some(1000), Some(1)])] {
        let bank = Bank::open().await;
        for key in 0..stored {
            bank.store.plant("account", &key.to_string(), 1, 0).await;
        }
        let mut keys = bank.silo.keys::<Account>();
        for length in pages {
            assert_eq!(keys.next_page().await.unwrap().map(|page| page.len()), length);
        }
    }
}
