//! Writes the `Handlers` impl, through which the turn loop reaches the user's methods.

use super::{Names, bounds::Bounds, message::by_variant};
use crate::{
    handlers::{
        markers::{Hook, Marker},
        model::{Block, Method, Mode, Source},
    },
    lints::generated_name,
};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ext::IdentExt, spanned::Spanned};

pub(super) fn handlers_impl(block: &Block<'_>, names: &Names, bounds: &Bounds) -> TokenStream {
    let Names { private, actor, message, impl_generics, .. } = names;
    let Bounds { required, assumed, .. } = bounds;
    let crate_path = &block.crate_path;

    let table = block.turns().map(|(handler, _)| {
        let (name, mode) = (handler.name(), mode(handler, names));
        let (is_reminder, opens_reply) = (handler.is_reminder(), handler.later_reply().is_some());
        let skip_abandoned = is_reminder || handler.markers.has(Marker::SkipAbandoned);
        let (is_read_only, may_await) =
            (handler.is_read_only(block.actor_name), !handler.never_awaits());
        quote!(#private::Handler {
            name: #name, mode: #mode, skip_abandoned: #skip_abandoned, opens_reply: #opens_reply,
            is_reminder: #is_reminder, is_read_only: #is_read_only, may_await: #may_await,
        })
    });
    let index =
        by_variant(block, names, quote!(__message), (0_usize..).map(|index| quote!(#index)));

    let parameters = quote! {
        __actor: &mut Self,
        __message: #message,
        __cx: &#crate_path::Context<Self>,
        __turn: &mut #private::Turn,
    };
    let run_sync = run(block, names, bounds, |mode| matches!(mode, Mode::Sync | Mode::Blocking))
        .map(|body| quote!(#[inline] fn run_sync(#parameters) { #body }));
    // An `async fn` would keep a second copy of each parameter in its future.
    let run_async = run(block, names, bounds, |mode| mode == Mode::Async).map(|body| {
        quote! {
            fn run_async(#parameters)
                -> impl ::core::future::Future<Output = ()> + ::core::marker::Send
            {
                async move { #body }
            }
        }
    });
    let interleave = run(block, names, bounds, |mode| mode == Mode::Interleaved).map(|body| {
        quote! {
            fn interleave<'__turns>(
                __actor: &'__turns Self,
                __cx: &'__turns #crate_path::Context<Self>,
            ) -> #private::Interleaver<'__turns, #message> {
                ::std::boxed::Box::new(move |__message, __turn| #body)
            }
        }
    });
    let run_reentrant = run(block, names, bounds, |mode| mode == Mode::Reentrant).map(|body| {
        quote! {
            fn run_reentrant(
                __this: #crate_path::This<Self>,
                __message: #message,
                __turn: &mut #private::Turn,
            ) -> #private::Overlapping<'static> {
                #body
            }
        }
    });
    let hooks = (block.hooks().filter(|(method, _)| !method.is_reminder()))
        .map(|(method, kind)| hook(method, kind, block, names));
    let on_reminder = block.reminder().map(|(_, variant)| {
        let message_name = &names.message_name;
        quote! {
            const ON_REMINDER:
                ::core::option::Option<fn(::std::boxed::Box<#private::Reminder>) -> #message> =
                ::core::option::Option::Some(|__due| #message_name::#variant { reminder: __due });
        }
    });

    quote! {
        #[automatically_derived]
        impl #impl_generics #private::Handlers for #actor where #required #assumed {
            type Message = #message;

            const HANDLERS: &'static [#private::Handler] = &[#(#table),*];

            #[inline]
            fn handler_index(__message: &#message) -> ::core::primitive::usize {
                #index
            }

            #run_sync
            #run_async
            #interleave
            #run_reentrant
            #(#hooks)*
            #on_reminder
        }
    }
}

fn mode(method: &Method<'_>, Names { private, .. }: &Names) -> TokenStream {
    match method.mode() {
        Mode::Sync => quote!(#private::Mode::Sync),
        Mode::Async => quote!(#private::Mode::Async),
        Mode::Blocking => quote!(#private::Mode::Blocking),
        Mode::Interleaved => quote!(#private::Mode::Interleaved),
        Mode::Reentrant => quote!(#private::Mode::Reentrant),
    }
}

/// A `match` that runs the handlers whose mode is `wanted`, if there are any.
fn run(
    block: &Block<'_>,
    names: &Names,
    bounds: &Bounds,
    wanted: impl Fn(Mode) -> bool,
) -> Option<TokenStream> {
    let Names { private, message_name, .. } = names;
    let arms: Vec<_> = (block.turns().filter(|(handler, _)| wanted(handler.mode())))
        .map(|(handler, variant)| {
            if handler.is_reminder() {
                let turn = reminder_turn(handler, names);
                return quote!(#message_name::#variant { reminder: __due } => { #turn });
            }
            let fields = handler.arguments().map(|argument| &argument.name);
            let bindings = handler.arguments().map(|argument| binding(&argument.name));
            let turn = turn(handler, names, bounds);
            quote!(#message_name::#variant { #(#fields: #bindings),* } => { #turn })
        })
        .collect();
    (!arms.is_empty()).then(|| quote!(match __message { #(#arms)* _ => #private::wrong_mode() }))
}

/// Code that runs a handler and sends its reply. For an overlapping handler, a future that does so.
fn turn(handler: &Method<'_>, names: &Names, bounds: &Bounds) -> TokenStream {
    let (private, cx, call) = (&names.private, context(handler, names), call(handler, names));
    let (open_reply, answer) = match handler.later_reply() {
        Some(_) => (quote!(let __reply = #private::open_reply(#cx, __turn);), quote!()),
        None => (quote!(), answer(handler, names, bounds)),
    };
    match handler.mode() {
        Mode::Sync | Mode::Async | Mode::Blocking => {
            quote!(#open_reply let __value = #call; #answer)
        }
        Mode::Interleaved | Mode::Reentrant => quote! {
            #open_reply
            ::std::boxed::Box::pin(async move {
                let __value = #call;
                #private::finish(move |__turn| { #answer })
            })
        },
    }
}

fn reminder_turn(method: &Method<'_>, names: &Names) -> TokenStream {
    let (private, call, value) = (&names.private, call(method, names), returned(method));
    quote! {
        let __cause = &*__due;
        let #value = #call;
        let __result = #private::HookResult::into_result(#value);
        #private::answer!(__turn, __result);
    }
}

/// The local for a hook's value, placed so that a wrong return type is reported where it is written.
fn returned(hook: &Method<'_>) -> TokenStream {
    let span = hook.output().map_or_else(Span::call_site, Spanned::span);
    quote_spanned!(span=> __value)
}

fn context(method: &Method<'_>, Names { private, .. }: &Names) -> TokenStream {
    match method.mode() {
        Mode::Reentrant => quote!(#private::context_of(&__this)),
        _ => quote!(__cx),
    }
}

/// The local that holds an argument. The user's own name for it might hide one of ours.
pub(super) fn binding(argument: &Ident) -> Ident {
    format_ident!("__argument_{}", argument.unraw(), span = Span::mixed_site())
}

/// The expression that runs `method` to its end.
fn call(method: &Method<'_>, names: &Names) -> TokenStream {
    let arguments = method.parameters.iter().map(|parameter| {
        let binding = binding(&parameter.name);
        match parameter.source {
            Source::Moved => quote!(#binding),
            Source::Copied(lent) => {
                let lent = names.without_self(lent);
                quote!(::core::borrow::Borrow::<#lent>::borrow(&#binding))
            }
            Source::Context => context(method, names),
            Source::This => quote!(&__this),
            Source::Reply(_) => quote!(__reply),
            Source::Cause => quote!(__cause),
        }
    });
    let name = generated_name(&method.item.sig.ident);
    let wait = method.is_async().then(|| quote!(.await));
    let actor = method.receiver.map(|_| quote!(__actor,));
    quote!(Self::#name(#actor #(#arguments),*) #wait)
}

/// The statements that hand `__value` to the caller.
fn answer(handler: &Method<'_>, names: &Names, bounds: &Bounds) -> TokenStream {
    let (private, reply) = (&names.private, names.reply_type(handler));
    let answer = quote!(#private::answer!(__turn, __value););
    match bounds.assumption(&reply) {
        // An alias, since Clippy allows some types in a public signature but not in a private one.
        Some(assumption) => quote! {
            type __Reply = #reply;
            #[inline]
            fn __answer(__turn: &mut #private::Turn, __value: __Reply) where #assumption {
                #answer
            }
            __answer(__turn, __value);
        },
        None => answer,
    }
}

fn hook(method: &Method<'_>, hook: Hook, block: &Block<'_>, names: &Names) -> TokenStream {
    let (crate_path, private) = (&block.crate_path, &names.private);
    let function = format_ident!("{}", hook.name());
    let constant = format_ident!("{}", hook.name().to_uppercase());
    let cause = hook.cause().map(|cause| format_ident!("{cause}"));
    let cause = cause.map(|cause| quote!(__cause: &#crate_path::#cause));
    let (mode, call) = (mode(method, names), call(method, names));

    let value = returned(method);
    let (output, result) = match hook {
        Hook::Error => (quote!(#crate_path::Directive), quote!(#value)),
        Hook::Start | Hook::Stop | Hook::Reminder => (
            quote!(::core::result::Result<(), #private::BoxError>),
            quote!(#private::HookResult::into_result(#value)),
        ),
    };
    quote! {
        const #constant: ::core::option::Option<#private::Mode> =
            ::core::option::Option::Some(#mode);

        fn #function(__actor: &mut Self, __cx: &#crate_path::Context<Self>, #cause)
            -> impl ::core::future::Future<Output = #output> + ::core::marker::Send
        {
            async move {
                let #value = #call;
                let __result: #output = #result;
                __result
            }
        }
    }
}
