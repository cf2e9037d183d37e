//! Finds a grain's `#[state]` field and reads its options.

use super::parse::option_names;
use crate::{
    errors::Errors,
    options::{self, Entry},
    values::Kind,
};
use proc_macro2::TokenStream;
use syn::{Attribute, Data, DeriveInput, ExprPath, Member, Meta, Path, Type, visit::Visit};

const OPTIONS: [&str; 3] = ["version", "migrate", "verify"];

pub(super) struct State<'a> {
    pub(super) member: Member,
    pub(super) ty: &'a Type,
    pub(super) version: Option<TokenStream>,
    pub(super) migrate: Option<ExprPath>,
    pub(super) verify: Option<TokenStream>,
}

pub(super) fn find<'a>(
    input: &'a DeriveInput,
    crate_path: &Path,
    errors: &mut Errors,
) -> Option<State<'a>> {
    for attribute in input.attrs.iter().filter(is_state) {
        errors.at(attribute, "`#[state]` marks a field; move it to the one that is a `Stored<T>`");
    }
    let is_struct = matches!(input.data, Data::Struct(_));
    Misplaced { is_struct, errors }.visit_data(&input.data);

    let Data::Struct(data) = &input.data else { return None };
    let mut marked = data.fields.iter().zip(data.fields.members()).flat_map(|(field, member)| {
        field.attrs.iter().filter(is_state).map(move |attribute| (field, member.clone(), attribute))
    });
    let (field, member, attribute) = marked.next()?;
    for (_, _, second) in marked {
        let message = "a grain has one `#[state]`; put all that it stores in one `Stored<T>`";
        errors.at(second, message);
    }

    let entries = entries(attribute, errors);
    let written_version = options::find(&entries, "version");
    let version = written_version.and_then(|entry| {
        errors.check(Kind::Count { max: u32::MAX }.expression(entry, crate_path))
    });
    let is_first_version =
        written_version.is_none() || version.as_ref().is_some_and(|it| it.to_string() == "1");
    let migrate = options::find(&entries, "migrate")
        .and_then(|entry| errors.check(migrate(entry, is_first_version)));
    let verify = options::find(&entries, "verify")
        .and_then(|entry| errors.check(Kind::Bool.expression(entry, crate_path)));
    Some(State { member, ty: &field.ty, version, migrate, verify })
}

fn is_state(attribute: &&Attribute) -> bool {
    attribute.path().is_ident("state")
}

fn entries(attribute: &Attribute, errors: &mut Errors) -> Vec<Entry> {
    let list = match &attribute.meta {
        Meta::Path(_) => return Vec::new(),
        Meta::List(list) => list.tokens.clone(),
        other => {
            errors.at(other, "expected `#[state]`, or options as in `#[state(version = 2)]`");
            return Vec::new();
        }
    };
    let (tokens, of_the_grain) = (Vec::from_iter(list), option_names());
    let mut own = Vec::new();
    for option in options::split_at_commas(&tokens) {
        match option.first() {
            Some(name) if of_the_grain.contains(&name.to_string().as_str()) => {
                let message = format!(
                    "`{name}` applies to the whole grain; move it to `#[grain(..)]` above the type"
                );
                errors.at(name, message);
            }
            _ => own.push(option.iter().cloned().collect()),
        }
    }
    options::parse(own, &OPTIONS, errors)
}

fn migrate(Entry { name, value }: &Entry, is_first_version: bool) -> syn::Result<ExprPath> {
    if is_first_version {
        let message = "no record is older than version 1; write `version = 2` beside `migrate`";
        return Err(syn::Error::new_spanned(name, message));
    }
    syn::parse2(value.clone()).map_err(|_| {
        let message =
            "`migrate` takes the path of a function without quotes, as in `migrate = upgrade`";
        syn::Error::new_spanned(value, message)
    })
}

/// Reports the attributes on fields and variants that belong elsewhere.
struct Misplaced<'a> {
    is_struct: bool,
    errors: &'a mut Errors,
}

impl Visit<'_> for Misplaced<'_> {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        if attribute.path().is_ident("grain") {
            let message = "`#[grain(..)]` applies to the whole type; move it above the type";
            self.errors.at(attribute, message);
        } else if is_state(&attribute) && !self.is_struct {
            let message = "only a struct can have `#[state]`; \
                           make the grain a struct, and keep the enum in its `Stored<T>`";
            self.errors.at(attribute, message);
        }
    }
}
