//! Searching the graph of waits for a cycle.

use std::{collections::HashSet, sync::Arc};

use super::rank;
use crate::{
    cell::{
        reply_channel::Progress,
        waits::{Awaited, Group, Wait},
    },
    config::Mode,
};

/// How many of an actor's waits for one other are tried before its whole list is read.
const SHORTCUTS: usize = 8;

/// Which cycles count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    /// Those in which no reply can come by itself.
    Certain,
    /// Those whose waits were all there in this epoch.
    UpTo(u64),
}

impl Scope {
    /// Whether `next`, a wait of the target of `wait`, holds that up.
    pub(super) fn links(self, wait: &Wait, next: &Wait) -> bool {
        let groups = Group::all_of(next);
        blockers(wait).any(|group| groups.contains(&group)) && self.admits(wait, next)
    }

    fn admits(self, wait: &Wait, next: &Wait) -> bool {
        match self {
            Self::All => true,
            Self::Certain => is_certain(wait, next),
            Self::UpTo(epoch) => next.epoch <= epoch,
        }
    }
}

/// The waits of an actor that hold up a wait on it. Those of its exclusive turn always do.
fn blockers(wait: &Wait) -> impl Iterator<Item = Group> + use<> {
    let overlapping = match &wait.awaited {
        Awaited::Reply { channel, .. } => match channel.unanswered() {
            Some(Progress::Started(turn)) => [Some(Group::OfTurn(turn)), None],
            // Interleaved turns keep a queued call from starting.
            Some(Progress::Queued) => [Some(Group::OfInterleavedTurns), None],
            _ => [None; 2],
        },
        Awaited::Room(_) | Awaited::Start => [None; 2],
        Awaited::Stop(_) | Awaited::End => {
            [Some(Group::OfInterleavedTurns), Some(Group::OfReentrantTurns)]
        }
    };
    std::iter::once(Group::OfExclusiveTurn).chain(overlapping.into_iter().flatten())
}

/// False if `wait` may be answered while `next` goes on: any task can send a `Reply`, and a reentrant
/// turn runs beside the others until it needs the state.
pub(super) fn is_certain(wait: &Wait, next: &Wait) -> bool {
    let Awaited::Reply { channel, .. } = &wait.awaited else { return true };
    let Some(Progress::Started(turn)) = channel.unanswered() else { return true };
    let runs_beside = turn != next.turn && wait.target.mode_of(turn) == Some(Mode::Reentrant);
    !runs_beside && !wait.target.opens_reply(turn)
}

/// Each wait with the one that holds it up.
pub(super) fn links(cycle: &[Arc<Wait>]) -> impl Iterator<Item = (&Arc<Wait>, &Arc<Wait>)> {
    cycle.iter().zip(cycle.iter().cycle().skip(1))
}

/// A shortest cycle that starts with `closing`.
pub(super) fn find_cycle(closing: &Arc<Wait>, scope: Scope) -> Option<Vec<Arc<Wait>>> {
    if !closing.holds() {
        return None;
    }
    // Breadth first. Each wait comes with the index of the one that led to it.
    let mut reached = vec![(Arc::clone(closing), 0)];
    let (mut expanded, mut read) = (HashSet::new(), 0);
    for index in 0.. {
        let Some(wait) = reached.get(index).map(|(wait, _)| Arc::clone(wait)) else { break };
        let target = &wait.target;
        if !target.is_waiting() || rank::cannot_reach(target, &closing.waiter) {
            continue;
        }
        if closes(&wait, closing, scope) {
            return Some(path(&reached, index));
        }
        if let Some(last) = shortcut(&wait, closing, scope) {
            return Some([path(&reached, index), vec![last]].concat());
        }
        for group in blockers(&wait) {
            let key = (Arc::as_ptr(target), group);
            if expanded.contains(&key) {
                continue;
            }
            let mut next = target.cold().waits.list.lock().select(group, usize::MAX);
            let listed = next.len();
            read += listed;
            next.retain(|next| scope.admits(&wait, next));
            // What this wait is not certain to need, another may be.
            if scope != Scope::Certain || next.len() == listed {
                expanded.insert(key);
            }
            reached.extend(next.into_iter().filter(|next| next.holds()).map(|next| (next, index)));
        }
    }
    rank::remember(closing, read);
    None
}

fn closes(wait: &Wait, closing: &Wait, scope: Scope) -> bool {
    Arc::ptr_eq(&wait.target, &closing.waiter) && scope.links(wait, closing)
}

/// A wait between `wait` and `closing`. It spares many calls back to one actor its whole list each.
fn shortcut(wait: &Wait, closing: &Wait, scope: Scope) -> Option<Arc<Wait>> {
    let mut list = Some(wait.target.cold().waits.list.lock()).filter(|list| list.is_long())?;
    let back = list.select(Group::for_target(&closing.waiter), SHORTCUTS);
    drop(list);
    back.into_iter()
        .find(|next| scope.links(wait, next) && next.holds() && closes(next, closing, scope))
}

fn path(reached: &[(Arc<Wait>, usize)], last: usize) -> Vec<Arc<Wait>> {
    let back = std::iter::successors(Some(last), |&at| (at > 0).then(|| reached[at].1));
    let mut path: Vec<_> = back.map(|at| Arc::clone(&reached[at].0)).collect();
    path.reverse();
    path
}
