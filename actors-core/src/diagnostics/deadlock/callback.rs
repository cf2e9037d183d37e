//! Telling whether an actor's overlapping turns are waiting for the one that calls it.

use std::sync::Arc;

use crate::cell::{ActorCell, waits::Group};

/// The search gives up after this many actors, since it is made under overload.
const MOST_ACTORS: usize = 32;

/// Whether an overlapping turn of `callee` waits for `caller`, itself or through other actors.
pub(crate) fn is_callback(caller: &ActorCell, callee: &Arc<ActorCell>) -> bool {
    let groups = [Group::OfReentrantTurns, Group::OfInterleavedTurns, Group::OfExclusiveTurn];
    let mut reached = vec![Arc::clone(callee)];
    for index in 0..MOST_ACTORS {
        let Some(actor) = reached.get(index).cloned() else { break };
        let mut list = actor.cold().waits.list.lock();
        if !list.select(Group::for_target(caller), 1).is_empty() {
            return true;
        }
        let waits = groups.map(|group| list.select(group, MOST_ACTORS));
        drop(list);
        for wait in waits.iter().flatten() {
            if reached.len() < MOST_ACTORS
                && !reached.iter().any(|cell| Arc::ptr_eq(cell, &wait.target))
            {
                reached.push(Arc::clone(&wait.target));
            }
        }
    }
    false
}
