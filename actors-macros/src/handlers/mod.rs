//! `#[handlers]`, in two steps. The first resolves `cfg`, parses the block into a model and validates
//! it. The second knows the [names](crate::renaming) of the generated types, and writes the code.

mod awaits;
mod cfg;
mod expand;
mod guard;
mod markers;
mod model;
mod parse;
mod second_step;
mod types;
mod validate;

pub(crate) use self::second_step::generate;
use crate::{errors::Errors, options};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Item;

pub(crate) fn expand(options: TokenStream, input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut item = match errors.check(syn::parse2(input.clone())) {
        Some(Item::Impl(item)) => item,
        Some(_) => {
            let message = "`#[handlers]` goes on an `impl` block, as in `#[handlers] impl Counter`";
            errors.push(syn::Error::new(proc_macro2::Span::call_site(), message));
            return quote!(#errors #input);
        }
        None => return quote!(#errors #input),
    };

    let (answers, options) = cfg::Answers::split_off(options);
    let entries = options::parse([options.clone()], &["crate"], &mut errors);
    let crate_path = options::crate_path(&entries, &mut errors);
    if let Err(question) = cfg::settle(&mut item, &answers) {
        return question.ask(&crate_path, &answers, &options, &input);
    }

    let with_markers = item.clone();
    let generated = parse::block(&mut item, crate_path, &mut errors).map(|mut block| {
        validate::block(&mut block, &mut errors);
        second_step::invocation(&block, &with_markers)
    });
    quote!(#errors #item #generated)
}
