//! Writes the handle type and the `Actor` impl.

use super::{parse::Actor, settings::Setting};
use crate::{
    lints::{allowed, generated, generated_name},
    syntax::replace_self,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, ext::IdentExt, visit::Visit};

pub(super) fn items(Actor { input, crate_path, renaming, settings }: &Actor<'_>) -> TokenStream {
    let DeriveInput { vis, ident, generics, .. } = input;
    let export = renaming.export(ident, vis, crate_path);
    let (allowed, vis, ident) = (
        allowed(|finder| finder.visit_derive_input(input)),
        generated(vis),
        &generated_name(ident),
    );
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let actor = quote!(#ident #type_generics);
    let declared_generics = replace_self(generics, &actor);
    let impl_generics = replace_self(impl_generics, &actor);
    let bounds = where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounds = replace_self(quote!(#(#bounds,)*), &actor);

    let name = ident.unraw().to_string();
    let handle_name = renaming.handle(ident);
    let handle_label = handle_name.unraw().to_string();
    let handle = quote!(#handle_name #type_generics);
    let actor_ref = quote!(#crate_path::ActorRef<#actor>);
    let private = quote!(#crate_path::__private::macros);
    let summary = format!("A handle to a running [`{name}`], with a method for each handler.");

    let is_generic = !generics.params.is_empty();
    let is_send = is_generic.then(|| quote!(Self: ::core::marker::Send));
    // Without a bound on `Handlers` or `Send`, a missing one is reported once, and not at each use.
    let requirement = if is_generic {
        quote!(Self: #private::Handlers)
    } else {
        quote!(Self: for<'__claim> #private::Movable)
    };
    let sender = if is_generic {
        quote!(#private::Indirect<<Self as #private::Handlers>::Message>)
    } else {
        quote!(#private::Direct)
    };
    let settings =
        settings.iter().map(|Setting { field, value }| quote!(__settings.#field = #value;));

    quote! {
        #[doc = #summary]
        ///
        /// Clones are cheap, and all reach the same actor.
        #allowed
        #vis struct #handle_name #declared_generics (#actor_ref) where #bounds;

        #export

        #allowed
        const _: () = {
            #[automatically_derived]
            impl #impl_generics #private::Movable for #actor where #bounds #is_send {}

            #[automatically_derived]
            impl #impl_generics #crate_path::Actor for #actor where #bounds #requirement {
                type Handle = #handle;
                type __Sender = #sender;
                const __NAME: &'static ::core::primitive::str = #name;
                const __SETTINGS: #private::Settings = {
                    let mut __settings = #private::DEFAULT_SETTINGS;
                    #(#settings)*
                    __settings
                };
            }

            #[automatically_derived]
            impl #impl_generics ::core::ops::Deref for #handle where #bounds {
                type Target = #actor_ref;

                #[inline]
                fn deref(&self) -> &#actor_ref {
                    &self.0
                }
            }

            #[automatically_derived]
            impl #impl_generics ::core::convert::From<#actor_ref> for #handle where #bounds {
                #[inline]
                fn from(__actor: #actor_ref) -> Self {
                    Self(__actor)
                }
            }

            #[automatically_derived]
            impl #impl_generics ::core::clone::Clone for #handle where #bounds {
                #[inline]
                fn clone(&self) -> Self {
                    Self(::core::clone::Clone::clone(&self.0))
                }
            }

            #[automatically_derived]
            impl #impl_generics ::core::fmt::Debug for #handle where #bounds {
                fn fmt(&self, __out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    __out.debug_tuple(#handle_label).field(&self.0).finish()
                }
            }

            #[automatically_derived]
            impl #impl_generics ::core::cmp::PartialEq for #handle where #bounds {
                #[inline]
                fn eq(&self, __other: &Self) -> ::core::primitive::bool {
                    self.0 == __other.0
                }
            }

            #[automatically_derived]
            impl #impl_generics ::core::cmp::Eq for #handle where #bounds {}

            #[automatically_derived]
            impl #impl_generics ::core::hash::Hash for #handle where #bounds {
                #[inline]
                fn hash<__Hasher: ::core::hash::Hasher>(&self, __state: &mut __Hasher) {
                    ::core::hash::Hash::hash(&self.0, __state);
                }
            }
        };
    }
}
