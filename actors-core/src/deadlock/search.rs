//! Searching the graph of waits for a cycle, and choosing where to break it.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use super::{Awaited, Wait};
use crate::{
    ErrorKind,
    answer::Progress,
    dispatch::Mode,
    error::Fault,
    observe::{Count, count},
    sync::Mutex,
    vitals::{Activity, Flag, event},
};

/// Held while a cycle is checked and broken, so that two who find the same one fail only one call.
static BREAKING: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);

/// The turns of an actor that hold up a wait on it. Its exclusive turn always does.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Blockers {
    OnlyExclusive,
    /// The turn that handles the call.
    AndTurn(Activity),
    /// Interleaved turns keep a queued call from starting.
    AndInterleaved,
    All,
}

impl Blockers {
    fn of(wait: &Wait) -> Self {
        match &wait.awaited {
            Awaited::Answer { channel, .. } => match channel.unanswered() {
                Some(Progress::Started(turn)) => Self::AndTurn(turn),
                Some(Progress::Queued) => Self::AndInterleaved,
                _ => Self::OnlyExclusive,
            },
            Awaited::Room(_) | Awaited::Start => Self::OnlyExclusive,
            Awaited::Stop(_) | Awaited::End => Self::All,
        }
    }

    fn include(self, wait: &Wait) -> bool {
        !wait.mode.overlaps()
            || match self {
                Self::OnlyExclusive => false,
                Self::AndTurn(turn) => wait.turn == turn,
                Self::AndInterleaved => wait.mode == Mode::Interleaved,
                Self::All => true,
            }
    }
}

pub(super) fn break_cycles_through(closing: &Arc<Wait>) {
    while let Some(cycle) = find_cycle(closing) {
        let _breaking = BREAKING.lock();
        let still_there =
            links(&cycle).all(|(wait, next)| Blockers::of(wait).include(next) && wait.holds());
        if still_there && !let_a_call_go_first(&cycle) && !break_a_wait(&cycle) {
            return;
        }
    }
}

/// Each wait with the one that holds it up.
fn links(cycle: &[Arc<Wait>]) -> impl Iterator<Item = (&Arc<Wait>, &Arc<Wait>)> {
    cycle.iter().zip(cycle.iter().cycle().skip(1))
}

/// A shortest cycle that starts with `closing`.
fn find_cycle(closing: &Arc<Wait>) -> Option<Vec<Arc<Wait>>> {
    if !closing.holds() {
        return None;
    }
    // Breadth first. Each wait comes with the index of the one that led to it.
    let mut reached = vec![(Arc::clone(closing), 0)];
    let mut expanded = HashSet::new();
    let mut index = 0;
    while let Some((wait, _)) = reached.get(index) {
        let (target, blockers) = (&wait.target, Blockers::of(wait));
        if target.flags().has(Flag::WAITS) && expanded.insert((target.id(), blockers)) {
            let waits = target.rare().waits.0.lock();
            let next = waits.iter().map(|(_, (_, wait))| wait).filter(|it| blockers.include(it));
            let next: Vec<_> = next.cloned().collect();
            drop(waits);
            if next.iter().any(|wait| Arc::ptr_eq(wait, closing)) {
                let back =
                    std::iter::successors(Some(index), |&at| (at > 0).then(|| reached[at].1));
                let mut cycle: Vec<_> = back.map(|at| Arc::clone(&reached[at].0)).collect();
                cycle.reverse();
                return Some(cycle);
            }
            reached.extend(next.into_iter().filter(|wait| wait.holds()).map(|wait| (wait, index)));
        }
        index += 1;
    }
    None
}

/// A queued interleaved call that only interleaved turns hold up can run beside them.
fn let_a_call_go_first(cycle: &[Arc<Wait>]) -> bool {
    links(cycle).any(|(wait, next)| {
        let Awaited::Answer { channel, interleaved: true } = &wait.awaited else { return false };
        let hurried = next.mode == Mode::Interleaved && channel.mark(Progress::Urgent);
        if hurried {
            wait.target.signal(Flag::URGENT);
        }
        hurried
    })
}

/// Fails a call that has not started, or else resolves a `stop()` or `started()` early.
fn break_a_wait(cycle: &[Arc<Wait>]) -> bool {
    let description = describe(cycle);
    let fault = Fault::not_run(ErrorKind::Deadlock).because(description.clone());
    let unstarted_call = cycle.iter().find(|wait| match &wait.awaited {
        Awaited::Answer { channel, .. } => channel.mark(Progress::Refused),
        awaited => matches!(awaited, Awaited::Room(_)),
    });
    let breakable = |wait: &&Arc<Wait>| matches!(wait.awaited, Awaited::Stop(_) | Awaited::Start);
    let victim = unstarted_call.or_else(|| cycle.iter().find(breakable));
    count(Count::Deadlock, cycle[0].waiter.type_name(), cycle[0].waiter.name_of(cycle[0].turn));
    event!(warn, cycle[0].waiter, cycle = description, broken = victim.is_some(), "deadlock");
    let Some(victim) = victim else { return false };
    victim.verdict.get_or_init(|| fault.clone());
    match &victim.awaited {
        Awaited::Answer { channel, .. } => channel.release(Some(fault)),
        Awaited::Room(number) => victim.target.door().wake_in_line(*number),
        Awaited::Start | Awaited::Stop(_) | Awaited::End => victim.target.wake_awaiters(),
    }
    true
}

/// `A #1 in `ping` -> B #2 in `pong` -> A #1`
fn describe(cycle: &[Arc<Wait>]) -> String {
    let steps =
        cycle.iter().map(|it| format!("{:?} in `{}`", it.waiter, it.waiter.name_of(it.turn)));
    steps.chain([format!("{:?}", cycle[0].waiter)]).collect::<Vec<_>>().join(" -> ")
}
