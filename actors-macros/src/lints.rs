//! Keeps generated code from tripping a lint that the user's own code passes.
//!
//! Generated code cannot use `#[allow]` for that, because `#[allow]` is an error under `#![forbid]`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Block, Meta, visit::Visit};

/// Keywords here that are plain names in an older edition.
const NEWER_KEYWORDS: [&str; 5] = ["async", "await", "dyn", "gen", "try"];

/// A copy of the user's `name` that lints see as generated. Errors still point at the original.
pub(crate) fn generated_name(name: &Ident) -> Ident {
    let span = name.span().resolved_at(Span::call_site());
    if let Some(keyword) = NEWER_KEYWORDS.iter().find(|keyword| name == keyword) {
        return Ident::new_raw(keyword, span);
    }
    let mut name = name.clone();
    name.set_span(span);
    name
}

/// The same for a visibility or an attribute.
pub(crate) fn generated(tokens: impl ToTokens) -> TokenStream {
    let copy = |mut token: TokenTree| {
        let span = token.span().resolved_at(Span::call_site());
        match &token {
            // `$crate` keeps its span, which is what says which crate it means.
            TokenTree::Ident(name) if name == "$crate" => return token,
            TokenTree::Group(group) => {
                token = Group::new(group.delimiter(), generated(group.stream())).into();
            }
            _ => {}
        }
        token.set_span(span);
        token
    };
    tokens.into_token_stream().into_iter().map(copy).collect()
}

/// What the user allows or expects in the item that `visit` walks. It goes on the generated items,
/// which repeat the user's types.
pub(crate) fn allowed(visit: impl FnOnce(&mut Allowed)) -> TokenStream {
    let mut allowed = Allowed(TokenStream::new());
    visit(&mut allowed);
    allowed.0
}

pub(crate) struct Allowed(TokenStream);

impl Visit<'_> for Allowed {
    fn visit_meta(&mut self, meta: &Meta) {
        if let Meta::List(list) = meta
            && (list.path.is_ident("allow") || list.path.is_ident("expect"))
        {
            let lints = generated(&list.tokens);
            self.0.extend(quote!(#[allow(#lints)]));
        }
    }

    // Generated items repeat no function body, so what a body allows does not matter.
    fn visit_block(&mut self, _: &Block) {}
}
