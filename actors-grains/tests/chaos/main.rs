//! Grains that call each other, among random feeds, overlapping turns, failures and passivations.
//!
//! Each accepted message must be handled once or be a dead letter, each change must be stored or be
//! counted as undone, and each stop and the shutdown must end.

#[path = "../../../actors-core/tests/lifecycle/chaos/job.rs"]
mod job;
#[path = "../../../actors-core/tests/lifecycle/chaos/ledger.rs"]
mod ledger;
mod member;
#[allow(dead_code, reason = "shared with another test binary")]
#[path = "../grains/rig.rs"]
mod rig;
mod tally;

use std::{collections::HashSet, sync::Mutex};

use actors_core::__private::telemetry::Count;
use actors_grains::prelude::*;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    job::{ACTORS, Deed, Dice},
    ledger::Origin,
    member::{GROUP, Group, IDLE_TIMEOUT, Member, MemberHandle},
    rig::*,
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Weather {
    Calm,
    /// Turns fail, but none that has changed the state.
    Harmless,
    /// Any turn may fail, as may writes, and grains are killed.
    Rough,
}

async fn stored(store: &Rig, index: usize) -> HashSet<usize> {
    let record = store.record("member", &index.to_string()).await;
    let last = record.and_then(|(_, data)| rmp_serde::from_slice(&data).unwrap());
    std::iter::successors(last, |id| ledger::entry(*id, |it| it.written_after)).collect()
}

async fn stop(index: usize, member: MemberHandle, store: Rig, weather: Weather) {
    let earlier = ledger::find(|it| it.to == index && it.origin == Origin::Told);
    timeout(secs(20), member.stop()).await.expect("a stop ends");
    let stored = stored(&store, index).await;
    for id in earlier {
        let entry = ledger::entry(id, |it| it.clone());
        let is_saved = !entry.has_written || stored.contains(&id) || weather == Weather::Rough;
        assert!(entry.is_dropped && is_saved, "a stop ended before {id}: {entry:?}");
    }
}

async fn assert_stored_or_counted(store: &Rig, weather: Weather) {
    let mut kept = HashSet::new();
    for index in 0..ACTORS {
        kept.extend(stored(store, index).await);
    }
    let mut lost = ledger::find(|it| it.has_written);
    lost.retain(|id| !kept.contains(id));
    let entries: Vec<_> = lost.iter().map(|id| (id, ledger::entry(*id, |it| it.clone()))).collect();
    assert!(weather == Weather::Rough || lost.is_empty(), "changes were lost: {entries:?}");
    assert!(entries.iter().all(|it| !it.1.is_answered), "an answer was undone: {entries:?}");
    // A turn that undoes its own change is reported as a failure.
    let blameless = entries.iter().filter(|it| !it.1.has_failed).count();
    let undone = tally::of(Count::UndoneTurn) as usize;
    assert!((blameless..=lost.len()).contains(&undone), "{undone} undone turns for {entries:?}");
}

async fn run(seed: u64) {
    let weather = [Weather::Calm, Weather::Harmless, Weather::Rough][seed as usize % 3];
    let mut dice = Dice::new(seed, weather > Weather::Calm);
    let (stops, is_crowded) = (dice.rng.bool(), dice.rng.u8(..4) == 0);
    let only_idles = !stops && !is_crowded && !dice.has(Deed::Stop);
    GROUP.set(Group { may_spoil: weather == Weather::Rough, only_idles, serving: 0 });
    tally::reset();
    let (store, theirs) = (Rig::default(), Mutex::new(dice.fork()));
    if dice.rng.bool() {
        store.slow_down(Op::Write, dice.millis(5));
        store.slow_down(Op::Claim, dice.millis(2));
    }
    let builder = Silo::builder()
        .store(store.clone())
        .idle_timeout(IDLE_TIMEOUT)
        .max_active(if is_crowded { 1 } else { ACTORS })
        .grain::<Member>(move |last, cx| Member::new(last, cx, theirs.lock().unwrap().fork()));
    let silo = builder.start().await.unwrap();

    let mut callers = JoinSet::new();
    for _ in 0..dice.rng.u8(10..60) {
        let (to, mut theirs) = (dice.rng.usize(..ACTORS), dice.fork());
        let member = silo.grain::<Member>(to.to_string());
        match dice.rng.u8(..100) {
            0..8 if stops => drop(callers.spawn(stop(to, member, store.clone(), weather))),
            8..11 if weather == Weather::Rough => drop(member.kill()),
            11..13 if weather == Weather::Rough => store.next(Op::Write, Mishap::Fail),
            13..16 => sleep(IDLE_TIMEOUT * 2).await,
            16..40 => sleep(dice.millis(10)).await,
            _ => drop(callers.spawn(async move { theirs.send::<Member>(to, &member).await })),
        }
    }
    // Half of the shutdowns begin in the midst of the calls and stops.
    if dice.rng.bool() {
        std::mem::take(&mut callers).join_all().await;
    }
    GROUP.with_borrow_mut(|group| group.only_idles = false);
    let outcome = timeout(secs(31), silo.shutdown()).await.expect("a shutdown ends");
    timeout(secs(1), callers.join_all()).await.expect("no caller outlasts the silo");

    assert!(outcome.is_ok() || weather == Weather::Rough, "{outcome:?}");
    assert_eq!(tally::of(Count::ShutdownKill), 0, "{outcome:?}");
    ledger::assert_balanced(tally::of(Count::DeadLetter));
    assert_stored_or_counted(&store, weather).await;
    if weather == Weather::Calm {
        ledger::assert_whole();
        assert_eq!(GROUP.with_borrow(|group| group.serving), 0, "a stop hook was skipped");
    }
}

#[test]
fn every_message_and_change_is_kept_or_counted_and_every_stop_ends() {
    ledger::for_each_seed(0..240, run);
}
