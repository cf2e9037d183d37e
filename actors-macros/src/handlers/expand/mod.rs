//! Writes the items that a validated `#[handlers]` block stands for.

mod bounds;
mod dispatch;
mod handle;
mod message;
mod wire;

use super::model::{Block, Method, Parameter, Source};
use crate::syntax::{replace_self, suffixed};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

pub(super) fn items(block: &Block<'_>) -> TokenStream {
    let names = Names::new(block);
    let bounds = bounds::Bounds::new(block, &names);
    let message = message::declaration(block, &names);
    let debug = message::debug(block, &names);
    let checks = bounds.checks();
    let dispatch = dispatch::handlers_impl(block, &names, &bounds);
    let handle = handle::methods(block, &names, &bounds);
    let wire = wire::wire_impl(block, &names, &bounds);
    // Whatever a lint finds in the user's signatures, it reports once, on the user's own method.
    let quiet = quote! {
        #[allow(
            dead_code, deprecated, non_camel_case_types, non_snake_case, private_bounds,
            private_interfaces, unreachable_code, unreachable_patterns, unreachable_pub,
            unused_qualifications, clippy::all, clippy::pedantic, clippy::nursery
        )]
    };
    quote! {
        #quiet
        #message

        #quiet
        const _: () = { #debug #checks #dispatch #handle #wire };
    }
}

/// The spellings that all generated items share. None of them contains `Self`.
struct Names {
    private: TokenStream,
    actor: TokenStream,
    message_name: Ident,
    /// The message enum with its generic arguments.
    message: TokenStream,
    impl_generics: TokenStream,
    /// The user's `where` predicates, each followed by a comma.
    predicates: TokenStream,
    is_generic: bool,
}

impl Names {
    fn new(Block { item, crate_path, actor_name, .. }: &Block<'_>) -> Self {
        let actor = item.self_ty.to_token_stream();
        let (impl_generics, type_generics, where_clause) = item.generics.split_for_impl();
        let predicates = where_clause.iter().flat_map(|clause| &clause.predicates);
        let message_name = suffixed(actor_name, "Message");
        Self {
            private: quote!(#crate_path::__private),
            message: quote!(#message_name #type_generics),
            message_name,
            impl_generics: replace_self(impl_generics, &actor),
            predicates: replace_self(quote!(#(#predicates,)*), &actor),
            is_generic: !item.generics.params.is_empty(),
            actor,
        }
    }

    fn without_self(&self, tokens: impl ToTokens) -> TokenStream {
        replace_self(tokens, &self.actor)
    }

    /// The type of the message field that carries `argument`.
    fn field_type(&self, argument: &Parameter<'_>) -> TokenStream {
        self.without_self(match argument.source {
            Source::Copied(lent) => {
                quote_spanned!(lent.span()=> <#lent as ::std::borrow::ToOwned>::Owned)
            }
            _ => argument.ty.to_token_stream(),
        })
    }

    /// What an ask of `handler` gives.
    fn reply_type(&self, handler: &Method<'_>) -> TokenStream {
        handler.answer().map_or_else(|| quote!(()), |output| self.without_self(output))
    }
}
