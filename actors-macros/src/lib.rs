//! The macros of `actors-core` and `actors-grains`. Use them through those crates.

#![forbid(unsafe_code)]

mod derive;
mod errors;
mod grain;
mod handlers;
mod lints;
mod manual;
mod options;
mod renaming;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use proc_macro::TokenStream;

/// Makes a struct or enum an actor, and declares its handle: `Counter` gets `CounterHandle`.
///
/// The handle has the type's visibility and generics. Its methods come from the type's one
/// [`#[handlers]`](macro@handlers) block.
///
/// # Options
///
/// Write them as `#[actor(mailbox = 64, ask_timeout = "5s")]`.
///
/// | Option | Value |
/// |---|---|
/// | `mailbox` | 1 to 1,000,000,000, or `unbounded` |
/// | `overflow` | `wait`, `reject`, `drop_oldest` or `drop_newest` |
/// | `ask_timeout` | a duration, or `none` |
/// | `throughput` | messages handled before the thread is given back, at least 1 |
/// | `throughput_deadline` | a duration, or `none` |
/// | `block_threshold` | a duration of at least 1 ms |
/// | `on_block` | `warn`, `fail` or `ignore` |
/// | `max_in_flight` | overlapping turns at once, at least 1 |
/// | `stop_timeout` | a duration |
/// | `message` | a name for the message enum, in place of `CounterMessage` |
/// | `handle` | a name for the handle, in place of `CounterHandle` |
/// | `crate` | the path of `actors_core`, if it is renamed or re-exported |
#[proc_macro_derive(Actor, attributes(actor))]
pub fn derive_actor(input: TokenStream) -> TokenStream {
    derive::expand(input.into()).into()
}

/// Makes an actor a grain: addressed by key, activated by its first call, and optionally stored.
///
/// The type also needs `#[derive(Actor)]`, and cannot be generic. Its handlers' arguments and
/// answers must be `Serialize + DeserializeOwned`, unless it is `local`.
///
/// # Options
///
/// Write them as `#[grain(name = "account", key = u64)]`.
///
/// | Option | Value |
/// |---|---|
/// | `name` | 1 to 128 bytes, under which its records are stored; by default the type's name |
/// | `key` | a type; by default `String` |
/// | `idle_timeout` | a duration of at least 1 ms |
/// | `max_active` | at least 1 |
/// | `on_stop_timeout` | a duration |
/// | `durability` | `reply` or `checkpoint` |
/// | `checkpoint_turns` | at least 1 |
/// | `checkpoint_interval` | a duration of at least 1 ms |
/// | `stateless_worker` | none for a worker per core, or 1 to 1,024 |
/// | `local` | none |
/// | `crate` | the path of `actors_grains`, if it is renamed or re-exported |
///
/// # State
///
/// One field of type `Stored<T>` may be marked `#[state]`. After `T` changes its shape, write
/// `#[state(version = 2, migrate = upgrade)]`, where `upgrade` takes an `OldRecord` and returns a
/// `Result<T, E>`.
///
/// While silos that know only version 1 may run, add `write_version = 1, downgrade = to_v1`, where
/// `to_v1` takes a `&T` and returns an `Option` of the older type. `T` must then be `PartialEq`. A state
/// that version 1 cannot hold without loss is still written as version 2.
///
/// Each encoded state is decoded once before it is stored, so that what cannot be loaded is never
/// written. `#[state(verify = false)]` skips that, for large states. The manual's `state.md` has more.
#[proc_macro_derive(Grain, attributes(grain, state))]
pub fn derive_grain(input: TokenStream) -> TokenStream {
    grain::expand(input.into()).into()
}

/// Turns the methods of an `impl` block into an actor's handlers.
///
/// Each method that takes `&self` or `&mut self` gets a variant in the actor's message enum
/// (`CounterMessage` for `Counter`) and a method of the same name on its handle. Arguments and
/// return values are `Send + 'static`, except that an outermost `&T` is copied into the message
/// with `ToOwned`. A parameter of type `&Context<Self>` is supplied by the actor, not the caller.
///
/// # Markers
///
/// | Marker | Effect |
/// |---|---|
/// | `#[on_start]`, `#[on_stop]`, `#[on_error]` | The method is that hook, not a handler. |
/// | `#[on_reminder]` | The method runs when one of a grain's reminders is due. |
/// | `#[blocking]` | Runs a sync handler or hook on Tokio's blocking pool. |
/// | `#[interleave]` | Lets a `&self` handler overlap others with this marker at their awaits. |
/// | `#[reentrant]` | Lets any turn run while this handler awaits. It takes `&This<Self>` for `self`. |
/// | `#[allow_blocking]` | Turns off the compile-time check for blocking calls. |
/// | `#[skip_abandoned]` | Skips a queued ask whose caller has gone. |
///
/// Write `#[handlers(crate = path)]` if `actors_core` is renamed or re-exported.
#[proc_macro_attribute]
pub fn handlers(options: TokenStream, item: TokenStream) -> TokenStream {
    handlers::expand(options.into(), item.into()).into()
}

/// The second step of `#[handlers]`. It is a derive because only a derive's code may call a
/// deprecated handler without a warning.
#[doc(hidden)]
#[proc_macro_derive(__Handlers, attributes(__block, __names))]
pub fn derive_handlers(input: TokenStream) -> TokenStream {
    handlers::generate(input.into()).into()
}

/// The text of a page of the manual, for the documentation of `actors-core`.
#[doc(hidden)]
#[proc_macro]
pub fn __manual_page(module: TokenStream) -> TokenStream {
    let page = manual::page(&module.to_string());
    let failed = |error| {
        let message = format!("cannot read the page `{module}`: {error}");
        quote::quote!(compile_error!(#message))
    };
    page.map_or_else(failed, |page| quote::quote!(#page)).into()
}
