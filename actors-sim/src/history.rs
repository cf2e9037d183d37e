//! What has happened in a run. Most entries are never read, so turns and commits are put into words only on demand.

mod commits;

use std::{collections::VecDeque, fmt, time::Duration};

use actors_grains::store::{GrainId, Record, ReminderChange, groups::Group};

pub(crate) use self::commits::GrainName;

/// Simulated milliseconds. As a point in time, they count from the start of the run.
pub(crate) type Millis = u64;

/// Of a longer history, this many entries are kept from its start, and as many from its end.
const KEPT: usize = 250_000;

/// Who did something, or suffered it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Silo(usize),
    Test,
}

pub(crate) enum Event {
    Turn { actor: &'static str, name: Option<Box<str>>, handler: &'static str },
    Load { grain: GrainId, state: Option<Record> },
    Commit { group: Group, is_made: bool },
    Reminder { change: ReminderChange, is_made: bool },
    Fault(String),
    Loss(String),
    Other(String),
}

pub(crate) struct Entry {
    pub(crate) at: Millis,
    pub(crate) subject: Subject,
    pub(crate) event: Event,
}

#[derive(Default)]
pub(crate) struct History {
    first: Vec<Entry>,
    left_out: usize,
    last: VecDeque<Entry>,
}

impl History {
    pub(crate) fn push(&mut self, entry: Entry) {
        if self.first.len() < KEPT {
            return self.first.push(entry);
        }
        if self.last.len() == KEPT {
            self.last.pop_front();
            self.left_out += 1;
        }
        self.last.push_back(entry);
    }

    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.first.iter().chain(&self.last)
    }

    pub(crate) fn lines(&self) -> impl DoubleEndedIterator<Item = String> {
        let gap = (self.left_out > 0).then(|| format!("({} lines are left out)", self.left_out));
        let first = self.first.iter().map(Entry::to_string);
        first.chain(gap).chain(self.last.iter().map(Entry::to_string))
    }
}

/// Rounded up. What is too long to count is for ever.
pub(crate) fn millis(span: Duration) -> Millis {
    span.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(Millis::MAX)
}

/// The first few in alphabetical order.
pub(crate) fn some_of(mut names: Vec<String>) -> String {
    names.sort();
    Vec::from_iter(commits::listed(names.into_iter())).join(", ")
}

/// A point in time or a span, as a history shows it.
pub(crate) fn seconds(time: Millis) -> String {
    format!("{}.{:03} s", time / 1000, time % 1000)
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silo(silo) => f.pad(&format!("silo {silo}")),
            Self::Test => f.pad("test"),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, text) = match &self.event {
            Event::Turn { actor, name: None, handler } => ("turn", format!("{actor}: {handler}")),
            Event::Turn { actor, name: Some(name), handler } => {
                ("turn", format!("{actor} {name:?}: {handler}"))
            }
            Event::Load { grain, state } => ("load", commits::loaded(grain, state.as_ref())),
            Event::Commit { group, is_made: true } => ("commit", commits::group(group)),
            Event::Commit { group, is_made: false } => (
                "stale",
                format!("{}; the store has moved on, and refuses it", commits::group(group)),
            ),
            Event::Reminder { change, is_made } => {
                (if *is_made { "commit" } else { "stale" }, commits::reminder(change))
            }
            Event::Fault(text) => ("FAULT", text.clone()),
            Event::Loss(text) => ("LOST", text.clone()),
            Event::Other(text) => ("", text.clone()),
        };
        write!(f, "{:>11}  {:7} {label:6}  {text}", seconds(self.at), self.subject)
    }
}
