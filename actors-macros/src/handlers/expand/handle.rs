//! Writes the handle's methods, one for each handler.

use super::{Names, bounds::Bounds};
use crate::{
    handlers::model::{Block, Method, Role, Source},
    lints::{generated, generated_name},
};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{AttrStyle, Attribute, Meta};

pub(super) fn methods(block: &Block<'_>, names: &Names, bounds: &Bounds) -> TokenStream {
    let methods = block.methods.iter().filter_map(|handler| {
        let Role::Handler { variant } = &handler.role else { return None };
        Some(match &handler.refusal {
            None => method(handler, variant, block, names, bounds),
            Some(refusal) => stand_in(handler, refusal, names),
        })
    });
    let (impl_generics, handle, required) = (&names.impl_generics, &names.handle, &bounds.required);
    quote! {
        impl #impl_generics #handle where #required {
            #(#methods)*
        }
    }
}

fn method(
    handler: &Method<'_>,
    variant: &Ident,
    block: &Block<'_>,
    names: &Names,
    bounds: &Bounds,
) -> TokenStream {
    let Names { private, actor, message_name, .. } = names;
    let crate_path = &block.crate_path;
    let (vis, name) = (generated(&handler.item.vis), generated_name(&handler.item.sig.ident));
    let (parameters, fields): (Vec<_>, Vec<_>) = (handler.arguments())
        .map(|argument| {
            let name = &argument.name;
            if let Source::Copied(lent) = argument.source {
                let lent = names.without_self(lent);
                let copy = quote!(<#lent as ::std::borrow::ToOwned>::to_owned(#name));
                (quote!(#name: &#lent), quote!(#name: #copy))
            } else {
                let ty = names.without_self(argument.ty);
                (quote!(#name: #ty), quote!(#name))
            }
        })
        .unzip();
    let reply = names.reply_type(handler);
    let call = match bounds.claim_number(&reply) {
        Some(number) => quote!(#private::call_claimed::<_, _, __Site, #number>),
        None => quote!(#private::call),
    };
    let attributes = forwarded_attributes(handler);
    // With a plain `&self`, Clippy would expect an `iter` to return an iterator.
    quote! {
        #attributes
        #[inline]
        #vis fn #name(self: &Self, #(#parameters),*) -> #crate_path::Call<#actor, #reply> {
            #call(::core::ops::Deref::deref(self), #message_name::#variant { #(#fields),* })
        }
    }
}

/// A stub method for a handler that failed validation, so that its call sites add no errors.
///
/// Its return type is that same compile error. The compiler prints a repeated error once, and accepts
/// any use of a value whose type has an error in it.
fn stand_in(handler: &Method<'_>, refusal: &syn::Error, names: &Names) -> TokenStream {
    let (vis, signature) = (&handler.item.vis, &handler.item.sig);
    let (name, generics) = (generated_name(&signature.ident), &signature.generics);
    let (where_clause, refusal) = (&generics.where_clause, refusal.to_compile_error());
    let types = handler.arguments().map(|argument| argument.ty);
    names.without_self(quote! {
        #[doc(hidden)]
        #vis fn #name #generics (&self, #(_: #types),*) -> [(); #refusal] #where_clause {
            ::core::unreachable!()
        }
    })
}

fn forwarded_attributes(handler: &Method<'_>) -> TokenStream {
    let is_forwarded = |attribute: &&Attribute| {
        ["doc", "cfg", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    };
    let forwarded: Vec<_> = (handler.item.attrs.iter().filter(is_forwarded))
        .map(|attribute| Attribute { style: AttrStyle::Outer, ..attribute.clone() })
        .collect();
    let has_text = forwarded.iter().any(|attribute| {
        attribute.path().is_ident("doc") && matches!(attribute.meta, Meta::NameValue(_))
    });
    // `missing_docs` then points at the handler alone.
    let summary = format!("Calls the `{}` handler.", handler.name());
    let summary = (!has_text).then(|| quote!(#[doc = #summary]));
    quote!(#summary #(#forwarded)*)
}
