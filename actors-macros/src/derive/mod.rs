//! `#[derive(Actor)]`: the handle type and the `Actor` impl.

mod expand;
mod parse;
mod settings;

use crate::errors::Errors;
use proc_macro2::TokenStream;
use quote::quote;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let input = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let items = expand::items(&parse::actor(&input, &mut errors));
    quote!(#errors #items)
}
