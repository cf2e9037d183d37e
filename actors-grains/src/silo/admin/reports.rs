//! What the admin API answers. All of it can be serialized, with the names of the fields.
//!
//! Times are in milliseconds since the Unix epoch. `Debug` leaves out states, rows and arguments.

use actors_core::__private::host::opaque_debug;
use serde::{Deserialize, Serialize};

/// One silo, from [`Admin::silos`](super::Admin::silos).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiloReport {
    /// The `host:port` at which others reach it. `None` outside a cluster.
    pub address: Option<String>,
    /// Whether it is shutting down.
    pub is_leaving: bool,
    /// Whether it has missed a heartbeat or cannot be reached.
    pub is_suspect: bool,
    /// Why it is not ready, or why it did not answer.
    pub problem: Option<String>,
    /// The types that it hosts. If it did not answer, only their names are known.
    pub grain_types: Vec<GrainTypeReport>,
}

/// One type of grain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GrainTypeReport {
    /// Its `#[grain(name = ..)]`, by which the admin API knows it.
    pub name: String,
    /// The name of its Rust type, as in metrics.
    pub actor: String,
    /// Whether it has a `#[state]` field.
    pub has_state: bool,
    /// How many of its grains are in memory.
    pub active: u64,
}

/// One plain actor, or one activation of a grain.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActorReport {
    /// The address of its silo. `None` outside a cluster.
    pub silo: Option<String>,
    /// The number of its `ActorId`, which means something only in its process.
    pub id: u64,
    /// The name of its Rust type.
    pub actor: String,
    /// Its name in logs.
    pub name: Option<String>,
    /// If it is a grain, the name of its type.
    pub grain_type: Option<String>,
    /// If it is a grain, its key as the admin API takes it.
    pub key: Option<String>,
    /// Its turns a second. Only [`Admin::activity`](super::Admin::activity) measures that.
    pub rate: f64,
    /// The messages in its mailbox.
    pub queued: u64,
    /// The handler or hook that is stuck, or else the one that has its state now.
    pub running: Option<String>,
    /// How long that has been running, if for a second or more.
    pub stuck_ms: Option<u64>,
    /// The actors of its process that it waits for, each as its id and a label.
    pub waiting_for: Vec<(u64, String)>,
}

/// The actors that stand out, from [`Admin::activity`](super::Admin::activity).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// Up to 50 grains and 50 plain actors, with the highest rate first.
    pub busiest: Vec<ActorReport>,
    /// Up to 100 whose turn or hook has been running for a second or more, the longest first.
    pub stuck: Vec<ActorReport>,
    /// Why each silo that is left out did not answer.
    pub unanswered: Vec<String>,
}

/// Some keys of one type, from [`Admin::keys`](super::Admin::keys).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyPage {
    /// Up to 100. There may be none though more pages follow.
    pub keys: Vec<String>,
    /// What to pass as `after` for the next page. `None` at the end.
    pub next: Option<String>,
}

/// What is stored for one grain, from [`Admin::inspect`](super::Admin::inspect).
#[derive(Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GrainReport {
    /// The schema version of its record. `None` if it has none.
    pub version: Option<u32>,
    /// The size of that record in bytes.
    pub size: u64,
    /// Its state as JSON. If the record cannot be loaded, this is what can be made of it without its type.
    pub state: Option<String>,
    /// Why the record cannot be loaded, or cannot be shown as it is.
    pub problem: Option<String>,
    /// The names of its first 1000 tables, if the store can [list](crate::Store::admin) them.
    pub tables: Vec<String>,
    /// Its first 1000 reminders, by name.
    pub reminders: Vec<ReminderReport>,
    /// The first 100 durable messages that wait for it, in the order in which they will run.
    pub inbox: Vec<MessageReport>,
}

/// One reminder in a [`GrainReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReminderReport {
    /// Its name.
    pub name: String,
    /// When its next tick is due.
    pub due: i64,
    /// If that tick has failed, when it is tried again.
    pub retry: Option<i64>,
    /// The time between two ticks, if it repeats.
    pub period_ms: Option<i64>,
}

/// One durable message in a [`GrainReport`].
#[derive(Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessageReport {
    /// Its number, for [`Admin::discard`](super::Admin::discard).
    pub id: i64,
    /// When it was sent or, if it was delayed, when it came due.
    pub sent: i64,
    /// The handler that it is for. It is empty if the message is damaged.
    pub handler: String,
    /// The name of its sender's type.
    pub sender_type: String,
    /// Its sender's name in logs.
    pub sender: String,
    /// Its arguments as a JSON object. `None` if they are damaged.
    pub arguments: Option<String>,
}

/// Some rows of one table, from [`Admin::rows`](super::Admin::rows).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowPage {
    /// Up to 100, in the order of their keys.
    pub rows: Vec<RowReport>,
    /// What to pass as `after` for the next page. `None` at the end.
    pub next: Option<String>,
}

/// One row in a [`RowPage`]. A key or value that is damaged is `None`.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowReport {
    /// Its key as JSON.
    pub key: Option<String>,
    /// The schema version of its value.
    pub version: u32,
    /// Its value as JSON, in that version.
    pub value: Option<String>,
}

opaque_debug!(GrainReport);
opaque_debug!(MessageReport);
opaque_debug!(RowReport);
