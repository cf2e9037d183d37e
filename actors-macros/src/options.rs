//! The `name = value` lists of `#[actor(..)]` and `#[handlers(..)]`.

use crate::errors::{Errors, one_of};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{Path, parse::Parser, parse_quote};

/// One `name = value`. The value is not empty.
pub(crate) struct Entry {
    pub(crate) name: Ident,
    pub(crate) value: TokenStream,
}

/// The well-formed entries of `lists`, each with an accepted name that no other has.
pub(crate) fn parse(
    lists: impl IntoIterator<Item = TokenStream>,
    accepted: &[&str],
    errors: &mut Errors,
) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for list in lists {
        let tokens: Vec<_> = list.into_iter().collect();
        for tokens in tokens.split(|token| is_punct(token, ',')) {
            let Some((first, rest)) = tokens.split_first() else { continue };
            let name = match first {
                TokenTree::Ident(name) if accepted.iter().any(|known| name == known) => name,
                _ => {
                    let accepted = one_of(accepted.iter().copied());
                    errors.at(first, format!("unknown option `{first}`; expected {accepted}"));
                    continue;
                }
            };
            match rest {
                _ if entries.iter().any(|entry| entry.name == *name) => {
                    errors.at(name, format!("`{name}` is set twice; remove one"));
                }
                [equals, value @ ..] if is_punct(equals, '=') && !value.is_empty() => {
                    entries.push(Entry { name: name.clone(), value: quote!(#(#value)*) });
                }
                _ => errors.at(name, format!("`{name}` needs a value; write `{name} = ..`")),
            }
        }
    }
    entries
}

/// The path by which generated code reaches `actors-core`.
pub(crate) fn crate_path(entries: &[Entry], errors: &mut Errors) -> Path {
    let entry = entries.iter().find(|entry| entry.name == "crate");
    let path = entry.and_then(|Entry { value, .. }| {
        errors.check(Path::parse_mod_style.parse2(value.clone()).map_err(|_| {
            syn::Error::new_spanned(value, "expected a path without quotes, as in `crate = actors`")
        }))
    });
    path.unwrap_or_else(|| parse_quote!(::actors_core))
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}
