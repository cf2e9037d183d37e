//! Judges whether a history is strictly serializable.
//!
//! Every write adds a new id to a list, and every read gives a whole list. So the lists at the end give the order of
//! each grain's writes, and each read shows just which of them it came after. The history is strictly serializable
//! if these orders, and that of real time, together have no cycle.

mod graph;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use self::graph::Graph;
use crate::{Operation, Outcome, Style, operation::MESSAGE};

/// One run of an operation. The times are from one clock, which never gives the same twice.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Entry {
    pub operation: Operation,
    pub began: u64,
    pub ended: u64,
    pub outcome: Outcome,
}

/// What a history had in it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Figures {
    pub committed: usize,
    pub aborted: usize,
    pub failed: usize,
    pub unknown: usize,
    pub plain_calls: usize,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { committed, aborted, failed, unknown, plain_calls } = self;
        write!(
            f,
            "transactions: {committed} committed, {aborted} aborted, {failed} failed, {unknown} unknown; "
        )?;
        write!(f, "{plain_calls} plain calls")
    }
}

/// Each list by its key, once nothing is under way any more.
type Lists = BTreeMap<u64, Vec<u64>>;

/// Gives one entry for each operation, with the best that any of its runs has learned.
fn merge_repeats(history: &[Entry]) -> Result<Vec<Entry>, String> {
    let mut merged = BTreeMap::<u64, Entry>::new();
    for entry in history {
        let known = merged.entry(entry.operation.id).or_insert_with(|| entry.clone());
        known.began = known.began.min(entry.began);
        match (&known.outcome, &entry.outcome) {
            (Outcome::Committed(one), Outcome::Committed(other)) if one != other => {
                return Err(format!(
                    "two runs of {} got {one:?} and {other:?}",
                    entry.operation.id
                ));
            }
            (Outcome::Committed(_), Outcome::Committed(_)) => {
                known.ended = known.ended.min(entry.ended)
            }
            (_, Outcome::Committed(_)) | (Outcome::Failed(_), Outcome::Unknown(_)) => {
                (known.outcome, known.ended) = (entry.outcome.clone(), entry.ended);
            }
            _ => {}
        }
    }
    Ok(merged.into_values().collect())
}

/// Each key that the operation adds to, with the id that it adds.
fn writes(operation: &Operation) -> impl Iterator<Item = (u64, u64)> {
    let Operation { id, accesses, .. } = operation;
    let added = accesses.iter().filter(|access| access.adds).map(|access| (access.key, *id));
    added.chain(accesses.iter().filter_map(move |access| Some((access.sends_to?, id | MESSAGE))))
}

/// Checks that each operation has had all of its effects or none, as its caller was told, and that there are no others.
fn check_effects(entries: &[Entry], lists: &Lists) -> Result<(), String> {
    let mut unexplained = BTreeSet::new();
    for (key, id) in lists.iter().flat_map(|(key, ids)| ids.iter().map(move |id| (*key, *id))) {
        if !unexplained.insert((key, id)) {
            return Err(format!("{id} took effect twice in list {key}"));
        }
    }
    for Entry { operation, outcome, .. } in entries {
        let (made, missing): (Vec<_>, Vec<_>) =
            writes(operation).partition(|write| unexplained.remove(write));
        let fault = match outcome {
            _ if !made.is_empty() && !missing.is_empty() => "half a transaction",
            Outcome::Committed(_) if !missing.is_empty() => "a lost update",
            Outcome::Aborted(_) | Outcome::Failed(_) if !made.is_empty() => {
                "an effect of what was not committed"
            }
            _ => continue,
        };
        return Err(format!(
            "{fault}: {} wrote {made:?} and not {missing:?}, after {outcome:?}",
            operation.id
        ));
    }
    unexplained.first().map_or(Ok(()), |(key, id)| Err(format!("nobody added {id} to list {key}")))
}

/// Puts the operation after the last write that each of its reads saw, and before the next.
fn order_reads(graph: &mut Graph, entry: &Entry, lists: &Lists) -> Result<(), String> {
    let (Outcome::Committed(seen) | Outcome::Aborted(seen)) = &entry.outcome else { return Ok(()) };
    let id = entry.operation.id;
    for (access, seen) in entry.operation.accesses.iter().zip(seen) {
        let (key, list) = (access.key, lists.get(&access.key).map_or(&[][..], Vec::as_slice));
        let before = if access.adds { seen.strip_suffix(&[id]) } else { Some(&seen[..]) };
        let Some(before) = before.filter(|before| list.starts_with(before)) else {
            return Err(format!(
                "a dirty read or a lost update: {id} saw {seen:?} of list {key}, which is {list:?}"
            ));
        };
        if let Some(last) = before.last() {
            graph.order(*last, id, "was seen by");
        }
        if let Some(next) = list.get(before.len()).filter(|next| **next != id) {
            graph.order(id, *next, "did not see");
        }
    }
    graph.note_end(id, entry.ended);
    Ok(())
}

/// Checks a history against the lists that it has left.
///
/// # Errors
///
/// With the first violation, in words that begin "not serializable".
pub fn check(history: &[Entry], lists: &Lists) -> Result<Figures, String> {
    let judge = || {
        let (entries, mut graph) = (merge_repeats(history)?, Graph::default());
        check_effects(&entries, lists)?;
        for pair in lists.values().flat_map(|ids| ids.windows(2)) {
            graph.order(pair[0], pair[1], "wrote before");
        }
        for entry in &entries {
            graph.note_beginning(entry.operation.id, entry.began);
            for (_, message) in writes(&entry.operation).filter(|(_, id)| *id != entry.operation.id)
            {
                graph.order(entry.operation.id, message, "sent");
            }
            order_reads(&mut graph, entry, lists)?;
        }
        graph.find_cycle().map_or(Ok(entries), |cycle| Err(format!("a cycle: {cycle}")))
    };
    let (entries, mut figures) =
        (judge().map_err(|fault| format!("not serializable: {fault}"))?, Figures::default());
    for entry in entries {
        *match entry.outcome {
            _ if entry.operation.style == Style::Plain => &mut figures.plain_calls,
            Outcome::Committed(_) => &mut figures.committed,
            Outcome::Aborted(_) => &mut figures.aborted,
            Outcome::Failed(_) => &mut figures.failed,
            Outcome::Unknown(_) => &mut figures.unknown,
        } += 1;
    }
    Ok(figures)
}
