//! Remembering what a long search found, so that the next need not repeat it.
//!
//! An actor's rank is never above that of an actor that it waits for. So nothing leads from an actor
//! back to one of a lower rank, and a search leaves it out. All ranks start at zero. A long search
//! that finds no cycle raises the ranks of all that lies ahead.
//!
//! Raising takes two steps, with no global lock. An actor's `claimed` rank is raised before its list
//! is read, and a turn reads it after it has listed a wait, so one of the two passes it on. The
//! `proven` rank follows when everything ahead has been claimed. A wait passes its rank on before it
//! searches. So for the wait of a cycle that is last to have done so, no `proven` rank in the cycle
//! is above its own `claimed` one, and its search leaves none of the cycle out.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use crate::cell::{
    ActorCell,
    waits::{Rank, Wait},
};

/// A search that reads fewer waits is cheap enough to repeat.
const LONG_SEARCH: usize = 32;

fn rank(actor: &ActorCell) -> &Rank {
    &actor.cold().waits.rank
}

/// Call once `wait` is listed, and before it searches.
#[inline]
pub(super) fn pass_on(wait: &Wait) {
    let own = rank(&wait.waiter).claimed.load(SeqCst);
    if own > 0 {
        raise(&wait.target, own);
    }
}

/// Whether it is known that no path of waits leads from `from` to `to`.
pub(super) fn cannot_reach(from: &ActorCell, to: &ActorCell) -> bool {
    rank(from).proven.load(SeqCst) > rank(to).claimed.load(SeqCst)
}

/// Call when the search from `wait` has read that many waits and found no cycle.
pub(super) fn remember(wait: &Wait, read: usize) {
    if read >= LONG_SEARCH {
        // The step grows with the search, so that small parts of the graph do not overtake large
        // ones. It is rounded, so that searches of about one length raise nothing twice.
        let step = read.next_power_of_two() as u64;
        raise(&wait.target, rank(&wait.waiter).claimed.load(SeqCst) + step);
    }
}

#[inline(never)]
fn raise(first: &Arc<ActorCell>, to: u64) {
    let is_lower = |actor: &ActorCell| rank(actor).proven.load(SeqCst) < to;
    if !is_lower(first) {
        return;
    }
    let (mut ahead, mut seen) = (vec![Arc::clone(first)], HashSet::from([Arc::as_ptr(first)]));
    let mut index = 0;
    while let Some(actor) = ahead.get(index) {
        rank(actor).claimed.fetch_max(to, SeqCst);
        if actor.is_waiting() {
            let waits = actor.cold().waits.list.lock().all();
            let targets = waits.iter().map(|wait| &wait.target);
            ahead.extend(
                targets.filter(|cell| is_lower(cell) && seen.insert(Arc::as_ptr(cell))).cloned(),
            );
        }
        index += 1;
    }
    for actor in &ahead {
        rank(actor).proven.fetch_max(to, SeqCst);
    }
}
