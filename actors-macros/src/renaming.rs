//! Carries `#[actor(message = .., handle = ..)]` from the derive to the `#[handlers]` block.
//!
//! One macro cannot see another's input. So the derive declares a `macro_rules!` macro under the
//! handle's default name, and importing the handle imports that macro too. `#[handlers]` wraps its
//! second step, a hidden derive, in a call of that macro. The macro adds the chosen names to the
//! derive's input, as `#[__names(..)]`.

use crate::{
    errors::Errors,
    lints::{generated, generated_name},
    options::{self, Entry},
    syntax::suffixed,
};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Path, Visibility};

pub(crate) const OPTIONS: [&str; 2] = ["message", "handle"];

/// The names that the user chose for generated types.
#[derive(Default)]
pub(crate) struct Renaming {
    message: Option<Ident>,
    handle: Option<Ident>,
}

impl Renaming {
    pub(crate) fn parse(entries: &[Entry], errors: &mut Errors) -> Self {
        let [message, handle] = OPTIONS.map(|option| {
            let Entry { value, .. } = options::find(entries, option)?;
            errors.check(syn::parse2(value.clone()).map_err(|_| {
                let message =
                    format!("`{option}` takes a new type's name, without quotes or a path");
                syn::Error::new_spanned(value, message)
            }))
        });
        Self { message, handle }
    }

    pub(crate) fn message(&self, actor: &Ident) -> Ident {
        self.message.as_ref().map_or_else(|| suffixed(actor, "Message"), generated_name)
    }

    pub(crate) fn handle(&self, actor: &Ident) -> Ident {
        self.handle.as_ref().map_or_else(|| suffixed(actor, "Handle"), generated_name)
    }

    /// Declares the macro that the block of `actor` calls.
    pub(crate) fn export(&self, actor: &Ident, vis: &Visibility, crate_path: &Path) -> TokenStream {
        let name = Self::default().handle(actor);
        let vis = match vis {
            Visibility::Public(_) => quote!(pub(crate)),
            narrower => generated(narrower),
        };
        // A generated macro may not shadow a different one, so actors share theirs if they can.
        if self.message.is_none() && self.handle.is_none() {
            return quote!(#[doc(hidden)] #vis use #crate_path::__private::macros::default_names as #name;);
        }
        let (message, handle) = (self.message.iter(), self.handle.iter());
        quote! {
            macro_rules! __actor_names {
                ($hash:tt $derive:tt $($item:tt)*) => {
                    $hash $derive
                    #[__names(#(message = #message,)* #(handle = #handle,)*)]
                    $($item)*
                };
            }

            #[doc(hidden)]
            #vis use __actor_names as #name;
        }
    }
}
