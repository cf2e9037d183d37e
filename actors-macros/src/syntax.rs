//! Small helpers that inspect or rewrite the user's syntax.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{PathSegment, Type, ext::IdentExt};

/// `Counter` and `"Handle"` give `CounterHandle`.
///
/// Errors about the name point at the actor's, while lints see it as generated and keep quiet.
pub(crate) fn suffixed(actor: &Ident, suffix: &str) -> Ident {
    format_ident!("{}{suffix}", actor.unraw(), span = Span::call_site().located_at(actor.span()))
}

/// `ty` without parentheses, or the invisible group around a `macro_rules!` fragment.
pub(crate) fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel(&group.elem),
        Type::Paren(paren) => peel(&paren.elem),
        _ => ty,
    }
}

/// The `c<D>` of `a::b::c<D>`.
pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match peel(ty) {
        Type::Path(ty) if ty.qself.is_none() => ty.path.segments.last(),
        _ => None,
    }
}

/// `tokens` with `Self` spelled out, for use in an item where `Self` is another type.
///
/// It works on tokens so that it reaches into macros and array lengths too.
pub(crate) fn replace_self(tokens: impl ToTokens, actor: &impl ToTokens) -> TokenStream {
    let mut output = TokenStream::new();
    let mut tokens = tokens.into_token_stream().into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(ident) if ident == "Self" => {
                let starts_path = matches!(tokens.peek(), Some(TokenTree::Punct(next))
                    if next.as_char() == ':' && next.spacing() == proc_macro2::Spacing::Joint);
                output.extend(if starts_path { quote!(<#actor>) } else { quote!(#actor) });
            }
            TokenTree::Group(group) => {
                let mut copy = Group::new(group.delimiter(), replace_self(group.stream(), actor));
                copy.set_span(group.span());
                copy.to_tokens(&mut output);
            }
            other => other.to_tokens(&mut output),
        }
    }
    output
}

/// Whether `tokens` hold an identifier for which `wanted` is true.
pub(crate) fn mentions(tokens: TokenStream, wanted: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        _ => false,
    })
}
