//! Writes the message enum.

use super::Names;
use crate::handlers::model::Block;
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

pub(super) fn declaration(block: &Block<'_>, names: &Names) -> TokenStream {
    let Names { private, actor, message_name, impl_generics, predicates, .. } = names;
    let variants = block.handlers().map(|(handler, variant)| {
        let summary = format!("A call to `{}`.", handler.name());
        let fields = handler.arguments().map(|argument| {
            let (name, ty) = (&argument.name, names.field_type(argument));
            let summary = format!("The `{}` argument.", name.unraw());
            quote!(#[doc = #summary] #name: #ty)
        });
        quote!(#[doc = #summary] #variant { #(#fields,)* })
    });
    let reminder = block.reminder().map(|(_, variant)| {
        quote!(#[doc(hidden)] #variant { reminder: ::std::boxed::Box<#private::Reminder> },)
    });
    // An enum must use all its parameters, even those that no handler mentions.
    let unused_parameters = names.is_generic.then(|| {
        quote! {
            #[doc(hidden)]
            __Parameters(::core::convert::Infallible, ::core::marker::PhantomData<fn() -> #actor>),
        }
    });
    let summary = format!("A message in the mailbox of `{}`.", block.actor_name.unraw());
    quote! {
        #[doc = #summary]
        #[non_exhaustive]
        pub enum #message_name #impl_generics where #predicates {
            #(#variants,)*
            #reminder
            #unused_parameters
        }
    }
}

/// A `Debug` that leaves the arguments out: they may be secret, and need not be `Debug`.
pub(super) fn debug(block: &Block<'_>, names: &Names) -> TokenStream {
    let Names { message, impl_generics, predicates, .. } = names;
    let labels = block.turns().map(|(_, variant)| variant.to_string());
    let write = by_variant(block, names, quote!(self), labels.map(|l| quote!(__out.write_str(#l))));
    quote! {
        #[automatically_derived]
        impl #impl_generics ::core::fmt::Debug for #message where #predicates {
            fn fmt(&self, __out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                #write
            }
        }
    }
}

/// A `match` on the borrowed `message` that gives one of `values`, in the order of `HANDLERS`.
pub(super) fn by_variant(
    block: &Block<'_>,
    names: &Names,
    message: TokenStream,
    values: impl Iterator<Item = TokenStream>,
) -> TokenStream {
    let name = &names.message_name;
    let arms = (block.turns().zip(values))
        .map(|((_, variant), value)| quote!(#name::#variant { .. } => #value,));
    let never =
        names.is_generic.then(|| quote!(#name::__Parameters(__never, _) => match __never {},));
    quote!(match *#message { #(#arms)* #never })
}
