//! Builds the model of a `#[handlers]` block.

use super::{
    markers::{Hook, Marker, Markers},
    model::{Block, Method, Parameter, Role, Source},
    types,
};
use crate::{
    errors::Errors,
    lints::generated_name,
    syntax::{last_segment, peel},
};
use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::{FnArg, ImplItem, ImplItemFn, ItemImpl, Pat, PatType, Path, Type, ext::IdentExt};

/// Strips the markers from `item` and reads it. `None` if it is not an actor's own `impl`.
pub(super) fn block<'a>(
    item: &'a mut ItemImpl,
    crate_path: Path,
    errors: &mut Errors,
) -> Option<Block<'a>> {
    let markers: Vec<_> = (item.items.iter_mut())
        .map(|member| match member {
            ImplItem::Fn(function) => Some(Markers::take(&mut function.attrs, errors)),
            _ => None,
        })
        .collect();
    let item = &*item;

    if let Some((path, _)) = &item.trait_ {
        errors.at(path, "`#[handlers]` cannot go on a trait impl; put it on a plain `impl` block");
        return None;
    }
    let (Type::Path(actor), Some(last)) = (peel(&item.self_ty), last_segment(&item.self_ty)) else {
        errors.at(&item.self_ty, "expected the name of a type that has `#[derive(Actor)]`");
        return None;
    };
    if let Some(borrow) = types::first_borrow(&item.self_ty, &[]) {
        errors.at(borrow, "an actor cannot borrow; write `'static`");
        return None;
    }

    let methods = (item.items.iter().zip(markers))
        .filter_map(|member| match member {
            (ImplItem::Fn(function), Some(markers)) => {
                method(function, markers, &last.ident, errors)
            }
            _ => None,
        })
        .collect();
    Some(Block { item, crate_path, actor_name: &last.ident, actor_path: &actor.path, methods })
}

fn method<'a>(
    item: &'a ImplItemFn,
    markers: Markers,
    actor: &Ident,
    errors: &mut Errors,
) -> Option<Method<'a>> {
    let receiver = item.sig.receiver();
    if receiver.is_none() && !markers.has(Marker::Reentrant) {
        let takes_this = |input: &FnArg| match input {
            FnArg::Typed(typed) => matches!(source(&typed.ty, None, actor), Source::This),
            FnArg::Receiver(_) => false,
        };
        // A function that takes a `This` without a marker is a helper of reentrant handlers.
        if let Some((marker, _)) = markers.iter().next() {
            let fix = if item.sig.inputs.iter().any(takes_this) {
                "mark it `#[reentrant]`"
            } else {
                "add `&mut self` as the first parameter"
            };
            errors.at(&item.sig.ident, format!("{marker} needs a method; {fix}"));
        }
        return None;
    }
    let hook = markers.hooks().next().map(|(hook, _)| hook);
    let role = match hook {
        Some(hook) => Role::Hook(hook),
        None => Role::Handler { variant: variant_name(&item.sig.ident) },
    };
    let inputs: Vec<_> = (item.sig.inputs.iter())
        .filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        })
        .collect();
    let parameters = (inputs.iter().zip(parameter_names(&inputs)))
        .map(|(input, name)| Parameter {
            name,
            ty: &input.ty,
            source: source(&input.ty, hook, actor),
        })
        .collect();
    Some(Method { item, receiver, markers, role, parameters, refusal: None })
}

fn source<'a>(ty: &'a Type, hook: Option<Hook>, actor: &Ident) -> Source<'a> {
    let reference = types::reference(ty);
    let named = reference.map_or(ty, |reference| &reference.elem);
    if types::is_of_actor(named, "Context", actor) {
        return Source::Context;
    }
    if hook.is_none() && types::is_of_actor(named, "This", actor) {
        return Source::This;
    }
    if let (None, Some(answer)) = (hook, types::only_argument(named, "Reply")) {
        return Source::Reply(answer);
    }
    if let Some(hook) = hook
        && let (Some(cause), Some(last)) = (hook.cause(), last_segment(named))
        && last.ident == cause
    {
        return Source::Cause;
    }
    match reference {
        Some(reference) if !types::is_static(reference.lifetime.as_ref()) => Source::Copied(named),
        _ => Source::Moved,
    }
}

fn parameter_names(inputs: &[&PatType]) -> Vec<Ident> {
    let written = |input: &&PatType| match &*input.pat {
        Pat::Ident(pattern) => Some(generated_name(&pattern.ident)),
        _ => None,
    };
    let written: Vec<_> = inputs.iter().map(written).collect();
    let mut names = Vec::<Ident>::new();
    for (index, own) in written.iter().enumerate() {
        // `macro_rules!` hygiene allows two parameters of one name, but not two such fields.
        let own = own.clone().filter(|own| names.iter().all(|name| name.unraw() != own.unraw()));
        names.push(own.unwrap_or_else(|| {
            let mut name = format_ident!("arg{index}");
            while written.iter().flatten().any(|taken| taken.unraw() == name) {
                name = format_ident!("{name}_");
            }
            name
        }));
    }
    names
}

/// `add_item` gives `AddItem`.
fn variant_name(handler: &Ident) -> Ident {
    let mut name = String::new();
    for word in handler.unraw().to_string().split('_') {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters));
    }
    // `_1` and `self_` would not give identifiers.
    if !name.starts_with(unicode_ident::is_xid_start) || name == "Self" {
        name.insert_str(0, "Handler");
    }
    Ident::new(&name, Span::call_site().located_at(handler.span()))
}
