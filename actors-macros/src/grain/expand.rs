//! Writes the `Grain` impl.

use super::{
    parse::Grain,
    state::{Downgrade, State},
};
use crate::lints::generated_name;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Member, Path, Type, spanned::Spanned};

pub(super) fn grain_impl(grain: &Grain<'_>) -> TokenStream {
    let Grain { ident, allowed, crate_path, name, key, is_local, settings, state } = grain;
    let grain = generated_name(ident);
    let private = quote!(#crate_path::__private);
    let wire = if *is_local {
        quote!(::core::option::Option::None)
    } else {
        let private = private_at(crate_path, ident.span());
        let table = quote_spanned!(ident.span()=> #private::WireTable::of());
        quote!(::core::option::Option::Some(#table))
    };
    let state_settings = state.as_ref().map(|state| {
        let (version, verify) = (state.version.iter(), state.verify.iter());
        quote!(#(version: #version,)* #(verify: #verify,)* has_state: true,)
    });
    let state_items = match state {
        Some(state) => state_items(state, crate_path),
        None => quote! {
            type State = ();
            type Stored = ();

            fn __wrap(_: #crate_path::Stored<Self::State>) -> Self::Stored {}
        },
    };
    quote! {
        #[automatically_derived]
        #allowed
        impl #crate_path::Grain for #grain {
            type Key = #key;

            const __GRAIN: #private::GrainSettings = #private::GrainSettings {
                name: #name,
                #(#settings,)*
                #state_settings
                ..#private::GrainSettings::DEFAULT
            };
            const __WIRE: ::core::option::Option<#private::WireTable<Self>> = #wire;

            #state_items
        }
    }
}

fn state_items(state: &State<'_>, crate_path: &Path) -> TokenStream {
    let State { member, ty, migrate, downgrade, .. } = state;
    let private = private_at(crate_path, ty.span());
    let value = quote_spanned!(ty.span()=> <#ty as #private::IsStored>::Value);
    // Each use fails in the same way and at the same place, so the compiler reports only one.
    let stored = quote_spanned!(ty.span()=> #private::Stored<#value>);
    let member = match member {
        Member::Named(name) => Member::Named(generated_name(name)),
        index => index.clone(),
    };
    let field = quote!(&mut __grain.#member);
    let field = quote_spanned!(ty.span()=> <#ty as #private::IsStored>::stored(#field));
    let migrate = migrate.as_ref().map(|function| {
        let span = Span::call_site().located_at(function.span());
        let call = quote_spanned!(span=> #function(__old).map_err(::core::convert::Into::into));
        quote! {
            fn __migrate(__old: #crate_path::OldRecord<'_>)
                -> ::core::result::Result<Self::State, #crate_path::__private::BoxError>
            {
                #call
            }
        }
    });
    let downgrade = downgrade.as_ref().map(|downgrade| downgrade_item(downgrade, ty, crate_path));
    quote! {
        type State = #value;
        type Stored = #stored;

        fn __wrap(__stored: #stored) -> Self::Stored {
            __stored
        }

        fn __stored(__grain: &mut Self) -> ::core::option::Option<&mut #stored> {
            ::core::option::Option::Some(#field)
        }

        #migrate
        #downgrade
    }
}

fn downgrade_item(downgrade: &Downgrade, ty: &Type, crate_path: &Path) -> TokenStream {
    let Downgrade { version, function } = downgrade;
    let [at_function, at_type] =
        [function.span(), ty.span()].map(|span| Span::call_site().located_at(span));
    let private = private_at(crate_path, at_function);
    let encode =
        quote_spanned!(at_function=> |__state| #private::Downgraded::encode(#function(__state)));
    let private = private_at(crate_path, at_type);
    let is_equal = quote_spanned!(at_type=> #private::Comparable::is_equal);
    quote! {
        const __DOWNGRADE: ::core::option::Option<#crate_path::__private::Downgrade> =
            ::core::option::Option::Some(|__data| {
                #crate_path::__private::downgrade::<Self>(__data, #version, #encode, #is_equal)
            });
    }
}

/// The path of `__private`, placed so that an error about it points at `span`.
fn private_at(crate_path: &Path, span: Span) -> TokenStream {
    let tokens = quote!(#crate_path::__private).into_iter().map(|mut token| {
        token.set_span(token.span().located_at(span));
        token
    });
    tokens.collect()
}
