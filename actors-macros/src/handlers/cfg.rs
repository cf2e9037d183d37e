//! Resolves `cfg` and `cfg_attr` on methods and their arguments before anything else reads them.
//!
//! A macro cannot evaluate a condition, so it asks the compiler: it emits the block twice, under
//! the condition and under its negation, each time with `#[handlers]` and the answer attached. One
//! copy survives and is expanded again, so each distinct condition takes one round.
//! Later stages then see only what is compiled, even where Rust allows no `cfg` (a `where` clause).

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::mem;
use syn::{
    Attribute, FnArg, ImplItem, ItemImpl, Meta, Path, Token,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

/// Whether each condition holds, in the order in which `settle` first meets them.
#[derive(Default)]
pub(super) struct Answers(Vec<bool>);

impl Answers {
    /// Separates the `__cfg[true false]` that `Question::ask` puts before the user's options.
    pub(super) fn split_off(options: TokenStream) -> (Self, TokenStream) {
        let mut rest = options.clone().into_iter();
        match (rest.next(), rest.next()) {
            (Some(TokenTree::Ident(name)), Some(TokenTree::Group(list)))
                if name == "__cfg" && list.delimiter() == Delimiter::Bracket =>
            {
                let answers = list.stream().into_iter().map(|answer| answer.to_string() == "true");
                (Self(answers.collect()), rest.collect())
            }
            _ => (Self::default(), options),
        }
    }
}

/// A condition that has no answer yet.
pub(super) struct Question(TokenStream);

impl Question {
    pub(super) fn ask(
        &self,
        crate_path: &Path,
        Answers(answers): &Answers,
        options: &TokenStream,
        item: &TokenStream,
    ) -> TokenStream {
        let condition = &self.0;
        quote! {
            #[cfg(#condition)]
            #[#crate_path::handlers(__cfg[#(#answers)* true] #options)]
            #item

            #[cfg(not(#condition))]
            #[#crate_path::handlers(__cfg[#(#answers)* false] #options)]
            #item
        }
    }
}

/// Removes the methods and arguments that are configured out, and unwraps each `cfg_attr`.
pub(super) fn settle(item: &mut ItemImpl, answers: &Answers) -> Result<(), Question> {
    let mut conditions = Conditions { answers, met: Vec::new() };
    for mut member in mem::take(&mut item.items) {
        if let ImplItem::Fn(method) = &mut member {
            if !conditions.keep(&mut method.attrs)? {
                continue;
            }
            for mut input in mem::take(&mut method.sig.inputs).into_pairs() {
                let attributes = match input.value_mut() {
                    FnArg::Receiver(receiver) => &mut receiver.attrs,
                    FnArg::Typed(typed) => &mut typed.attrs,
                };
                if conditions.keep(attributes)? {
                    method.sig.inputs.extend([input]);
                }
            }
        }
        item.items.push(member);
    }
    Ok(())
}

struct Conditions<'a> {
    answers: &'a Answers,
    met: Vec<String>,
}

impl Conditions<'_> {
    /// Whether the owner of `attributes` is compiled. Malformed ones are left to the compiler.
    fn keep(&mut self, attributes: &mut Vec<Attribute>) -> Result<bool, Question> {
        let mut pending: Vec<_> = mem::take(attributes).into_iter().rev().collect();
        while let Some(attribute) = pending.pop() {
            match conditional(&attribute) {
                Some((condition, inner)) if attribute.path().is_ident("cfg_attr") => {
                    if self.holds(condition)? {
                        let unwrap = |meta| Attribute { meta, ..attribute.clone() };
                        pending.extend(inner.into_iter().rev().map(unwrap));
                    }
                }
                Some((condition, _)) if !self.holds(condition.clone())? => return Ok(false),
                _ => attributes.push(attribute),
            }
        }
        Ok(true)
    }

    fn holds(&mut self, condition: TokenStream) -> Result<bool, Question> {
        let text = condition.to_string();
        let index = self.met.iter().position(|met| *met == text).unwrap_or_else(|| {
            self.met.push(text);
            self.met.len() - 1
        });
        self.answers.0.get(index).copied().ok_or(Question(condition))
    }
}

/// The condition of a `cfg` or `cfg_attr`, and the attributes that follow it.
fn conditional(attribute: &Attribute) -> Option<(TokenStream, Vec<Meta>)> {
    let Meta::List(list) = &attribute.meta else { return None };
    if !list.path.is_ident("cfg") && !list.path.is_ident("cfg_attr") {
        return None;
    }
    let parser = |input: ParseStream<'_>| {
        let mut condition = TokenStream::new();
        while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            input.parse::<TokenTree>()?.to_tokens(&mut condition);
        }
        let inner = Punctuated::<Meta, Token![,]>::parse_terminated(input)?;
        Ok((condition, inner.into_iter().collect()))
    };
    parser.parse2(list.tokens.clone()).ok().filter(|(condition, _)| !condition.is_empty())
}
