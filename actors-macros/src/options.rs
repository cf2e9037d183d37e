//! The `name = value` lists of the macros' attributes.

use crate::{
    errors::{Errors, one_of},
    renaming,
};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{Path, parse::Parser, parse_quote};

/// One `name = value`. The value is empty only for a flag.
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
    parse_with_flags(lists, accepted, &[], errors)
}

/// Like `parse`, but those of `accepted` that are in `flags` may stand without a value.
pub(crate) fn parse_with_flags(
    lists: impl IntoIterator<Item = TokenStream>,
    accepted: &[&str],
    flags: &[&str],
    errors: &mut Errors,
) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for list in lists {
        let tokens: Vec<_> = list.into_iter().collect();
        for tokens in split_at_commas(&tokens) {
            let Some((first, rest)) = tokens.split_first() else { continue };
            let name = match first {
                TokenTree::Ident(name) if accepted.iter().any(|known| name == known) => name,
                TokenTree::Ident(name) if renaming::OPTIONS.iter().any(|known| name == known) => {
                    errors.at(name, format!("`{name}` goes in `#[actor(..)]`, above the type"));
                    continue;
                }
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
                [] if flags.iter().any(|flag| name == flag) => {
                    entries.push(Entry { name: name.clone(), value: TokenStream::new() });
                }
                _ => errors.at(name, format!("`{name}` needs a value; write `{name} = ..`")),
            }
        }
    }
    entries
}

/// Splits at each comma that is not between the `<` and `>` of a type.
pub(crate) fn split_at_commas(tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    let (mut depth, mut after_dash) = (0_usize, false);
    tokens.split(move |token| {
        if is_punct(token, '<') {
            depth += 1;
        } else if is_punct(token, '>') && !after_dash {
            depth = depth.saturating_sub(1);
        }
        after_dash = is_punct(token, '-');
        depth == 0 && is_punct(token, ',')
    })
}

pub(crate) fn find<'a>(entries: &'a [Entry], name: &str) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.name == name)
}

/// The path by which generated code reaches `actors-core`.
pub(crate) fn crate_path(entries: &[Entry], errors: &mut Errors) -> Path {
    written_crate_path(entries, errors).unwrap_or_else(|| parse_quote!(::actors_core))
}

/// The value of the `crate` option.
pub(crate) fn written_crate_path(entries: &[Entry], errors: &mut Errors) -> Option<Path> {
    find(entries, "crate").and_then(|Entry { value, .. }| {
        errors.check(Path::parse_mod_style.parse2(value.clone()).map_err(|_| {
            syn::Error::new_spanned(value, "expected a path without quotes, as in `crate = actors`")
        }))
    })
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}
