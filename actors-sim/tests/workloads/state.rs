//! Stored state: an acknowledged write is kept, reads are linearizable, and one activation serves at a time.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use actors_grains::SiloBuilder;
use actors_sim::{Run, prelude::*};

use crate::{callers, dawdle, from_anywhere, misbehave, sim};

const KEYS: u64 = 3;

/// For each key, the number of its latest activation in any silo.
#[derive(Clone, Default)]
pub(crate) struct Witness(Arc<Mutex<BTreeMap<u64, u64>>>);

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 2)]
pub(crate) struct Log {
    #[state]
    entries: Stored<Vec<u64>>,
    /// The witness, and this activation's number.
    seat: Option<(Witness, u64)>,
}

#[handlers]
impl Log {
    /// Each of these gives the entry's position.
    pub(crate) fn append(&mut self, entry: u64, cx: &Context<Self>) -> usize {
        self.check_alone(cx);
        self.entries.push(entry);
        self.entries.len() - 1
    }

    fn append_badly(&mut self, entry: u64, cx: &Context<Self>) -> usize {
        let position = self.append(entry, cx);
        misbehave(cx);
        position
    }

    async fn append_slowly(&mut self, entry: u64, cx: &Context<Self>) -> usize {
        let position = self.append(entry, cx);
        dawdle().await;
        position
    }

    async fn append_and_save(&mut self, entry: u64, cx: &Context<Self>) -> usize {
        let position = self.append(entry, cx);
        let _its_reply_fails_too = self.entries.save().await;
        position
    }

    #[blocking]
    fn append_on_a_thread(&mut self, entry: u64) -> usize {
        self.entries.push(entry);
        self.entries.len() - 1
    }

    pub(crate) fn read(&self, cx: &Context<Self>) -> Vec<u64> {
        self.check_alone(cx);
        self.entries.clone()
    }

    #[interleave]
    async fn read_slowly(&self) -> Vec<u64> {
        dawdle().await;
        self.entries.clone()
    }
}

impl Log {
    fn check_alone(&self, cx: &Context<Self>) {
        let Some((witness, number)) = &self.seat else { return };
        let latest = witness.0.lock().unwrap()[cx.key()];
        assert!(*number == latest, "two silos serve log {}", cx.key());
    }
}

/// Without a witness, activations may overlap.
pub(crate) fn grains(silo: SiloBuilder, witness: Option<Witness>) -> SiloBuilder {
    silo.grain::<Log>(move |entries, cx| {
        let seat = witness.clone().map(|witness| {
            let mut latest = witness.0.lock().unwrap();
            let number = *latest.entry(*cx.key()).and_modify(|number| *number += 1).or_default();
            drop(latest);
            (witness, number)
        });
        Log { entries, seat }
    })
}

/// What the callers of one log were told.
#[derive(Default)]
pub(crate) struct Told {
    /// The log is at least this long.
    length: usize,
    positions: BTreeMap<u64, usize>,
    never_ran: Vec<u64>,
    reads: Vec<Vec<u64>>,
    stale_reads: usize,
}

pub(crate) async fn load(sim: &Run, rounds: u64) -> Vec<Told> {
    let told = Vec::from_iter((0..KEYS).map(|_| RefCell::<Told>::default()));
    callers(sim, rounds, async |entry| {
        let (key, way) = (sim.random(0..KEYS), sim.random(0..10));
        let told = &told[key as usize];
        let length = told.borrow().length;
        if way < 4 {
            let read = async move |log: LogHandle| match way {
                0 => log.read_slowly().await,
                _ => log.read().await,
            };
            if let Some(Ok(read)) = from_anywhere::<Log, _>(sim, key, read).await {
                let mut told = told.borrow_mut();
                told.stale_reads += usize::from(read.len() < length);
                told.length = told.length.max(read.len());
                told.reads.push(read);
            }
            return;
        }
        let append = async move |log: LogHandle| match way {
            4 => log.append_badly(entry).await,
            5 => log.append_slowly(entry).await,
            6 => log.append_and_save(entry).await,
            7 => log.append_on_a_thread(entry).await,
            _ => log.append(entry).await,
        };
        let outcome = from_anywhere::<Log, _>(sim, key, append).await;
        let mut told = told.borrow_mut();
        match outcome {
            Some(Ok(position)) => {
                told.length = told.length.max(position + 1);
                told.positions.insert(entry, position);
            }
            Some(Err(error)) if !error.may_have_run() => told.never_ran.push(entry),
            Some(Err(_)) | None => {}
        }
    })
    .await;
    told.into_iter().map(RefCell::into_inner).collect()
}

/// Call it once the cluster has healed. The store alone ensures this much.
pub(crate) async fn check_writes(sim: &Run, told: &[Told]) {
    for (key, told) in (0..).zip(told) {
        let log = sim.grain::<Log>(key);
        log.append(u64::MAX).await.expect("a healed cluster takes a write");
        let entries = log.read().await.expect("a healed cluster answers");
        for (entry, position) in &told.positions {
            assert_eq!(entries.get(*position), Some(entry), "log {key} lost an answered write");
        }
        for read in &told.reads {
            assert!(
                entries.starts_with(read),
                "log {key} lost what was read: {read:?}, {entries:?}"
            );
        }
        for (position, entry) in entries.iter().enumerate() {
            assert!(
                !told.never_ran.contains(entry),
                "{entry} ran, though its caller was told otherwise"
            );
            assert!(!entries[..position].contains(entry), "{entry} ran twice");
        }
    }
}

pub(crate) async fn check(sim: &Run, told: &[Told]) {
    check_writes(sim, told).await;
    assert!(told.iter().all(|told| told.stale_reads == 0), "a read missed an earlier write");
}

pub(crate) async fn workload(sim: &Run) {
    let told = load(sim, 80).await;
    sim.heal().await;
    check(sim, &told).await;
}

#[test]
fn state_is_linearizable() {
    let witness = Witness::default();
    sim(|silo| grains(silo, Some(witness.clone()))).check(async |sim| workload(&sim).await);
}
