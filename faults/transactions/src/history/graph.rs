//! Which operations must come before which.

use std::collections::{BTreeMap, BTreeSet};

/// Real time is a chain of moments, so that it takes an edge for each operation and not for each pair.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Operation(u64),
    Moment(u64),
}

#[derive(Default)]
pub(super) struct Graph {
    /// Those that must come before each, and why.
    earlier: BTreeMap<Node, Vec<(Node, &'static str)>>,
    moments: BTreeSet<u64>,
}

impl Graph {
    fn add(&mut self, first: Node, second: Node, why: &'static str) {
        self.earlier.entry(second).or_default().push((first, why));
    }

    pub(super) fn order(&mut self, first: u64, second: u64, why: &'static str) {
        self.add(Node::Operation(first), Node::Operation(second), why);
    }

    pub(super) fn note_beginning(&mut self, id: u64, time: u64) {
        self.moments.insert(time);
        self.add(Node::Moment(time), Node::Operation(id), "");
    }

    pub(super) fn note_end(&mut self, id: u64, time: u64) {
        self.moments.insert(time);
        self.add(Node::Operation(id), Node::Moment(time), "ended before the start of");
    }

    /// Describes one, if there is any.
    pub(super) fn find_cycle(mut self) -> Option<String> {
        for pair in Vec::from_iter(self.moments.clone()).windows(2) {
            self.add(Node::Moment(pair[0]), Node::Moment(pair[1]), "");
        }
        let (mut finished, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for start in self.earlier.keys() {
            // Each node comes before the one beneath it, for the reason given. The number counts its edges so far.
            let mut path = vec![(*start, "", 0)];
            while let Some((node, _, followed)) = path.last_mut() {
                on_path.insert(*node);
                let edges = self.earlier.get(node).filter(|_| !finished.contains(node));
                let Some(&(first, why)) = edges.and_then(|edges| edges.get(*followed)) else {
                    on_path.remove(node);
                    finished.insert(*node);
                    path.pop();
                    continue;
                };
                *followed += 1;
                path.push((first, why, 0));
                if on_path.contains(&first) {
                    let cycle = &path[path.iter().position(|step| step.0 == first)? + 1..];
                    let steps = cycle.iter().rev().filter_map(|step| match step {
                        (Node::Operation(id), why, _) => Some(format!("{id} {why}")),
                        (Node::Moment(_), ..) => None,
                    });
                    return Some(format!("{} the first", Vec::from_iter(steps).join(" ")));
                }
            }
        }
        None
    }
}
