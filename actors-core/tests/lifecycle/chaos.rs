//! Actors that call each other, among random feeds, overlapping turns, failures and stops.
//!
//! Each accepted message must be handled once or be a dead letter, and each stop must end.

#[allow(dead_code, reason = "shared with the grains' tests")]
mod job;
#[allow(dead_code, reason = "shared with the grains' tests")]
mod ledger;
mod member;

use actors_core::prelude::*;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use self::{
    job::{ACTORS, Deed, Dice},
    ledger::Origin,
    member::{GROUP, Member, MemberHandle},
};
use crate::support::*;

/// In a calm run nothing fails, hangs or is killed, and no mailbox drops a message.
async fn spawn(
    index: usize,
    mut dice: Dice,
    is_calm: bool,
    root: Option<&Supervisor>,
) -> MemberHandle {
    let mut rng = dice.rng.fork();
    let options = Options::new()
        .mailbox([1, 4, 64][rng.usize(..3)])
        .overflow(POLICIES[rng.usize(..if is_calm { 2 } else { 3 })])
        .max_in_flight([1, 3, 64][rng.usize(..3)])
        .ask_timeout(ms(100))
        .stop_timeout(ms(if is_calm || rng.bool() { 5000 } else { 10 }));
    // A pool whose workers have all stopped themselves gives up its queue.
    let kinds = if is_calm && dice.has(Deed::Stop) { 3 } else { 4 };
    let may_hang = !is_calm && root.is_none() && rng.u8(..8) == 0;
    let dice = std::sync::Mutex::new(dice);
    let new = move || Member::new(index, dice.lock().unwrap().fork(), may_hang);
    let supervised = match rng.u8(u8::from(root.is_some())..kinds) {
        0 => return new().spawn_with(options),
        1 => Member::supervise(new),
        2 => Member::supervise(new).permanent().no_limit(),
        _ => Member::pool(2, new),
    };
    let supervised = supervised.options(options).backoff(ms(1), ms(10));
    match root {
        Some(root) => root.child(supervised).await.unwrap(),
        None => supervised.spawn(),
    }
}

async fn stop(index: usize, member: &MemberHandle) {
    let began = Instant::now();
    while timeout(ms(100), member.stop()).await.is_err() {
        assert!(began.elapsed() < ms(60_000), "the stop of {index} does not end");
        // A start that hangs is not ended while calls wait for it.
        if GROUP.with_borrow(|group| group.has_hung[index]) && counts(member).0 > 0 {
            member.kill().await;
        }
    }
}

async fn run(seed: u64) {
    let is_calm = seed.is_multiple_of(2);
    let mut dice = Dice::new(seed, !is_calm);
    // A sibling's restart cuts turns short.
    let strategies = [Strategy::OneForOne, Strategy::RestForOne, Strategy::OneForAll];
    let strategy = strategies[dice.rng.usize(..if is_calm { 1 } else { 3 })];
    let root = (dice.rng.u8(..3) == 0).then(|| Supervisor::new(strategy));
    GROUP.take();
    let mut members = Vec::new();
    for index in 0..ACTORS {
        members.push(spawn(index, dice.fork(), is_calm, root.as_ref()).await);
    }
    GROUP.with_borrow_mut(|group| group.handles = members.clone());

    let mut callers = JoinSet::new();
    for _ in 0..dice.rng.u8(10..60) {
        let (to, mut theirs) = (dice.rng.usize(..ACTORS), dice.fork());
        let member = members[to].clone();
        match dice.rng.u8(..100) {
            0 => drop(member.stop()),
            1 if !is_calm => drop(member.kill()),
            2..30 => sleep(dice.millis(10)).await,
            _ => drop(callers.spawn(async move { theirs.send::<Member>(to, &member).await })),
        }
    }
    if let Some(root) = root {
        assert!(within(60_000, root.stop()).await.killed().is_empty(), "a child did not stop");
    }
    // One by one, so that the others go on making work for it.
    for (index, member) in members.iter().enumerate() {
        stop(index, member).await;
    }
    within(1000, callers.join_all()).await;

    ledger::assert_balanced(members.iter().map(|member| counts(member).2).sum());
    if is_calm {
        ledger::assert_whole();
        assert_eq!(GROUP.with_borrow(|group| group.serving), 0, "a stop hook was skipped");
    }
    for (index, member) in members.iter().enumerate() {
        let turns = ledger::find(|it| it.to == index && it.turns > 0 && it.origin != Origin::Hook);
        let (queued, handled, _) = counts(member);
        assert!(queued == 0 && handled >= turns.len() as u64, "{:?}", member.stats());
        let reason = member.stopped().await;
        assert!(reason.is_normal() || !is_calm, "{reason}");
    }
}

#[test]
fn every_message_is_handled_once_or_counted_and_every_stop_ends() {
    ledger::for_each_seed(0..1000, run);
}
