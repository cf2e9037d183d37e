//! Reads the type under `#[derive(Grain)]` and its `#[grain(..)]` options.

use super::{
    settings,
    state::{self, State},
};
use crate::{
    errors::Errors,
    lints,
    options::{self, Entry},
};
use proc_macro2::{Ident, TokenStream};
use syn::{DeriveInput, LitStr, Meta, Path, Type, ext::IdentExt, parse_quote, visit::Visit};

const MAX_NAME_BYTES: usize = 128;

/// A grain type. An option with a mistake in it is left out, and so keeps its default.
pub(super) struct Grain<'a> {
    pub(super) ident: &'a Ident,
    /// The lints that the user allows on the type and its fields.
    pub(super) allowed: TokenStream,
    pub(super) crate_path: Path,
    pub(super) name: String,
    pub(super) key: Type,
    pub(super) is_local: bool,
    /// Fields of `GrainSettings`, each as `field: value`.
    pub(super) settings: Vec<TokenStream>,
    pub(super) state: Option<State<'a>>,
}

/// The names that `#[grain(..)]` accepts.
pub(super) fn option_names() -> Vec<&'static str> {
    ["name", "key"].into_iter().chain(settings::names()).chain(["local", "crate"]).collect()
}

/// `None` if the type cannot be a grain.
pub(super) fn grain<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Option<Grain<'a>> {
    let mut lists = Vec::new();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("grain")) {
        match &attribute.meta {
            Meta::List(list) => lists.push(list.tokens.clone()),
            other => errors.at(other, "expected options, as in `#[grain(key = u64)]`"),
        }
    }
    let flags = ["stateless_worker", "local"];
    let entries = options::parse_with_flags(lists, &option_names(), &flags, errors);
    let crate_path = options::written_crate_path(&entries, errors)
        .unwrap_or_else(|| parse_quote!(::actors_grains));
    let name = name(&input.ident, options::find(&entries, "name"), errors);
    let key = options::find(&entries, "key").and_then(|entry| errors.check(key(entry)));
    let local = options::find(&entries, "local");
    if let Some(Entry { value, .. }) = local.filter(|entry| !entry.value.is_empty()) {
        errors.at(value, "`local` takes no value; write `local` alone, or leave it out");
    }
    let state = state::find(input, &crate_path, errors);
    let settings = settings::fields(&entries, state.is_some(), &crate_path, errors);

    if let Some(parameter) = input.generics.params.first() {
        let message = "a grain cannot be generic, since all its instances would be stored under \
                       one name; use a concrete type, or declare a grain for each";
        errors.at(parameter, message);
        return None;
    }
    let key = key.unwrap_or_else(|| parse_quote!(::std::string::String));
    let is_local = local.is_some();
    let allowed = lints::allowed(|finder| finder.visit_derive_input(input));
    Some(Grain { ident: &input.ident, allowed, crate_path, name, key, is_local, settings, state })
}

fn name(ident: &Ident, entry: Option<&Entry>, errors: &mut Errors) -> String {
    let is_valid = |name: &String| {
        (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control)
    };
    let default = ident.unraw().to_string();
    let Some(Entry { value, .. }) = entry else {
        if !is_valid(&default) {
            let message = format!(
                "a grain's name has at most {MAX_NAME_BYTES} bytes; \
                 set a shorter one with `#[grain(name = \"..\")]`"
            );
            errors.at(ident, message);
        }
        return default;
    };
    let written = syn::parse2::<LitStr>(value.clone()).ok().map(|text| text.value());
    written.filter(is_valid).unwrap_or_else(|| {
        let message = format!(
            "`name` takes 1 to {MAX_NAME_BYTES} bytes of text in quotes, \
             without control characters, as in \"account\""
        );
        errors.at(value, message);
        default
    })
}

fn key(Entry { value, .. }: &Entry) -> syn::Result<Type> {
    syn::parse2(value.clone()).map_err(|_| {
        syn::Error::new_spanned(value, "`key` takes a type without quotes, as in `key = u64`")
    })
}
