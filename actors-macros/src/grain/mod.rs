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

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_has_up_to_128_bytes_and_a_key_up_to_1024_workers() {
        for (past, fits) in [(0, true), (1, false)] {
            let (name, workers) = ("N".repeat(128 + past), 1024 + past);
            for item in [
                format!("struct {name};"),
                format!("#[grain(name = {name:?})] struct Short;"),
                format!("#[grain(stateless_worker = {workers})] struct Short;"),
            ] {
                let expanded = super::expand(item.parse().unwrap()).to_string();
                assert_eq!(!expanded.contains("compile_error"), fits, "{item}");
            }
        }
    }
}
