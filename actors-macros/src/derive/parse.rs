//! Reads the type under `#[derive(Actor)]` and its `#[actor(..)]` options.

use super::settings::{self, Setting};
use crate::{
    errors::Errors,
    options,
    renaming::{self, Renaming},
};
use syn::{Attribute, Data, DeriveInput, Meta, Path, visit::Visit};

/// An actor type. An option with a mistake in it is left out, and so keeps its default.
pub(super) struct Actor<'a> {
    pub(super) input: &'a DeriveInput,
    pub(super) crate_path: Path,
    pub(super) renaming: Renaming,
    pub(super) settings: Vec<Setting>,
}

pub(super) fn actor<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Actor<'a> {
    if let Data::Union(data) = &input.data {
        errors.at(data.union_token, "a union cannot be an actor; wrap it in a struct");
    }
    MisplacedOptions(errors).visit_data(&input.data);

    let mut lists = Vec::new();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("actor")) {
        match &attribute.meta {
            Meta::List(list) => lists.push(list.tokens.clone()),
            other => errors.at(other, "expected options, as in `#[actor(mailbox = 64)]`"),
        }
    }
    let accepted: Vec<_> = settings::names().chain(renaming::OPTIONS).chain(["crate"]).collect();
    let entries = options::parse_with_flags(lists, &accepted, settings::FLAGS, errors);
    let crate_path = options::crate_path(&entries, errors);
    let settings = entries
        .iter()
        .filter_map(|entry| errors.check(settings::parse(entry, &crate_path)?))
        .collect();
    Actor { input, crate_path, renaming: Renaming::parse(&entries, errors), settings }
}

struct MisplacedOptions<'a>(&'a mut Errors);

impl Visit<'_> for MisplacedOptions<'_> {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        if attribute.path().is_ident("actor") {
            self.0
                .at(attribute, "`#[actor(..)]` applies to the whole type; move it above the type");
        }
    }
}
