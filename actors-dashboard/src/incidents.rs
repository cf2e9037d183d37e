//! The latest failures, dead letters, blocked turns and deadlocks.

use std::collections::{BTreeMap, VecDeque};

use actors_core::__private::telemetry::{Incident, IncidentKind};
use serde_json::{Value, json};

use crate::history::Place;

/// For each kind and place, so that a flood at one hides nothing at another.
const MOST_KEPT: usize = 10;
/// At one place in one second, only this many are kept as text. The rest are counted with the last.
const MOST_PER_SECOND: usize = 3;
const LONGEST_TEXT: usize = 2000;

struct Entry {
    /// In seconds since the Unix epoch.
    time: f64,
    name: Option<String>,
    cause: String,
    count: u64,
}

#[derive(Default)]
pub(crate) struct Incidents(BTreeMap<(IncidentKind, Place), VecDeque<Entry>>);

fn shorten(text: String) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

impl Incidents {
    fn entries(&mut self, incident: &Incident<'_>) -> &mut VecDeque<Entry> {
        self.0.entry((incident.kind, (incident.actor, incident.handler))).or_default()
    }

    /// If it is part of a flood, counts it and says so.
    pub(crate) fn count_repeat(&mut self, incident: &Incident<'_>, now: f64) -> bool {
        let entries = self.entries(incident);
        let is_flood =
            entries.get(MOST_PER_SECOND - 1).is_some_and(|entry| (now - entry.time).abs() < 1.0);
        if is_flood {
            entries[0].count += 1;
        }
        is_flood
    }

    pub(crate) fn add(
        &mut self,
        incident: &Incident<'_>,
        (name, cause): (Option<String>, String),
        time: f64,
    ) {
        let entries = self.entries(incident);
        entries.truncate(MOST_KEPT - 1);
        entries.push_front(Entry {
            time,
            name: name.map(shorten),
            cause: shorten(cause),
            count: 1,
        });
    }

    /// The latest first.
    pub(crate) fn list(&self) -> Vec<Value> {
        let all = self
            .0
            .iter()
            .flat_map(|(place, entries)| entries.iter().map(move |entry| (place, entry)));
        let mut all = Vec::from_iter(all);
        all.sort_by(|(_, one), (_, other)| other.time.total_cmp(&one.time));
        let describe = |((kind, (actor, handler)), entry): (&(_, Place), &Entry)| {
            let kind = match kind {
                IncidentKind::Failure => "failure",
                IncidentKind::DeadLetter => "dead_letter",
                IncidentKind::BlockedTurn => "blocked_turn",
                IncidentKind::Deadlock => "deadlock",
            };
            let Entry { time, name, cause, count } = entry;
            json!({
                "kind": kind, "time": time, "actor": actor, "handler": handler,
                "name": name, "cause": cause, "count": count,
            })
        };
        all.into_iter().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_and_pushes_out_no_other_incident() {
        let mut incidents = Incidents::default();
        let mut report = |handler, time| {
            let describe = &|| (None, "é".repeat(5000));
            let incident =
                Incident { kind: IncidentKind::Failure, actor: "Till", handler, describe };
            if !incidents.count_repeat(&incident, time) {
                incidents.add(&incident, describe(), time);
            }
        };
        report("open", 0.0);
        (1..=100).for_each(|second| (0..1000).for_each(|_| report("sell", second.into())));

        let list = incidents.list();
        assert_eq!(
            (list.len(), &list[0]["count"], &list[10]["handler"]),
            (11, &json!(998), &json!("open"))
        );
        assert_eq!(list[0]["cause"].as_str().unwrap().chars().count(), 2001);
    }
}
