//! The options of `#[actor(..)]` that set a field of `Settings`, and the values each accepts.

use crate::{options::Entry, values::Kind};
use proc_macro2::{Ident, TokenStream};
use std::time::Duration;
use syn::Path;

/// A row for each option, named as its field.
const TABLE: &[(&str, Kind)] = &[
    ("mailbox", Kind::Optional("unbounded", &Kind::Count { max: 1_000_000_000 })),
    (
        "overflow",
        Kind::Choice(
            "Overflow",
            &[
                ("wait", "Wait"),
                ("reject", "Reject"),
                ("drop_oldest", "DropOldest"),
                ("drop_newest", "DropNewest"),
            ],
        ),
    ),
    ("ask_timeout", Kind::Optional("none", &Kind::Time { min: Duration::ZERO })),
    ("throughput", Kind::Count { max: u32::MAX }),
    ("throughput_deadline", Kind::Optional("none", &Kind::Time { min: Duration::ZERO })),
    ("block_threshold", Kind::Time { min: Duration::from_millis(1) }),
    (
        "on_block",
        Kind::Choice("OnBlock", &[("warn", "Warn"), ("fail", "Fail"), ("ignore", "Ignore")]),
    ),
    ("max_in_flight", Kind::Count { max: u32::MAX }),
    ("stop_timeout", Kind::Time { min: Duration::ZERO }),
    ("caller_runs", Kind::Bool),
];

/// The options that may stand without a value, which means `true`.
pub(super) const FLAGS: &[&str] = &["caller_runs"];

/// A field of `Settings` and the expression to give it.
pub(super) struct Setting {
    pub(super) field: Ident,
    pub(super) value: TokenStream,
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|(name, _)| *name)
}

/// The setting that `entry` makes, or `None` if it is another sort of option.
pub(super) fn parse(entry: &Entry, crate_path: &Path) -> Option<syn::Result<Setting>> {
    let (_, kind) = TABLE.iter().find(|(name, _)| entry.name == name)?;
    let value = kind.expression(entry, crate_path);
    Some(value.map(|value| Setting { field: entry.name.clone(), value }))
}
