//! Feeds the macros generated items, valid and invalid. `ACTORS_TEST_SEED` repeats a run.

mod grammar;

use proc_macro2::TokenStream;
use quote::ToTokens;
use std::{env, panic::catch_unwind};
use syn::{Attribute, File, FnArg, ImplItem, Item, ItemImpl};

const CASES: usize = 500;

/// Checks many texts that `rule` gives. `check` says whether the macro accepted one.
fn for_many(rule: &str, check: fn(&str) -> bool) {
    let seed = env::var("ACTORS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let is_accepted = |text: &String| {
        catch_unwind(|| check(text)).unwrap_or_else(|_| panic!("with seed {seed}, on:\n{text}"))
    };
    let accepted =
        (0..CASES).map(|_| grammar::expand(rule, &mut random)).filter(is_accepted).count();
    let both_are_common = (CASES / 10..CASES * 9 / 10).contains(&accepted);
    assert!(both_are_common, "with seed {seed}, {accepted} of {CASES} were accepted");
}

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

fn items(output: TokenStream) -> Vec<Item> {
    let file = syn::parse2::<File>(output.clone());
    file.unwrap_or_else(|error| panic!("{error} in the output:\n{output}")).items
}

fn has_no_error(items: &[Item]) -> bool {
    let is_error = |path: &syn::Path| path.segments.last().unwrap().ident == "compile_error";
    !items.iter().any(|item| matches!(item, Item::Macro(call) if is_error(&call.mac.path)))
}

/// Stands in for the compiler: expands the block again for each `cfg`, which is taken to be true.
fn expand_handlers(options: TokenStream, block: TokenStream) -> Vec<Item> {
    let output = items(crate::handlers::expand(options, block));
    match &output[..] {
        [Item::Impl(block), Item::Impl(_)] if block.attrs.first().is_some_and(is_cfg) => {
            let mut block = block.clone();
            let again = block.attrs.drain(..2).next_back().unwrap();
            expand_handlers(again.parse_args().unwrap(), block.into_token_stream())
        }
        _ => output.into_iter().flat_map(second_step).collect(),
    }
}

/// Stands in for the renaming macro, and for the derive that it invokes.
fn second_step(item: Item) -> Vec<Item> {
    match item {
        Item::Macro(call) if syn::parse2::<syn::ItemEnum>(call.mac.tokens.clone()).is_ok() => {
            items(crate::handlers::generate(call.mac.tokens))
        }
        other => vec![other],
    }
}

fn is_cfg(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
}

/// The block's text, less the attributes that the macro may use up.
fn without_markers(mut block: ItemImpl) -> String {
    let is_kept = |it: &Attribute| {
        ["doc", "inline", "deprecated"].iter().any(|name| it.path().is_ident(name))
    };
    for member in &mut block.items {
        let ImplItem::Fn(method) = member else { continue };
        method.attrs.retain(is_kept);
        for input in &mut method.sig.inputs {
            if let FnArg::Typed(typed) = input {
                typed.attrs.retain(is_kept);
            }
        }
    }
    block.into_token_stream().to_string()
}

#[test]
fn any_block_comes_back_among_items_that_parse() {
    for_many("$handlers_options § $block", |text| {
        let (options, block) = text.split_once('§').unwrap();
        let output = expand_handlers(tokens(options), tokens(block));
        let returned = output.iter().find_map(|item| match item {
            Item::Impl(block) => Some(without_markers(block.clone())),
            _ => None,
        });
        assert_eq!(returned, Some(without_markers(syn::parse_str(block).unwrap())));
        has_no_error(&output)
    });
}

#[test]
fn any_actor_gets_its_handle() {
    for_many("$actor", |text| {
        let output = items(crate::derive::expand(tokens(text)));
        let name = syn::parse_str::<syn::DeriveInput>(text).unwrap().ident.to_string();
        let handle = format!("{}Handle", name.trim_start_matches("r#"));
        assert!(output.iter().any(|item| matches!(item, Item::Struct(it) if it.ident == handle)));
        has_no_error(&output)
    });
}

#[test]
fn any_grain_gets_its_impl_or_an_error() {
    for_many("$grain", |text| {
        let output = items(crate::grain::expand(tokens(text)));
        assert!(!output.is_empty());
        has_no_error(&output)
    });
}
