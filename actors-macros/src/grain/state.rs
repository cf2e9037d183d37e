//! Finds a grain's `#[state]` field and reads its options.

use super::parse::option_names;
use crate::{
    errors::Errors,
    options::{self, Entry},
    values::Kind,
};
use proc_macro2::TokenStream;
use syn::{Attribute, Data, DeriveInput, ExprPath, Member, Meta, Path, Type, visit::Visit};

const OPTIONS: [&str; 5] = ["version", "migrate", "write_version", "downgrade", "verify"];

pub(super) struct State<'a> {
    pub(super) member: Member,
    pub(super) ty: &'a Type,
    pub(super) version: Option<u32>,
    pub(super) migrate: Option<ExprPath>,
    pub(super) downgrade: Option<Downgrade>,
    pub(super) verify: Option<TokenStream>,
}

/// The older version to write, and the function that makes it.
pub(super) struct Downgrade {
    pub(super) version: u32,
    pub(super) function: ExprPath,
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
    // `None` after a mistake, so that no other option is blamed for it.
    let version = written_version.map_or(Some(1), |entry| number(entry, crate_path, errors));
    let migrate =
        options::find(&entries, "migrate").and_then(|entry| errors.check(migrate(entry, version)));
    let downgrade = downgrade(&entries, version, crate_path, errors);
    let verify = options::find(&entries, "verify")
        .and_then(|entry| errors.check(Kind::Bool.expression(entry, crate_path)));
    Some(State { member, ty: &field.ty, version, migrate, downgrade, verify })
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

fn number(entry: &Entry, crate_path: &Path, errors: &mut Errors) -> Option<u32> {
    let number = errors.check(Kind::Count { max: u32::MAX }.expression(entry, crate_path))?;
    number.to_string().parse().ok()
}

fn migrate(entry: &Entry, version: Option<u32>) -> syn::Result<ExprPath> {
    if version == Some(1) {
        let message = "no record is older than version 1; write `version = 2` beside `migrate`";
        return Err(syn::Error::new_spanned(&entry.name, message));
    }
    function(entry, "upgrade")
}

fn downgrade(
    entries: &[Entry],
    version: Option<u32>,
    crate_path: &Path,
    errors: &mut Errors,
) -> Option<Downgrade> {
    match ["write_version", "downgrade"].map(|name| options::find(entries, name)) {
        [None, None] => {}
        [Some(alone), None] => errors.at(
            &alone.name,
            "`write_version` needs `downgrade = ..`, a function from the state to an `Option` of the older type",
        ),
        [None, Some(alone)] => errors.at(
            &alone.name,
            "`downgrade` needs the version that it makes, as in `version = 2, write_version = 1`",
        ),
        [Some(written), Some(path)] => {
            let older = number(written, crate_path, errors);
            let function = errors.check(function(path, "to_v1"));
            let (older, version) = older.zip(version)?;
            if older < version {
                return Some(Downgrade { version: older, function: function? });
            }
            let message = format!(
                "`write_version` must be below `version`, which is {version} and names the field's own type; \
                 to read version 2 and write 1, use `version = 2, write_version = 1`"
            );
            errors.at(&written.value, message);
        }
    }
    None
}

fn function(Entry { name, value }: &Entry, example: &str) -> syn::Result<ExprPath> {
    syn::parse2(value.clone()).map_err(|_| {
        let message = format!(
            "`{name}` takes the path of a function without quotes, as in `{name} = {example}`"
        );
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
