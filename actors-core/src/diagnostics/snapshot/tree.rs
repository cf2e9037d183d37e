//! A snapshot as text.

use std::{collections::BTreeMap, fmt};

use super::{ActorSnapshot, Snapshot};
use crate::{
    ActorId,
    cell::{Parent, SupervisorKind},
};

enum Row<'a> {
    Supervisor(SupervisorKind),
    Actor(&'a ActorSnapshot),
}

/// One line for each actor, supervisor and group, indented under what it belongs to.
impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut children = BTreeMap::<Option<ActorId>, BTreeMap<ActorId, Row<'_>>>::new();
        for actor in &self.actors {
            let (mut id, mut row, mut parent) =
                (actor.id, Row::Actor(actor), actor.parent.as_ref());
            while let Some(Parent::Supervisor(supervisor)) = parent {
                children.entry(Some(supervisor.id)).or_default().insert(id, row);
                (id, row) = (supervisor.id, Row::Supervisor(supervisor.kind));
                parent = supervisor.parent.as_ref();
            }
            // A parent may have ended while the snapshot was taken.
            let parent = parent.map(Parent::id).filter(|id| self.get(*id).is_some());
            children.entry(parent).or_default().insert(id, row);
        }
        let under = |parent, depth| {
            let rows = children.get(&parent).into_iter().flatten().rev();
            rows.map(move |(id, row)| (depth, *id, row))
        };
        let mut rest: Vec<_> = under(None, 0).collect();
        while let Some((depth, id, row)) = rest.pop() {
            write!(f, "{:1$}", "", 2 * usize::min(depth, 64))?;
            match row {
                Row::Supervisor(SupervisorKind::Supervisor(strategy)) => {
                    writeln!(f, "Supervisor {id} ({strategy:?})")?
                }
                Row::Supervisor(SupervisorKind::Group) => writeln!(f, "Group {id}")?,
                Row::Actor(actor) => writeln!(f, "{actor}")?,
            }
            rest.extend(under(Some(id), depth + 1));
        }
        Ok(())
    }
}

/// As in ``Till "north" #4: 12 queued, in `sell`, waiting for Stock #2``.
impl fmt::Display for ActorSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {} queued, ", self.label, self.id, self.mailbox_depth)?;
        match self.running {
            Some(handler) => write!(f, "in `{handler}`")?,
            None if self.is_restarting => f.write_str("restarting")?,
            None => f.write_str("between turns")?,
        }
        for (index, (label, id)) in self.waits.iter().enumerate() {
            write!(f, "{} {label} {id}", if index == 0 { ", waiting for" } else { " and" })?;
        }
        if let Some(holder) = &self.lock_holder {
            write!(f, ", locked by transaction {holder}")?;
        }
        match &self.lock_waiters[..] {
            [] => Ok(()),
            [only] => write!(f, ", wanted by transaction {only}"),
            [next, rest @ ..] => {
                write!(f, ", wanted by transaction {next} and {} more", rest.len())
            }
        }
    }
}
