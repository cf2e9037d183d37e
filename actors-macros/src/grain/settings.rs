//! The options of `#[grain(..)]` that set a field of `GrainSettings`, and which of them go together.

use crate::{
    errors::Errors,
    options::{self, Entry},
    values::Kind,
};
use proc_macro2::TokenStream;
use quote::quote;
use std::time::Duration;
use syn::{Path, parse_quote};

const TABLE: &[(&str, Kind)] = &[
    ("idle_timeout", Kind::Time { min: Duration::from_millis(1) }),
    ("max_active", Kind::Count { max: u32::MAX }),
    ("on_stop_timeout", Kind::Time { min: Duration::ZERO }),
    ("durability", Kind::Choice("Durability", &[("reply", "Reply"), ("checkpoint", "Checkpoint")])),
    ("checkpoint_turns", Kind::Count { max: u32::MAX }),
    ("checkpoint_interval", Kind::Time { min: Duration::from_millis(1) }),
    ("stateless_worker", Kind::Count { max: 1024 }),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|(name, _)| *name)
}

/// A `field: value` for each of `entries` that is a setting.
pub(super) fn fields(
    entries: &[Entry],
    has_state: bool,
    crate_path: &Path,
    errors: &mut Errors,
) -> Vec<TokenStream> {
    let private = parse_quote!(#crate_path::__private);
    let mut fields = Vec::new();
    for entry in entries {
        let Some((name, kind)) = TABLE.iter().find(|(name, _)| entry.name == name) else {
            continue;
        };
        match conflict(name, entries, has_state) {
            Some(message) => errors.at(&entry.name, message),
            None => fields.extend(errors.check(field(entry, kind, &private))),
        }
    }
    fields
}

fn field(entry: &Entry, kind: &Kind, private: &Path) -> syn::Result<TokenStream> {
    let name = &entry.name;
    if name == "stateless_worker" && entry.value.is_empty() {
        return Ok(quote!(workers: #private::Workers::PerCore));
    }
    let value = kind.expression(entry, private)?;
    Ok(match name.to_string().as_str() {
        "stateless_worker" => quote!(workers: #private::Workers::UpTo(#value)),
        "idle_timeout" | "max_active" => quote!(#name: ::core::option::Option::Some(#value)),
        _ => quote!(#name: #value),
    })
}

/// Why the option `name` makes no sense on this grain.
fn conflict(name: &str, entries: &[Entry], has_state: bool) -> Option<String> {
    // A misspelled durability has its own error.
    let may_checkpoint = options::find(entries, "durability")
        .is_some_and(|entry| entry.value.to_string() != "reply");
    match name {
        "durability" if !has_state => Some(
            "this grain stores nothing; mark a `Stored<T>` field `#[state]`, or remove `durability`"
                .to_owned(),
        ),
        "checkpoint_turns" | "checkpoint_interval" if !may_checkpoint => {
            Some(format!("`{name}` needs `durability = checkpoint`; set that, or remove `{name}`"))
        }
        "stateless_worker" if has_state => Some(
            "several workers cannot share stored state; remove `stateless_worker` or `#[state]`"
                .to_owned(),
        ),
        _ => None,
    }
}
