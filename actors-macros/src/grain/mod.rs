//! `#[derive(Grain)]`: the `Grain` impl.

mod expand;
mod parse;
mod settings;
mod state;

use crate::errors::Errors;
use proc_macro2::TokenStream;
use quote::quote;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let input = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let item = parse::grain(&input, &mut errors).map(|grain| expand::grain_impl(&grain));
    quote!(#errors #item)
}
