//! Commits in words, with their MessagePack decoded.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, UNIX_EPOCH},
};

use actors_grains::{
    __private::simulation::read_message,
    store::{
        GrainId, Record, ReminderChange,
        groups::{Change, Group, NewMessage, RecordChange},
    },
};

/// A longer value is cut, and ends in a hash, so that two runs can still be told apart.
const LONGEST_VALUE: usize = 100;
/// The most messages, rows or grains that a line lists.
const MOST_LISTED: usize = 4;

pub(crate) struct GrainName<'a>(pub(crate) &'a GrainId);

impl fmt::Display for GrainName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // In quotes, as turns and errors have it.
        write!(f, "{} \"{}\"", self.0.kind(), value(self.0.key()).trim_matches('"'))
    }
}

fn value(bytes: &[u8]) -> String {
    let decoded = rmpv::decode::read_value(&mut { bytes });
    shortened(decoded.map_or_else(|_| format!("{bytes:?}"), |value| value.to_string()), bytes)
}

/// Each is encoded as its name, and then a binary that holds its value.
fn arguments(bytes: &[u8]) -> String {
    let mut rest = bytes;
    let mut next = || rmpv::decode::read_value(&mut rest).ok();
    let values = std::iter::from_fn(|| Some(value(next().and_then(|_name| next())?.as_slice()?)));
    shortened(Vec::from_iter(values).join(", "), bytes)
}

fn shortened(text: String, bytes: &[u8]) -> String {
    let Some((end, _)) = text.char_indices().nth(LONGEST_VALUE) else { return text };
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    format!("{}… ({} bytes, hash {:08x})", &text[..end], bytes.len(), hasher.finish() as u32)
}

fn date(millis: i64) -> String {
    // The formatter fails on a date after the year 9999.
    let millis = millis.clamp(0, 253_402_300_799_999) as u64;
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis)).to_string()
}

pub(super) fn listed(items: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = items.len().saturating_sub(MOST_LISTED);
    items.take(MOST_LISTED).chain((more > 0).then(|| format!("and {more} more")))
}

pub(super) fn loaded(grain: &GrainId, record: Option<&Record>) -> String {
    let state = record.map(|record| format!("= {}", value(record.data())));
    format!("{} {}", GrainName(grain), state.unwrap_or("has no state yet".to_owned()))
}

pub(super) fn group(group: &Group) -> String {
    let is_alone = group.changes.len() == 1;
    let changes = group.changes.iter().map(|it| change(it, is_alone));
    let parts = changes.chain(listed(group.sends.iter().map(message)));
    Vec::from_iter(parts).join(", ")
}

fn change(change: &Change, is_alone: bool) -> String {
    let mut parts = Vec::new();
    match &change.record {
        RecordChange::Keep => {}
        RecordChange::Put(_, data) => parts.push(format!("= {}", value(data))),
        RecordChange::Delete => parts.push("clears its state".to_owned()),
    }
    if !change.consumed.is_empty() {
        parts.push(format!("consumes {} message(s)", change.consumed.len()));
    }
    parts.extend(listed(change.receipts.keys().map(|key| format!("keeps receipt {}", value(key)))));
    parts.extend(change.clears_tables.then(|| "clears its tables".to_owned()));
    for (name, table) in &change.tables {
        parts.extend(table.is_cleared.then(|| format!("clears {name}")));
        parts.extend(listed(table.rows.values().map(|row| match row {
            Some(row) => format!("{name}[{}] = {}", value(&row.key), value(&row.data)),
            None => format!("removes a row of {name}"),
        })));
    }
    let nothing = if is_alone { "fences earlier activations" } else { "is unchanged" };
    let what = if parts.is_empty() { nothing.into() } else { parts.join(", ") };
    format!("{} {what}", GrainName(&change.grain))
}

fn message(message: &NewMessage) -> String {
    let (handler, encoded) = read_message(&message.body).unwrap_or_default();
    let due =
        if message.is_delayed { format!(" at {}", date(message.time)) } else { String::new() };
    format!("sends {handler}({}) to {}{due}", arguments(encoded), GrainName(&message.to))
}

pub(super) fn reminder(change: &ReminderChange) -> String {
    let (grain, name) = (GrainName(change.grain()), change.name());
    match change.record() {
        Some(record) => format!("{grain} has reminder {name:?} due at {}", date(record.due())),
        None => format!("{grain} has no reminder {name:?} any more"),
    }
}
