//! Calls on many threads, against everything that can end an activation.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use actors_grains::prelude::*;
use fastrand::Rng;
use tokio::{
    task::{JoinSet, yield_now},
    time::timeout,
};

use crate::rig::*;

const KEYS: usize = 6;
const EXPECTED: [ErrorKind; 3] = [ErrorKind::Panicked, ErrorKind::Aborted, ErrorKind::Storage];

#[derive(Default)]
struct Census {
    alive: [AtomicBool; KEYS],
    doubles: AtomicUsize,
}

#[derive(Actor, Grain)]
#[actor(mailbox = 2)]
#[grain(key = usize, max_active = 3, idle_timeout = "2ms")]
struct List(#[state] Stored<Vec<u32>>, usize, Arc<Census>);

/// Each handler answers with the place of its entry.
#[handlers]
impl List {
    fn push(&mut self, entry: u32) -> usize {
        self.0.push(entry);
        self.0.len() - 1
    }

    async fn push_async(&mut self, entry: u32) -> usize {
        let place = self.push(entry);
        yield_now().await;
        place
    }

    async fn push_and_save(&mut self, entry: u32) -> usize {
        let place = self.push(entry);
        let _the_answer_fails_too = self.0.save().await;
        place
    }

    #[blocking]
    fn push_blocking(&mut self, entry: u32) -> usize {
        self.push(entry)
    }

    #[reentrant]
    async fn push_reentrant(this: &This<Self>, entry: u32) -> usize {
        let place = this.with(|me| me.push(entry)).await;
        yield_now().await;
        place
    }

    fn push_by_reply(&mut self, entry: u32, reply: Reply<usize>) {
        let place = self.push(entry);
        tokio::spawn(async move { reply.send(place) });
    }

    fn push_and_leave(&mut self, entry: u32, cx: &Context<Self>) -> usize {
        cx.stop();
        self.push(entry)
    }

    fn push_and_panic(&mut self, entry: u32) -> usize {
        self.push(entry);
        blow_up()
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.2.alive[self.1].store(false, SeqCst);
    }
}

type Outcome = (usize, u32, Result<usize, AskError>);

async fn caller(silo: Silo, store: Rig, mut rng: Rng, first_entry: u32) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for entry in first_entry..first_entry + 300 {
        let key = rng.usize(..KEYS);
        let list = silo.grain::<List>(key);
        match rng.u32(..400) {
            0..12 => list.stop().await,
            12..24 => list.kill().await,
            24..36 => drop(list.kill()),
            36..39 => store.next(Op::Write, Mishap::Fail),
            39..42 => store.next(Op::Write, Mishap::CommitThenFail),
            42..45 => store.next(Op::Write, Mishap::Delay(millis(2))),
            45..48 => store.next(Op::Claim, Mishap::Delay(millis(2))),
            48 if rng.bool() => store.next(Op::Claim, Mishap::Fail),
            _ => {}
        }
        let call = match rng.u32(..20) {
            0 => list.push_and_panic(entry),
            1 => list.push_and_leave(entry),
            2 => list.push_blocking(entry),
            3..5 => list.push_and_save(entry),
            5..8 => list.push_by_reply(entry),
            8..11 => list.push_reentrant(entry),
            11..14 => list.push_async(entry),
            _ => list.push(entry),
        };
        outcomes.push((key, entry, call.no_timeout().await));
    }
    outcomes
}

async fn storm(seed: u64) {
    let (store, census) = (Rig::default(), Arc::<Census>::default());
    let theirs = Arc::clone(&census);
    let factory = move |list, cx: &Context<List>| {
        theirs.doubles.fetch_add(theirs.alive[*cx.key()].swap(true, SeqCst).into(), SeqCst);
        List(list, *cx.key(), Arc::clone(&theirs))
    };
    let silo = Silo::builder().store(store.clone()).grain(factory).start().await.unwrap();
    let (mut rng, mut callers) = (Rng::with_seed(seed), JoinSet::new());
    for n in 0..12 {
        callers.spawn(caller(silo.clone(), store.clone(), rng.fork(), n * 1000));
    }
    let outcomes = callers.join_all().await.into_iter().flatten();
    store.heal();
    let mut lists = Vec::new();
    for key in 0..KEYS {
        silo.grain::<List>(key).stop().await;
        lists.push(silo.peek::<List>(key).await.unwrap().unwrap());
    }
    silo.shutdown().await.unwrap();

    let (mut answered, mut kinds) = (0, HashSet::new());
    for (key, entry, outcome) in outcomes {
        let copies = lists[key].iter().filter(|it| **it == entry).count();
        match outcome {
            Ok(place) => {
                assert_eq!((lists[key].get(place), copies), (Some(&entry), 1), "seed {seed}");
                answered += 1;
            }
            Err(error) => {
                let may_be_kept = error.may_have_run() && error.kind() != ErrorKind::Panicked;
                assert!(copies <= may_be_kept.into(), "seed {seed}: {error}");
                assert!(EXPECTED.contains(&error.kind()), "seed {seed}: {error}");
                kinds.insert(error.kind());
            }
        }
    }
    assert_eq!(kinds, EXPECTED.into(), "seed {seed}");
    assert!(answered > 1800, "seed {seed}: {answered}");
    assert_eq!(census.doubles.load(SeqCst), 0, "seed {seed}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_answered_write_is_lost_and_no_caller_hangs() {
    for seed in 0..4 {
        timeout(secs(60), storm(seed)).await.unwrap_or_else(|_| panic!("seed {seed} hangs"));
    }
}
