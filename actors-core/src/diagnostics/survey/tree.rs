//! The supervision tree of a survey. Of many siblings of one type it shows a few, and counts the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::{Sample, Seen};
use crate::{
    ActorId, Strategy,
    cell::{ActorCell, Parent, SupervisorKind},
};

/// How many of a branch are shown, besides the stuck ones and their ancestors.
const MOST_SIBLINGS: usize = 5;
/// Likewise, of the whole tree.
const MOST_NODES: usize = 1000;
const DEEPEST: usize = 24;

/// The children of one parent that have one type.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Branch {
    /// The type's name, or `Supervisor` or `Group`.
    pub actor: &'static str,
    pub count: usize,
    pub shown: Vec<Node>,
}

/// An actor, a supervisor or a group.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Node {
    pub id: u64,
    /// `None` unless it is an actor.
    pub sample: Option<Sample>,
    /// `None` unless it is a supervisor.
    pub strategy: Option<Strategy>,
    pub children: Vec<Branch>,
}

#[derive(Clone, Copy)]
enum Member<'a> {
    Actor(Seen<'a>),
    Supervisor(SupervisorKind),
}

#[derive(Default)]
struct Siblings<'a> {
    count: usize,
    shown: Vec<(ActorId, Member<'a>)>,
}

#[derive(Default)]
pub(super) struct Tree<'a> {
    branches: BTreeMap<(Option<ActorId>, &'static str), Siblings<'a>>,
    supervisors: BTreeSet<ActorId>,
    actors_with_children: BTreeMap<ActorId, Seen<'a>>,
    /// The stuck actors and their ancestors.
    needed: BTreeSet<ActorId>,
    nodes: usize,
}

fn parent_of(cell: &ActorCell) -> Option<&Parent> {
    cell.cold_if_any()?.parent.get()
}

impl<'a> Tree<'a> {
    fn siblings(&mut self, parent: Option<&Parent>, member: Member<'_>) -> &mut Siblings<'a> {
        let type_name = match member {
            Member::Actor(seen) => seen.cell.type_name(),
            Member::Supervisor(kind) => kind.type_name(),
        };
        self.branches.entry((parent.map(Parent::id), type_name)).or_default()
    }

    /// Adds an actor, and the supervisors above it that are new.
    pub(super) fn add(&mut self, seen: Seen<'a>) {
        let (mut id, mut member, mut parent) = (seen.cell.id(), Member::Actor(seen), None);
        // A grain has no parent, and looking would cost a cache miss for each.
        if !seen.cell.is_hosted() {
            parent = parent_of(seen.cell);
            if seen.cell.cold_if_any().is_some_and(|cold| cold.children.lock().is_some()) {
                self.actors_with_children.insert(id, seen);
            }
        }
        loop {
            let siblings = self.siblings(parent, member);
            siblings.count += 1;
            if siblings.shown.len() < MOST_SIBLINGS {
                siblings.shown.push((id, member));
            }
            let Some(Parent::Supervisor(supervisor)) = parent else { return };
            if !self.supervisors.insert(supervisor.id) {
                return;
            }
            (id, member) = (supervisor.id, Member::Supervisor(supervisor.kind));
            parent = supervisor.parent.as_ref();
        }
    }

    fn show_with_ancestors(&mut self, seen: Seen<'a>) {
        let (mut id, mut member) = (seen.cell.id(), Member::Actor(seen));
        let mut parent = parent_of(seen.cell);
        while self.needed.insert(id) {
            let shown = &mut self.siblings(parent, member).shown;
            if shown.iter().all(|(other, _)| *other != id) {
                shown.push((id, member));
            }
            (id, member, parent) = match parent {
                Some(Parent::Supervisor(it)) => {
                    (it.id, Member::Supervisor(it.kind), it.parent.as_ref())
                }
                Some(Parent::Actor(id)) => match self.actors_with_children.get(id) {
                    Some(seen) => (*id, Member::Actor(*seen), parent_of(seen.cell)),
                    None => return,
                },
                None => return,
            };
        }
    }

    pub(super) fn finish(mut self, stuck: &[Seen<'a>]) -> Vec<Branch> {
        for seen in stuck {
            self.show_with_ancestors(*seen);
        }
        self.take_branches(None, 0)
    }

    fn take_branches(&mut self, parent: Option<ActorId>, depth: usize) -> Vec<Branch> {
        let mut branches = Vec::new();
        while let Some((&key, _)) = self.branches.range((parent, "")..).next()
            && key.0 == parent
            && let Some(Siblings { count, mut shown }) = self.branches.remove(&key)
        {
            shown.retain(|(id, _)| {
                depth < DEEPEST && (self.nodes < MOST_NODES || self.needed.contains(id))
            });
            shown.sort_by_key(|(id, _)| *id);
            self.nodes += shown.len();
            let shown =
                shown.into_iter().map(|(id, member)| self.node(id, member, depth)).collect();
            branches.push(Branch { actor: key.1, count, shown });
        }
        branches
    }

    fn node(&mut self, id: ActorId, member: Member<'_>, depth: usize) -> Node {
        let (sample, strategy) = match member {
            Member::Actor(seen) => (Some(seen.sample()), None),
            Member::Supervisor(SupervisorKind::Supervisor(strategy)) => (None, Some(strategy)),
            Member::Supervisor(SupervisorKind::Group) => (None, None),
        };
        Node {
            id: id.number(),
            sample,
            strategy,
            children: self.take_branches(Some(id), depth + 1),
        }
    }
}
