//! The macros of `actors-core` and `actors-grains`. Depend on those crates, which re-export them.
//!
//! - [`#[derive(Actor)]`](macro@Actor) makes a type an actor, and declares its handle.
//! - [`#[handlers]`](macro@handlers) turns its methods into messages, and gives the handle a method
//!   for each.
//! - [`#[derive(Grain)]`](macro@Grain) makes an actor a grain, which is addressed by key and loaded
//!   on demand.
//!
//! Here they generate `TheatreHandle`, its method `book`, and the enum `TheatreMessage`:
//!
//! ```
//! use actors_core::prelude::*;
//!
//! #[derive(Actor)]
//! struct Theatre {
//!     free_seats: u32,
//! }
//!
//! #[handlers]
//! impl Theatre {
//!     fn book(&mut self, seats: u32) -> Option<u32> {
//!         self.free_seats = self.free_seats.checked_sub(seats)?;
//!         Some(self.free_seats)
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), AskError> {
//!     let theatre: TheatreHandle = Theatre { free_seats: 3 }.spawn();
//!     theatre.book(1).tell().await?; // tell: waits only until it is queued
//!     assert_eq!(theatre.book(2).await?, Some(0)); // ask: waits for the method's value
//!     assert_eq!(theatre.book(1).await?, None);
//!     Ok(())
//! }
//! ```
//!
//! The page "Macros" of the manual, `actors_core::manual::macros`, has the full reference.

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
/// Callers reach the actor through the handle, which has the type's visibility and generics. Its
/// methods come from the type's one [`#[handlers]`](macro@handlers) block.
///
/// # Options
///
/// Write them on the type, as in `#[actor(mailbox = 64, ask_timeout = "5s")]`. A duration is a string
/// with units. A *turn* is one run of a handler, from start to end.
///
/// | Option | Sets | Value | Default |
/// |---|---|---|---|
/// | `mailbox` | how many messages can be queued | 1 to 1,000,000,000, or `unbounded` | 1024 |
/// | `overflow` | what happens when the mailbox is full | `wait`, `reject`, `drop_oldest` or `drop_newest` | `wait` |
/// | `ask_timeout` | the timeout of asks and tells | a duration, or `none` | 30 s |
/// | `throughput` | turns in a row before the actor yields | at least 1 | 32, and more within 25 µs |
/// | `throughput_deadline` | time in a row before it yields | a duration, or `none` | `none` |
/// | `block_threshold` | when one poll counts as blocking | a duration of at least 1 ms | 100 ms |
/// | `on_block` | what happens then | `warn`, `fail` or `ignore` | `warn` |
/// | `max_in_flight` | the limit on overlapping turns, and on unsent `Reply` values | at least 1 | 1024 |
/// | `stop_timeout` | how long a stop waits for the start, or for unsent replies | a duration | 30 s |
/// | `caller_runs` | whether an ask may run an idle actor's sync handler on the caller's task | nothing, `true` or `false` | `false` |
/// | `message` | the name of the message enum | a name | `CounterMessage` |
/// | `handle` | the name of the handle | a name | `CounterHandle` |
/// | `crate` | where a renamed or re-exported `actors_core` is | a path | |
#[proc_macro_derive(Actor, attributes(actor))]
pub fn derive_actor(input: TokenStream) -> TokenStream {
    derive::expand(input.into()).into()
}

/// Makes an actor a grain: it is addressed by key, and its first call loads it into memory.
///
/// The type also needs `#[derive(Actor)]`, and cannot be generic. Its handlers' arguments and
/// replies must be `Serialize + DeserializeOwned`, unless it is `local`.
///
/// # Options
///
/// Write them on the type, as in `#[grain(name = "account", key = u64)]`. A *turn* is one run of a
/// handler, from start to end.
///
/// | Option | Sets | Value |
/// |---|---|---|
/// | `name` | the name under which its records are stored | 1 to 128 bytes; by default the type's name |
/// | `key` | the type of its key | a type; by default `String` |
/// | `idle_timeout` | how long an idle grain stays in memory | a duration of at least 1 ms |
/// | `max_active` | how many may be in memory before idle ones are unloaded | at least 1 |
/// | `on_stop_timeout` | how long `#[on_stop]` may take | a duration |
/// | `durability` | whether a reply waits until the state is committed | `reply` (it waits) or `checkpoint` |
/// | `checkpoint_turns` | under `checkpoint`, after how many turns changes are written | at least 1 |
/// | `checkpoint_interval` | under `checkpoint`, after how long they are written | a duration of at least 1 ms |
/// | `stateless_worker` | that one key may have several workers | no value for a worker per core, or 1 to 1,024 |
/// | `local` | that it is never called remotely | no value |
/// | `crate` | where a renamed or re-exported `actors_grains` is | a path |
///
/// # State
///
/// To store a grain's state, mark one field of type `Stored<T>` with `#[state]`.
///
/// When `T` changes its shape, write `#[state(version = 2, migrate = upgrade)]`. The function
/// `upgrade` takes an `OldRecord` and returns a `Result<T, E>`.
///
/// During a rolling upgrade, some silos (the hosts of grains) may know only version 1. To go on
/// writing that version, add `write_version = 1, downgrade = to_v1`. The function `to_v1` takes a
/// `&T` and returns an `Option` of the older type. `T` must then be `PartialEq`. A state that
/// version 1 cannot hold without loss is still written as version 2.
///
/// Each encoded state is decoded once before it is stored, so that a state that cannot be loaded is
/// never written. `#[state(verify = false)]` skips that check, to save time on large states.
///
/// The page "Stored state" of the manual, `actors_core::manual::state`, has more.
#[proc_macro_derive(Grain, attributes(grain, state))]
pub fn derive_grain(input: TokenStream) -> TokenStream {
    grain::expand(input.into()).into()
}

/// Turns the methods of an `impl` block into an actor's handlers.
///
/// Each method that takes `&self` or `&mut self` is a handler. It gets a method of the same name on
/// the actor's handle, and a variant in the actor's message enum (`CounterMessage` for `Counter`).
///
/// Arguments and return values must be `Send + 'static`. An argument may also be a `&T`, which is
/// copied into the message with `ToOwned`. A borrow inside another type, as in `Option<&str>`, is a
/// compile error.
///
/// A parameter of type `&Context<Self>` is supplied by the actor, not the caller. So is a
/// `Reply<R>`, which a handler takes in place of a return type in order to reply later.
///
/// # Markers
///
/// These attributes go on methods in the block.
///
/// | Marker | Effect |
/// |---|---|
/// | `#[on_start]`, `#[on_stop]`, `#[on_error]` | The method is a hook, not a handler. It runs when the actor starts, stops or fails. |
/// | `#[on_reminder]` | The method runs when one of a grain's reminders is due. |
/// | `#[blocking]` | Runs a sync handler or hook on Tokio's blocking pool. |
/// | `#[interleave]` | While this `&self` handler awaits, others with this marker can run. |
/// | `#[reentrant]` | While this handler awaits, any other can run. It takes `&This<Self>` in place of `self`. |
/// | `#[allow_blocking]` | Turns off the compile-time check for blocking calls. |
/// | `#[skip_abandoned]` | Skips a queued ask whose caller has stopped waiting. |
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
