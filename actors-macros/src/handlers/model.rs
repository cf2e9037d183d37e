//! What a `#[handlers]` block declares. It borrows the user's syntax, for the spans.

use super::{
    awaits::may_await,
    markers::{Hook, Marker, Markers},
    types::{Access, access},
};
use proc_macro2::{Ident, Span};
use syn::{ImplItemFn, ItemImpl, Path, Receiver, ReturnType, Type, ext::IdentExt};

pub(super) struct Block<'a> {
    pub(super) item: &'a ItemImpl,
    pub(super) crate_path: Path,
    /// The last name in the actor's path.
    pub(super) actor_name: &'a Ident,
    pub(super) actor_path: &'a Path,
    /// Handlers and hooks, in the order written.
    pub(super) methods: Vec<Method<'a>>,
}

impl<'a> Block<'a> {
    /// The actor's path and generic arguments, with `name` in place of the actor's name.
    pub(super) fn path_beside_actor(&self, name: Ident) -> Path {
        let mut path = self.actor_path.clone();
        path.segments.last_mut().expect("a path has a segment").ident = name;
        path
    }

    /// The handlers that passed validation, each with its variant of the message enum.
    pub(super) fn handlers(&self) -> impl Iterator<Item = (&Method<'a>, &Ident)> {
        self.methods.iter().filter_map(|method| match &method.role {
            Role::Handler { variant } if method.refusal.is_none() => Some((method, variant)),
            _ => None,
        })
    }

    /// The `#[on_reminder]` hook, if one passed validation, with its variant.
    pub(super) fn reminder(&self) -> Option<(&Method<'a>, Ident)> {
        let (method, _) = self.hooks().find(|(method, _)| method.is_reminder())?;
        // No handler's variant starts with an underscore.
        Some((method, Ident::new("__OnReminder", Span::call_site())))
    }

    /// Every method that a message runs, with its variant, in the order of `HANDLERS`.
    pub(super) fn turns(&self) -> impl Iterator<Item = (&Method<'a>, Ident)> {
        self.handlers().map(|(method, variant)| (method, variant.clone())).chain(self.reminder())
    }

    /// The hooks that passed validation.
    pub(super) fn hooks(&self) -> impl Iterator<Item = (&Method<'a>, Hook)> {
        self.methods.iter().filter_map(|method| match method.role {
            Role::Hook(hook) if method.refusal.is_none() => Some((method, hook)),
            _ => None,
        })
    }
}

pub(super) struct Method<'a> {
    pub(super) item: &'a ImplItemFn,
    /// `None` for a `#[reentrant]` handler, which takes a `This` instead.
    pub(super) receiver: Option<&'a Receiver>,
    pub(super) markers: Markers,
    pub(super) role: Role,
    /// Every parameter after the receiver.
    pub(super) parameters: Vec<Parameter<'a>>,
    /// The first mistake that keeps the method from being called. Validation sets it.
    pub(super) refusal: Option<syn::Error>,
}

pub(super) enum Role {
    Handler { variant: Ident },
    Hook(Hook),
}

/// Where a method runs, as in the `Mode` of `actors-core`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Sync,
    Async,
    Blocking,
    Interleaved,
    Reentrant,
}

impl<'a> Method<'a> {
    /// The name without any `r#`.
    pub(super) fn name(&self) -> String {
        self.item.sig.ident.unraw().to_string()
    }

    pub(super) fn mode(&self) -> Mode {
        let is_handler = matches!(self.role, Role::Handler { .. });
        if is_handler && self.receiver.is_none() {
            Mode::Reentrant
        } else if is_handler && self.markers.has(Marker::Interleave) {
            Mode::Interleaved
        } else if self.is_async() {
            Mode::Async
        } else if self.markers.has(Marker::Blocking) {
            Mode::Blocking
        } else {
            Mode::Sync
        }
    }

    pub(super) fn is_reminder(&self) -> bool {
        matches!(self.role, Role::Hook(Hook::Reminder))
    }

    pub(super) fn is_async(&self) -> bool {
        self.item.sig.asyncness.is_some()
    }

    /// Whether it takes `&self`.
    pub(super) fn is_read_only(&self, actor: &Ident) -> bool {
        matches!(self.receiver.and_then(|receiver| access(receiver, actor)), Some(Access::Shared))
    }

    /// Whether it is an `async fn` that never awaits.
    pub(super) fn never_awaits(&self) -> bool {
        self.is_async() && !may_await(self)
    }

    /// The `R` of its `Reply<R>` parameter, if it has one.
    pub(super) fn later_reply(&self) -> Option<&'a Type> {
        self.parameters.iter().find_map(|parameter| match parameter.source {
            Source::Reply(answer) => Some(answer),
            _ => None,
        })
    }

    /// The type that callers get, if one is written.
    pub(super) fn reply(&self) -> Option<&'a Type> {
        self.later_reply().or(self.output())
    }

    /// The return type, if one is written.
    pub(super) fn output(&self) -> Option<&'a Type> {
        match &self.item.sig.output {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) => Some(ty),
        }
    }

    /// The parameters that the caller supplies and the message carries.
    pub(super) fn arguments(&self) -> impl Iterator<Item = &Parameter<'a>> {
        let from_caller = |source| matches!(source, Source::Moved | Source::Copied(_));
        self.parameters.iter().filter(move |parameter| from_caller(parameter.source))
    }
}

pub(super) struct Parameter<'a> {
    /// The user's name for it, or a made-up one for a pattern. Unique within the method.
    pub(super) name: Ident,
    pub(super) ty: &'a Type,
    pub(super) source: Source<'a>,
}

/// Where a parameter's value comes from.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// The caller moves it into the message.
    Moved,
    /// The caller lends a value of this type, and the message holds an owned copy.
    Copied(&'a Type),
    /// The actor's `Context`.
    Context,
    /// The `This` of a reentrant handler.
    This,
    /// A `Reply` of this type, in place of a return value.
    Reply(&'a Type),
    /// The `StopReason`, `Failure` or `Reminder` that a hook runs for.
    Cause,
}
