//! Writes the items that a validated `#[handlers]` block stands for.

mod bounds;
mod dispatch;
mod handle;
mod message;
mod wire;

use super::model::{Block, Method, Parameter, Source};
use crate::{lints::allowed, syntax::replace_self};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Generics, Path, spanned::Spanned, visit::Visit};

pub(super) fn items(block: &Block<'_>, message_name: Ident, handle_name: Ident) -> TokenStream {
    let names = Names::new(block, message_name, handle_name);
    let bounds = bounds::Bounds::new(block, &names);
    let message = message::declaration(block, &names);
    let debug = message::debug(block, &names);
    let checks = bounds.checks();
    let dispatch = dispatch::handlers_impl(block, &names, &bounds);
    let handle = handle::methods(block, &names, &bounds);
    let wire = wire::wire_impl(block, &names, &bounds);
    let allowed = allowed(|finder| finder.visit_item_impl(block.item));
    quote! {
        #allowed
        #message

        #allowed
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
    /// The handle's path, with its generic arguments.
    handle: Path,
    impl_generics: TokenStream,
    /// The user's `where` predicates, each followed by a comma.
    predicates: TokenStream,
    is_generic: bool,
}

impl Names {
    fn new(block: &Block<'_>, message_name: Ident, handle_name: Ident) -> Self {
        let Block { item, crate_path, .. } = block;
        let actor = item.self_ty.to_token_stream();
        // With brackets of our own, Clippy does not mind a predicate that repeats the user's bound.
        let generics = Generics { lt_token: None, gt_token: None, ..item.generics.clone() };
        let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
        let predicates = where_clause.iter().flat_map(|clause| &clause.predicates);
        Self {
            private: quote!(#crate_path::__private::macros),
            message: quote!(#message_name #type_generics),
            message_name,
            handle: block.path_beside_actor(handle_name),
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
        handler.reply().map_or_else(|| quote!(()), |output| self.without_self(output))
    }
}
