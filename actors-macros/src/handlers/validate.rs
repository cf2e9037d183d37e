//! Refuses the signatures and markers that cannot work, and says what to write instead.

use super::{
    guard,
    markers::{Hook, Marker},
    model::{Block, Method, Mode, Parameter, Role, Source},
    types::{self, Access},
};
use crate::{errors::Errors, syntax::peel};
use proc_macro2::Ident;
use std::mem;
use syn::{GenericParam, Safety, Type};

pub(super) fn block(block: &mut Block<'_>, errors: &mut Errors) {
    for mut method in mem::take(&mut block.methods) {
        // The compiler reports a name that is defined twice.
        if block.methods.iter().any(|earlier| earlier.name() == method.name()) {
            continue;
        }
        markers(&method, errors);

        let mut refusals = Errors::default();
        clashes(&method, &block.methods, &mut refusals);
        signature(&method, block.actor_name, &mut refusals);
        supplied_parameters(&method, &mut refusals);
        match method.role {
            Role::Handler { .. } => {
                overlap(&method, block.actor_name, &mut refusals);
                handler(&method, &mut refusals);
            }
            Role::Hook(kind) => hook(&method, kind, &mut refusals),
        }
        method.refusal = errors.absorb(refusals);

        guard::check(&method, errors);
        block.methods.push(method);
    }
}

/// Refuses a name for the message enum that an argument's type has. No enum can hold itself, so the
/// user means another type.
pub(super) fn message_name(block: &Block<'_>, name: &Ident) -> syn::Result<()> {
    let clashes = |argument: &&Parameter<'_>| {
        let ty = if let Source::Copied(lent) = argument.source { lent } else { argument.ty };
        let ty = types::only_argument(ty, "Option").unwrap_or(ty);
        matches!(peel(ty), Type::Path(ty)
            if ty.qself.is_none() && ty.path.segments.len() == 1 && ty.path.segments[0].ident == *name)
    };
    let mut arguments = block.handlers().flat_map(|(handler, _)| handler.arguments());
    let Some(argument) = arguments.find(clashes) else { return Ok(()) };
    let actor = block.actor_name;
    let message = format!(
        "`{name}` is also the name of the message enum of `{actor}`; \
         rename that with `#[actor(message = {actor}Call)]` above the type"
    );
    Err(syn::Error::new_spanned(argument.ty, message))
}

fn markers(method: &Method<'_>, errors: &mut Errors) {
    if let Some(marker) = method.markers.get(Marker::Blocking)
        && method.item.sig.asyncness.is_some()
    {
        errors.at(marker, "a `#[blocking]` method cannot be async; remove `async` or this marker");
    }
    let places = [Marker::Blocking, Marker::Interleave, Marker::Reentrant];
    let mut places = method.markers.iter().filter(|(marker, _)| places.contains(marker));
    let Role::Hook(hook) = method.role else {
        if let (Some((first, _)), Some((second, marker))) = (places.next(), places.next()) {
            errors.at(marker, format!("a handler cannot be both {first} and {second}; remove one"));
        }
        return;
    };
    for (marker, written) in places.filter(|(marker, _)| *marker != Marker::Blocking) {
        errors.at(written, format!("a hook overlaps no other turn; remove {marker}"));
    }
    if let Some(marker) = method.markers.get(Marker::SkipAbandoned) {
        errors.at(marker, "a hook has no caller to abandon it; remove `#[skip_abandoned]`");
    }
    for (other, marker) in method.markers.hooks().skip(1) {
        let (hook, other) = (Marker::Hook(hook), Marker::Hook(other));
        errors.at(marker, format!("this method is already {hook}; give {other} its own method"));
    }
}

fn clashes(method: &Method<'_>, earlier: &[Method<'_>], errors: &mut Errors) {
    for other in earlier {
        let name = other.name();
        match (&method.role, &other.role) {
            (Role::Handler { variant }, Role::Handler { variant: taken }) if variant == taken => {
                let message = format!(
                    "this handler and `{name}` would share the message variant `{variant}`; \
                     rename one"
                );
                return errors.at(&method.item.sig.ident, message);
            }
            (Role::Hook(hook), Role::Hook(taken)) if hook == taken => {
                let marker = Marker::Hook(*hook);
                let message = format!("`{name}` is already the {marker} hook; merge the two");
                return errors.at(method.markers.get(marker), message);
            }
            _ => {}
        }
    }
}

fn signature(method: &Method<'_>, actor: &Ident, errors: &mut Errors) {
    let signature = &method.item.sig;
    let what = match method.role {
        Role::Handler { .. } => "a handler",
        Role::Hook(_) => "a hook",
    };
    let mut refuse = |tokens: &dyn quote::ToTokens, problem, fix| {
        errors.at(tokens, format!("{what} {problem}; {fix}, or move the method to a plain `impl`"));
    };
    match method.receiver {
        Some(receiver) if types::access(receiver, actor).is_none() => {
            refuse(receiver, "only borrows its actor", "write `&self` or `&mut self`");
        }
        None if matches!(method.role, Role::Hook(_)) => {
            refuse(&signature.ident, "borrows its actor", "add `&mut self` as the first parameter");
        }
        _ => {}
    }
    if let Safety::Unsafe(token) = &signature.safety {
        refuse(token, "cannot be `unsafe`", "use an `unsafe` block inside it");
    }
    let generics = &signature.generics;
    let is_lifetime = |parameter: &&GenericParam| matches!(parameter, GenericParam::Lifetime(_));
    if let Some(parameter) = generics.params.iter().find(|parameter| !is_lifetime(parameter)) {
        refuse(parameter, "cannot be generic", "use a concrete type or a `Box<dyn Trait + Send>`");
    } else if let Some(clause) = generics.where_clause.as_ref().filter(|c| !c.predicates.is_empty())
    {
        refuse(clause, "cannot have a `where` clause", "put the bounds on the `impl` block");
    }
}

/// Checks the parameters that the actor fills in.
fn supplied_parameters(method: &Method<'_>, errors: &mut Errors) {
    let mut seen = Vec::new();
    for Parameter { ty, source, .. } in &method.parameters {
        let name = match (source, &method.role) {
            (Source::Context, _) => "Context<Self>",
            (Source::This, _) => "This<Self>",
            (Source::Cause, Role::Hook(hook)) => hook.cause().unwrap_or_default(),
            _ => continue,
        };
        let is_lent = types::reference(ty).is_some_and(|reference| {
            reference.mutability.is_none() && !types::is_static(reference.lifetime.as_ref())
        });
        if seen.contains(&name) {
            errors.at(ty, format!("this method already takes a `&{name}`; remove one"));
        } else if !is_lent {
            errors.at(ty, format!("the actor only lends this value; write `&{name}`"));
        }
        seen.push(name);
    }
}

/// Checks that a handler reaches its actor in the way that its marker allows.
fn overlap(method: &Method<'_>, actor: &Ident, errors: &mut Errors) {
    let this = method.parameters.iter().find(|param| matches!(param.source, Source::This));
    match (method.receiver, this) {
        (Some(receiver), _) if method.markers.has(Marker::Reentrant) => {
            let message = "a `#[reentrant]` handler cannot borrow its actor across awaits; \
                           take `this: &This<Self>` in place of `self`";
            errors.at(receiver, message);
        }
        (Some(_), Some(this)) => {
            let message = "only a `#[reentrant]` handler gets a `This`; \
                           add that marker and remove `self`";
            errors.at(this.ty, message);
        }
        (Some(receiver), None)
            if method.mode() == Mode::Interleaved
                && types::access(receiver, actor) == Some(Access::Exclusive) =>
        {
            let message = "`#[interleave]` turns share their actor; write `&self`, \
                           or use `#[reentrant]` to change the state";
            errors.at(receiver, message);
        }
        (None, None) => {
            let message = "a `#[reentrant]` handler needs its actor; \
                           add `this: &This<Self>` as the first parameter";
            errors.at(&method.item.sig.ident, message);
        }
        (None, Some(_)) if !method.is_async() => {
            errors
                .at(method.item.sig.fn_token, "a `#[reentrant]` handler awaits; write `async fn`");
        }
        _ => {}
    }
}

fn handler(method: &Method<'_>, errors: &mut Errors) {
    let lifetimes = method.item.sig.generics.lifetimes();
    let lifetimes: Vec<_> = lifetimes.map(|parameter| &parameter.lifetime.ident).collect();
    for parameter in method.arguments() {
        argument(parameter, &lifetimes, errors);
    }
    let replies = method.parameters.iter().filter(|param| matches!(param.source, Source::Reply(_)));
    for lent in replies.clone().filter(|param| types::reference(param.ty).is_some()) {
        errors.at(lent.ty, "a `Reply` is the handler's to keep and use up; take it by value");
    }
    for second in replies.skip(1) {
        errors.at(
            second.ty,
            "a call has one answer, and this handler already takes a `Reply`; remove one, \
             or take one that the caller passes on as a `Box<Reply<..>>`",
        );
    }
    if let (Some(_), Some(output)) = (method.later_reply(), method.output())
        && !matches!(peel(output), Type::Tuple(unit) if unit.elems.is_empty())
    {
        let message = "a handler that takes a `Reply` answers through it; remove the return type, \
                       take one that the caller passes on as a `Box<Reply<..>>`, \
                       or if this `Reply` is a type of your own, give it another name";
        errors.at(output, message);
    }
    let Some(output) = method.reply() else { return };
    if let Some(found) = types::first_impl_trait(output) {
        let message = "a handler cannot return `impl Trait`; name the type, \
                       return a `Box<dyn Trait + Send>`, or write `async fn` for a future";
        errors.at(found, message);
    } else if let Some(borrow) = types::first_borrow(output, &lifetimes) {
        let message = "a reply outlives the turn, so it cannot borrow; \
                       return an owned value, such as a `String`, a clone or an `Arc`";
        errors.at(borrow, message);
    } else if let Type::Never(never) = peel(output) {
        errors.at(never, "a reply cannot have the type `!`; write `std::convert::Infallible`");
    }
}

fn argument(Parameter { ty, source, .. }: &Parameter<'_>, short: &[&Ident], errors: &mut Errors) {
    let carried = match source {
        Source::Copied(lent) => lent,
        _ => ty,
    };
    if types::reference(ty).is_some_and(|reference| reference.mutability.is_some()) {
        let message = "a message cannot carry a `&mut` borrow; \
                       take the value itself, and return it if the caller needs it back";
        errors.at(ty, message);
    } else if let Some(found) = types::first_impl_trait(ty) {
        let message = "a message cannot carry an `impl Trait`; \
                       use a concrete type or a `Box<dyn Trait + Send>`";
        errors.at(found, message);
    } else if let (Source::Copied(_), Type::TraitObject(_)) = (source, peel(carried)) {
        let message = "a `&dyn Trait` cannot be copied into a message; \
                       take a `Box<dyn Trait + Send>` or an `Arc<dyn Trait + Send + Sync>`";
        errors.at(ty, message);
    } else if let Some(borrow) = types::first_borrow(carried, short) {
        let message = "only an outermost `&T` is copied into the message; \
                       use an owned type here, such as `String` for `&str`, or a `'static` borrow";
        errors.at(borrow, message);
    }
}

fn hook(method: &Method<'_>, hook: Hook, errors: &mut Errors) {
    let marker = Marker::Hook(hook);
    let cause = hook.cause().map(|cause| format!(" and `&{cause}`")).unwrap_or_default();
    for Parameter { ty, .. } in method.arguments() {
        let message = format!(
            "an {marker} hook can take only `&Context<Self>`{cause}; \
             keep other values in the actor's fields"
        );
        errors.at(ty, message);
    }
    if hook == Hook::Error && method.output().is_none() {
        let message = format!("an {marker} hook decides what happens next; add `-> Directive`");
        errors.at(&method.item.sig.ident, message);
    }
}
