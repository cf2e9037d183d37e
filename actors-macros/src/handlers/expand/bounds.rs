//! Writes the `Send` and `Sync` requirements of an actor's signatures.
//!
//! A type that depends on a generic parameter becomes a `where` predicate. Any other type gets
//! a *claim*: `impl Sendable<__Site, N> for Type {}`, which compiles only if the type is `Send`.
//! Generated code then requires `Sendable` in place of `Send`. So a type that is not `Send` gives
//! one error, at the user's type, and none where it is used. The traits are in `call/checks.rs` of
//! `actors-core`.

use super::Names;
use crate::{
    handlers::{
        model::{Block, Method, Mode},
        types::{self, Access},
    },
    syntax::mentions,
};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::HashSet;
use syn::GenericParam;

pub(super) struct Bounds {
    private: TokenStream,
    /// The types claimed to be `Send`. A type's place here is the `N` of its claim.
    claimed: Vec<String>,
    checks: TokenStream,
    /// What the generic parameters must satisfy for the type to be an actor.
    pub(super) required: TokenStream,
    /// The claims that the `Handlers` impl relies on.
    pub(super) assumed: TokenStream,
}

impl Bounds {
    pub(super) fn new(block: &Block<'_>, names: &Names) -> Self {
        let mut bounds = Self {
            private: names.private.clone(),
            claimed: Vec::new(),
            checks: TokenStream::new(),
            required: names.predicates.clone(),
            assumed: TokenStream::new(),
        };
        let (mut fields, mut assumed) = (TokenStream::new(), HashSet::new());
        for (handler, _) in block.handlers() {
            for ty in handler.arguments().map(|argument| names.field_type(argument)) {
                // Two predicates about one `Fn(&str)` would be ambiguous.
                if !depends_on_parameters(&ty, block) && assumed.insert(ty.to_string()) {
                    bounds.claim(&ty);
                    fields.extend(bounds.assumption(&ty));
                }
            }
            let reply = names.reply_type(handler);
            if handler.reply().is_some() && !depends_on_parameters(&reply, block) {
                bounds.claim(&reply);
            }
        }
        if names.is_generic {
            bounds.require_of_parameters(block, names);
        } else {
            bounds.claim_of_actor(block, names, &fields);
        }
        bounds
    }

    /// The items that make the claims.
    pub(super) fn checks(&self) -> TokenStream {
        let checks = &self.checks;
        quote!(enum __Site {} #checks)
    }

    /// The `N` of the claim about `ty`, if there is one.
    pub(super) fn claim_number(&self, ty: &TokenStream) -> Option<usize> {
        let text = ty.to_string();
        self.claimed.iter().position(|claimed| *claimed == text)
    }

    /// A predicate by which an item relies on the claim about `ty`, if there is one.
    pub(super) fn assumption(&self, ty: &TokenStream) -> Option<TokenStream> {
        let (private, number) = (&self.private, self.claim_number(ty)?);
        // The unused `for` keeps the compiler from checking the predicate where it is written.
        // The parentheses keep a `for` that starts the type from being read as the predicate's.
        Some(quote!((#ty): for<'__claim> #private::Sendable<__Site, #number>,))
    }

    fn claim(&mut self, ty: &TokenStream) {
        if self.claim_number(ty).is_none() {
            let (private, number) = (&self.private, self.claimed.len());
            self.checks.extend(quote!(impl #private::Sendable<__Site, #number> for #ty {}));
            self.claimed.push(ty.to_string());
        }
    }

    // Only the message and the actor are assumed in the `Handlers` impl. A predicate there about
    // a type with a lifetime in it could keep a correct async handler from being proved `Send`.
    fn claim_of_actor(&mut self, block: &Block<'_>, names: &Names, fields: &TokenStream) {
        let Names { private, actor, message, .. } = names;
        let number = self.claimed.len();
        let sendable = quote!(#private::Sendable<__Site, #number>);
        self.checks.extend(quote!(impl #sendable for #message where #fields {}));
        self.assumed.extend(quote!(#message: for<'__claim> #sendable,));
        // The derive makes this claim.
        let mut of_actor = quote!(#actor: for<'__claim> #private::Movable,);

        if let Some(receiver) = first_shared_across_await(block).and_then(|method| method.receiver)
        {
            let at_receiver = Ident::new("__Actor", receiver.self_token.span);
            self.checks.extend(quote! {
                type __Actor = #actor;
                impl #private::Shareable<__Site> for #at_receiver {}
            });
            of_actor.extend(quote!(#actor: for<'__claim> #private::Shareable<__Site>,));
        }
        // Its generic arguments could hold a lifetime.
        if block.actor_path.segments.iter().all(|segment| segment.arguments.is_none()) {
            self.assumed.extend(of_actor);
        }
    }

    fn require_of_parameters(&mut self, block: &Block<'_>, names: &Names) {
        let Names { actor, message, .. } = names;
        let send = quote!(::core::marker::Send + 'static);
        // A predicate about a type with a lifetime in it keeps a future that holds one from being
        // proved `Send`. The parameters must then stand in for the actor.
        let has_lifetime = mentions(actor.clone(), &|word| word == "static" || word == "dyn");
        let parts: Vec<_> = match has_lifetime && block.methods.iter().any(Method::is_async) {
            true => block
                .item
                .generics
                .type_params()
                .map(|param| param.ident.to_token_stream())
                .collect(),
            false => vec![actor.clone()],
        };
        self.required.extend(quote!(#(#parts: #send,)* #message: #send,));
        for (handler, _) in block.handlers() {
            // The predicate on the message covers the arguments, until a future takes them apart.
            let awaited = handler
                .arguments()
                .filter(|_| handler.is_async() || handler.mode() == Mode::Interleaved);
            for ty in awaited.map(|argument| argument.ty).chain(handler.reply()) {
                let held = types::held_parameters(ty, &block.item.generics);
                self.required.extend(names.without_self(quote!(#(#held: #send,)*)));
            }
        }
        if first_shared_across_await(block).is_some() {
            self.required.extend(quote!(#(#parts: ::core::marker::Sync,)*));
        }
    }
}

fn depends_on_parameters(ty: &TokenStream, block: &Block<'_>) -> bool {
    let is_parameter = |ident: &Ident| {
        block.item.generics.params.iter().any(|parameter| match parameter {
            GenericParam::Lifetime(parameter) => parameter.lifetime.ident == *ident,
            GenericParam::Type(parameter) => parameter.ident == *ident,
            GenericParam::Const(parameter) => parameter.ident == *ident,
        })
    };
    mentions(ty.clone(), &is_parameter)
}

/// The first async or interleaved method that takes `&self`, and so needs the actor to be `Sync`.
fn first_shared_across_await<'b, 'a>(block: &'b Block<'a>) -> Option<&'b Method<'a>> {
    block.methods.iter().find(|method| {
        method.refusal.is_none()
            && (method.is_async() || method.mode() == Mode::Interleaved)
            && method.receiver.and_then(|receiver| types::access(receiver, block.actor_name))
                == Some(Access::Shared)
    })
}
