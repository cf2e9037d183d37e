//! Writes the `Wire` impl, by which a grain's calls reach another process.

use super::{Names, bounds::Bounds, dispatch::binding};
use crate::handlers::model::{Block, Method};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashMap;
use syn::ext::IdentExt;

/// `None` for a generic block. No grain is generic.
pub(super) fn wire_impl(block: &Block<'_>, names: &Names, bounds: &Bounds) -> Option<TokenStream> {
    if names.is_generic {
        return None;
    }
    let Names { private, actor, message, message_name, .. } = names;
    let Bounds { required, assumed, .. } = bounds;
    let (result, option) = (quote!(::core::result::Result), quote!(::core::option::Option));

    let (mut carried, mut seen) = (Vec::new(), HashMap::new());
    let mut carrier = |ty: TokenStream| {
        let number = *seen.entry(ty.to_string()).or_insert(carried.len());
        let bound = quote!(#private::CarriesNth<#ty, #number>);
        if number == carried.len() {
            carried.push(bound.clone());
        }
        quote!(<__Codec as #bound>)
    };
    let (mut writes, mut reads, mut codecs) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (handler, variant)) in block.handlers().enumerate() {
        let fields: Vec<_> = handler.arguments().map(|argument| &argument.name).collect();
        let bindings: Vec<_> = fields.iter().copied().map(binding).collect();
        let carriers: Vec<_> =
            handler.arguments().map(|argument| carrier(names.field_type(argument))).collect();
        let (labels, reply) = (labels(handler), carrier(names.reply_type(handler)));
        writes.push(quote! {
            #message_name::#variant { #(#fields: ref #bindings),* } => {
                #(#carriers::write(__out, #labels, #bindings)?;)*
                #result::Ok(())
            }
        });
        reads.push(quote! {
            #index => #result::Ok(#message_name::#variant {
                #(#fields: #carriers::read(__from, #labels)?),*
            }),
        });
        codecs.push(quote!(#index => #option::Some(#reply::reply_codec()),));
    }

    let codec = quote!(<__Codec as #private::Codec>);
    let refuse = quote!(_ => #result::Err(#private::does_not_travel()),);
    Some(quote! {
        #[automatically_derived]
        impl<__Codec: #private::Codec #(+ #carried)*> #private::Wire<__Codec> for #actor
        where #required #assumed
        {
            fn write_arguments(__message: &#message, __out: &mut #codec::Writer)
                -> #result<(), #private::BoxError>
            {
                match *__message { #(#writes)* #refuse }
            }

            fn read_message(__handler: ::core::primitive::usize, __from: &mut #codec::Reader<'_>)
                -> #result<#message, #private::BoxError>
            {
                match __handler { #(#reads)* #refuse }
            }

            fn reply_codec_of(__handler: ::core::primitive::usize) -> #option<#codec::ReplyCodec> {
                match __handler { #(#codecs)* _ => #option::None }
            }
        }
    })
}

/// The names under which arguments are encoded. Marking one as unused, `_amount`, does not rename it.
fn labels(handler: &Method<'_>) -> Vec<String> {
    let written: Vec<_> =
        handler.arguments().map(|argument| argument.name.unraw().to_string()).collect();
    let label = |name: &String| {
        let bare = name.trim_start_matches('_');
        let alike = written.iter().filter(|other| other.trim_start_matches('_') == bare);
        if alike.count() == 1 { bare.to_owned() } else { name.clone() }
    };
    written.iter().map(label).collect()
}
