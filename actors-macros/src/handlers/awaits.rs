//! Whether an async handler can suspend, as far as its spelling shows.

use super::{guard::EAGER_MACROS, model::Method};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;

/// Any other attribute may be a macro that wraps the body in awaits of its own.
const INERT_ATTRIBUTES: &[&str] =
    &["allow", "cold", "deny", "deprecated", "doc", "expect", "inline", "instrument", "warn"];
/// A `!` after one of these is an operator.
const KEYWORDS: &[&str] = &["break", "if", "in", "match", "return", "while"];

/// False only if it has no `.await`, and no macro that could hide one.
pub(super) fn may_await(method: &Method<'_>) -> bool {
    let is_inert = |attribute: &syn::Attribute| {
        let last = attribute.path().segments.last();
        last.is_some_and(|last| INERT_ATTRIBUTES.iter().any(|name| last.ident == name))
    };
    !method.item.attrs.iter().all(is_inert) || may_await_in(method.item.block.to_token_stream())
}

fn may_await_in(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => may_await_in(group.stream()),
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..])
            if bang.as_char() == '!' && bang.spacing() == Spacing::Alone =>
        {
            !EAGER_MACROS.iter().chain(KEYWORDS).any(|known| name == known)
        }
        (TokenTree::Ident(name), _) => name == "await",
        _ => false,
    })
}
