//! What can be told about a type from how it is written. A macro cannot resolve names.

use crate::syntax::{last_segment, peel};
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{
    GenericArgument, Generics, Lifetime, ParenthesizedGenericArguments, PathArguments, Receiver,
    ReceiverKind, TraitBound, Type, TypeFnPtr, TypeImplTrait, TypePath, TypeReference,
    TypeTraitObject,
    visit::{self, Visit},
};

pub(super) fn reference(ty: &Type) -> Option<&TypeReference> {
    match peel(ty) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    }
}

pub(super) fn is_static(lifetime: Option<&Lifetime>) -> bool {
    lifetime.is_some_and(|lifetime| lifetime.ident == "static")
}

/// The `T` of a type that is spelled `name<T>`, with any path before it.
pub(super) fn only_argument<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let last = last_segment(ty).filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first() {
        Some(GenericArgument::Type(argument)) if arguments.args.len() == 1 => Some(argument),
        _ => None,
    }
}

/// Whether `ty` is `name<Self>`, such as the actor's own `Context` and not a user's type of that name.
pub(super) fn is_of_actor(ty: &Type, name: &str, actor: &Ident) -> bool {
    let argument = only_argument(ty, name).and_then(last_segment);
    argument.is_some_and(|last| last.ident == "Self" || last.ident == *actor)
}

/// How a method borrows its actor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Shared,
    Exclusive,
}

/// `None` for any receiver but a plain borrow.
pub(super) fn access(receiver: &Receiver, actor: &Ident) -> Option<Access> {
    let (lifetime, mutability) = match &receiver.kind {
        ReceiverKind::Reference(_, lifetime, mutability) => (lifetime, mutability),
        ReceiverKind::Typed(_, ty) => {
            let reference = reference(ty)?;
            last_segment(&reference.elem)
                .filter(|last| last.ident == "Self" || last.ident == *actor)?;
            (&reference.lifetime, &reference.mutability)
        }
        _ => return None,
    };
    let access = if mutability.is_some() { Access::Exclusive } else { Access::Shared };
    (!is_static(lifetime.as_ref())).then_some(access)
}

pub(super) fn first_impl_trait(ty: &Type) -> Option<&TypeImplTrait> {
    struct Finder<'a>(Option<&'a TypeImplTrait>);
    impl<'a> Visit<'a> for Finder<'a> {
        fn visit_type_impl_trait(&mut self, found: &'a TypeImplTrait) {
            self.0.get_or_insert(found);
        }
    }
    let mut finder = Finder(None);
    finder.visit_type(ty);
    finder.0
}

/// The first part of `ty` whose lifetime is elided or is one of the method's own, `short`.
pub(super) fn first_borrow(ty: &Type, short: &[&Ident]) -> Option<TokenStream> {
    let mut finder = BorrowFinder { short, found: None };
    finder.visit_type(ty);
    finder.found
}

struct BorrowFinder<'a> {
    short: &'a [&'a Ident],
    found: Option<TokenStream>,
}

impl BorrowFinder<'_> {
    fn is_short(&self, lifetime: &Lifetime) -> bool {
        lifetime.ident == "_" || self.short.contains(&&lifetime.ident)
    }

    fn report(&mut self, borrow: impl ToTokens) {
        self.found.get_or_insert_with(|| borrow.into_token_stream());
    }
}

impl Visit<'_> for BorrowFinder<'_> {
    fn visit_type_reference(&mut self, reference: &TypeReference) {
        if reference.lifetime.as_ref().is_none_or(|lifetime| self.is_short(lifetime)) {
            self.report(reference);
        }
        self.visit_type(&reference.elem);
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        if self.is_short(lifetime) {
            self.report(lifetime);
        }
    }

    // Lifetimes elided in `fn(&str)` and `Fn(&str)` belong to that function.
    fn visit_type_fn_ptr(&mut self, _: &TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments(&mut self, _: &ParenthesizedGenericArguments) {}
    fn visit_expr(&mut self, _: &syn::Expr) {}
}

/// The type parameters, and their associated types, of which `ty` seems to hold a value.
pub(super) fn held_parameters<'a>(ty: &'a Type, generics: &Generics) -> Vec<&'a TypePath> {
    let mut finder = ParameterFinder { generics, found: Vec::new() };
    finder.visit_type(ty);
    finder.found
}

struct ParameterFinder<'a, 'g> {
    generics: &'g Generics,
    found: Vec<&'a TypePath>,
}

impl ParameterFinder<'_, '_> {
    fn starts_with_parameter(&self, ty: &TypePath) -> bool {
        match &ty.qself {
            Some(qself) => {
                matches!(peel(&qself.ty), Type::Path(base) if self.starts_with_parameter(base))
            }
            None => ty.path.segments.first().is_some_and(|first| {
                self.generics.type_params().any(|parameter| parameter.ident == first.ident)
            }),
        }
    }
}

impl<'a> Visit<'a> for ParameterFinder<'a, '_> {
    fn visit_type_path(&mut self, ty: &'a TypePath) {
        if self.starts_with_parameter(ty) {
            self.found.push(ty);
        } else {
            visit::visit_type_path(self, ty);
        }
    }

    // These are `Send`, or not, whatever their parameters are.
    fn visit_type_fn_ptr(&mut self, _: &TypeFnPtr) {}
    fn visit_type_trait_object(&mut self, _: &TypeTraitObject) {}
    fn visit_trait_bound(&mut self, _: &TraitBound) {}
    fn visit_expr(&mut self, _: &syn::Expr) {}
}
