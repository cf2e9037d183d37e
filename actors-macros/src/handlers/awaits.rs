//! Whether an async handler can suspend, judged from its tokens alone.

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

#[cfg(test)]
mod tests {
    use crate::{errors::Errors, handlers::parse};
    use syn::{ItemImpl, parse_quote};

    /// Whether the one handler in `method` never awaits, and whether it is read-only.
    fn flags(method: &str) -> (bool, bool) {
        let mut item: ItemImpl = syn::parse_str(&format!("impl A {{ {method} }}")).unwrap();
        let block = parse::block(&mut item, parse_quote!(core), &mut Errors::default()).unwrap();
        (block.methods[0].never_awaits(), block.methods[0].is_read_only(block.actor_name))
    }

    fn may_await(attributes: &str, body: &str) -> bool {
        !flags(&format!("{attributes} async fn f(&mut self) {{ {body} }}")).0
    }

    #[test]
    fn an_await_is_found_at_any_depth() {
        for body in ["a.await", "if a { [(b().await,)]; }", r#"println!("{}", a.await)"#] {
            assert!(may_await("", body), "{body}");
        }
    }

    #[test]
    fn an_unknown_macro_may_hide_an_await() {
        for body in ["tokio::join!(a, b)", "select! { _ = a => {} }", "vec![mine![]]"] {
            assert!(may_await("", body), "{body}");
        }
    }

    #[test]
    fn operators_text_and_known_macros_hide_none() {
        for body in [
            "",
            "a != (b)",
            "if !(a) { return !(b) } while !{ c } {}",
            r#"tracing::info!("a.await"); assert!(awaited)"#,
        ] {
            assert!(!may_await("", body), "{body}");
        }
    }

    #[test]
    fn an_unknown_attribute_may_add_an_await() {
        assert!(may_await("#[inline] #[retry(3)]", ""));
        assert!(!may_await("/// Text.\n #[skip_abandoned] #[tracing::instrument(skip_all)]", ""));
    }

    #[test]
    fn only_a_shared_borrow_of_the_actor_is_read_only() {
        for (handler, is_read_only) in [
            ("fn f(&self) {}", true),
            ("async fn f<'a>(&'a self) {}", true),
            ("fn f(self: &A) {}", true),
            ("fn f(&mut self) {}", false),
            ("fn f(self: &mut Self) {}", false),
            ("#[reentrant] async fn f(this: &This<Self>) {}", false),
        ] {
            assert_eq!(flags(handler).1, is_read_only, "{handler}");
        }
    }
}
