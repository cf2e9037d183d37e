//! A flood of 1 KB tells at a slow actor, under each overflow policy.

use std::time::Duration;

use actors_core::prelude::*;
use anyhow::{Context as _, Result, ensure};
use futures::future::try_join_all;
use tokio::{sync::oneshot, time::sleep};

use crate::{
    footprint::heap,
    verdict::{broken, in_time, must},
};

const SENDERS: usize = 8;
const CAPACITY: usize = 1024;
const PAYLOAD: usize = 1024;
/// A full mailbox, and a quarter more for its slots and the messages on their way.
const MOST_HEAP: usize = CAPACITY * PAYLOAD * 5 / 4;
const TURNS_PER_PAUSE: u64 = 64;

#[derive(Actor, Default)]
struct Sluggard {
    turns: u64,
    last_serials: [u64; SENDERS],
    out_of_order: u64,
    /// Is given the turns, and how many were out of order.
    report: Option<oneshot::Sender<(u64, u64)>>,
}

#[handlers]
impl Sluggard {
    async fn take(&mut self, sender: usize, serial: u64, _payload: Vec<u8>) {
        self.out_of_order += u64::from(serial <= self.last_serials[sender]);
        self.last_serials[sender] = serial;
        self.turns += 1;
        if self.turns.is_multiple_of(TURNS_PER_PAUSE) {
            sleep(Duration::from_millis(1)).await;
        }
    }

    #[on_stop]
    fn finish(&mut self) {
        let _unheard = self.report.take().map(|it| it.send((self.turns, self.out_of_order)));
    }
}

#[derive(Default)]
struct Sent {
    accepted: u64,
    refused: u64,
    deepest: usize,
    most_heap: usize,
}

async fn send(actor: SluggardHandle, sender: usize, tells: u64) -> Result<Sent> {
    let mut sent = Sent::default();
    for serial in 1..=tells {
        match actor.take(sender, serial, vec![1; PAYLOAD]).tell().await {
            Ok(()) => sent.accepted += 1,
            Err(error) if error.kind() == ErrorKind::Full => sent.refused += 1,
            Err(error) => return Err(broken(error).into()),
        }
        sent.deepest = sent.deepest.max(actor.stats().context("no counters")?.mailbox_depth());
        sent.most_heap = sent.most_heap.max(heap());
    }
    Ok(sent)
}

/// Gives the heap's greatest growth, and the number of dead letters.
async fn flood(policy: Overflow, tells: u64) -> Result<(usize, u64)> {
    let before = heap();
    let (report, reported) = oneshot::channel();
    let actor = Sluggard { report: Some(report), ..Sluggard::default() }
        .spawn_with(Options::new().mailbox(CAPACITY).overflow(policy));
    let senders = (0..SENDERS)
        .map(|sender| tokio::spawn(send(actor.clone(), sender, tells / SENDERS as u64)));
    let mut all = Sent::default();
    for sent in try_join_all(senders).await? {
        let sent = sent?;
        all.accepted += sent.accepted;
        all.refused += sent.refused;
        all.deepest = all.deepest.max(sent.deepest);
        all.most_heap = all.most_heap.max(sent.most_heap);
    }
    in_time("the stop", actor.stop()).await?;

    let Sent { accepted, refused, deepest, most_heap } = all;
    let (turns, out_of_order) = reported.await.map_err(|_| broken("no stop hook ran"))?;
    let stats = actor.stats().context("no counters")?;
    let (handled, dead) = (stats.handled(), stats.dead_letters());
    let growth = most_heap.saturating_sub(before);
    println!("{policy:?}: {handled} handled, {dead} dead, {refused} refused, {growth} bytes");

    must!(growth <= MOST_HEAP, "the heap grew by {growth} bytes");
    must!(accepted == handled + dead, "{accepted} accepted, {handled} handled, {dead} dead");
    must!(turns == handled, "{turns} turns ran, and {handled} were counted");
    must!(out_of_order == 0, "{out_of_order} tells ran twice or out of order");
    must!(refused == 0 || policy == Overflow::Reject, "{refused} tells were refused");
    let drops = matches!(policy, Overflow::DropOldest | Overflow::DropNewest);
    must!(dead == 0 || drops, "{dead} tells were dropped");
    ensure!(deepest >= CAPACITY, "the mailbox never filled");
    ensure!(refused + dead > 0 || policy == Overflow::Wait, "the mailbox never overflowed");
    Ok((growth, dead))
}

pub(crate) async fn run(tells: u64) -> Result<String> {
    let (mut most_growth, mut all_dead) = (0, 0);
    for policy in [Overflow::Wait, Overflow::Reject, Overflow::DropOldest, Overflow::DropNewest] {
        let (growth, dead) = flood(policy, tells).await.with_context(|| format!("{policy:?}"))?;
        most_growth = most_growth.max(growth);
        all_dead += dead;
    }
    let kib = most_growth >> 10;
    Ok(format!("4 x {tells} tells, {all_dead} dead letters, heap at most +{kib} KiB"))
}
