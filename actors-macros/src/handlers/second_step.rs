//! The second step of `#[handlers]`: gets the names of the generated types from the actor's
//! [renaming](crate::renaming) macro, and then expands the block.

use super::{expand, model::Block, parse, validate};
use crate::{
    errors::Errors,
    options,
    renaming::{self, Renaming},
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Attribute, DeriveInput, ItemImpl, Path, PathArguments, Token, ext::IdentExt, parse::ParseStream,
};

/// `item` is the block with its markers still in place.
pub(super) fn invocation(block: &Block<'_>, item: &ItemImpl) -> TokenStream {
    let crate_path = &block.crate_path;
    let mut renaming = block.path_beside_actor(Renaming::default().handle(block.actor_name));
    renaming.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);

    // With a second block, the first error is that this name is defined twice.
    let actor = block.actor_path.segments.iter().map(|segment| segment.ident.unraw().to_string());
    let carrier = format_ident!(
        "_{}_takes_one_handlers_block_so_merge_them",
        Vec::from_iter(actor).join("_").replace('$', ""),
        span = Span::call_site().located_at(block.actor_name.span())
    );
    quote! {
        // The enum is not declared until after the items that it stands for.
        #[doc(hidden)]
        const #carrier: () = ();

        #renaming! {
            #[derive(#crate_path::__private::macros::__Handlers)]
            #[__block(#crate_path; #item)]
            #[doc(hidden)]
            enum #carrier {}
        }
    }
}

pub(crate) fn generate(carrier: TokenStream) -> TokenStream {
    try_generate(carrier).unwrap_or_else(syn::Error::into_compile_error)
}

fn try_generate(carrier: TokenStream) -> syn::Result<TokenStream> {
    let DeriveInput { attrs, ident, .. } = syn::parse2(carrier)?;
    let named = |name| attrs.iter().find(|attribute: &&Attribute| attribute.path().is_ident(name));
    let block =
        named("__block").ok_or_else(|| syn::Error::new_spanned(ident, "write `#[handlers]`"));
    let (crate_path, mut item) = block?.parse_args_with(|input: ParseStream<'_>| {
        let crate_path = Path::parse_mod_style(input)?;
        input.parse::<Token![;]>()?;
        Ok((crate_path, input.parse::<ItemImpl>()?))
    })?;
    let names = named("__names").map(Attribute::parse_args).transpose()?;

    // The derive and the first step have reported these.
    let reported = &mut Errors::default();
    let renaming = Renaming::parse(&options::parse(names, &renaming::OPTIONS, reported), reported);
    let Some(mut block) = parse::block(&mut item, crate_path, reported) else {
        return Ok(TokenStream::new());
    };
    validate::block(&mut block, reported);

    let (mut message, mut errors) = (renaming.message(block.actor_name), Errors::default());
    if let Err(clash) = validate::message_name(&block, &message) {
        errors.push(clash);
        // The name is left to the user's type, so that no other error follows.
        message = format_ident!("__{message}");
    }
    let items = expand::items(&block, message, renaming.handle(block.actor_name));
    Ok(quote!(#errors #items))
}
