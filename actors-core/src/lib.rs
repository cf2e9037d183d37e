//! Typed actors for Tokio: derive [`Actor`] on a struct, write plain methods, then ask and tell.
//!
//! An *actor* is a value that lives in a task of its own and handles one message at a time, so its state
//! needs no lock. Other code reaches it through a *handle*, which has one method for each of the actor's.
//! To *ask* is to await such a call and get the reply. To *tell* is to wait only until the message is queued.
//!
//! ```
//! use actors_core::prelude::*;
//! use std::collections::HashMap;
//!
//! #[derive(Actor, Default)]
//! struct Inventory {
//!     stock: HashMap<String, u32>,
//! }
//!
//! #[handlers]
//! impl Inventory {
//!     fn restock(&mut self, sku: String, quantity: u32) {
//!         *self.stock.entry(sku).or_default() += quantity;
//!     }
//!
//!     fn stock(&self, sku: &str) -> u32 {
//!         self.stock.get(sku).copied().unwrap_or(0)
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
//! let inventory: InventoryHandle = Inventory::default().spawn();
//! inventory.restock("book".into(), 10).tell().await?;
//! assert_eq!(inventory.stock("book").await?, 10);
//! inventory.stop().await;
//! # Ok(()) }
//! ```
//!
//! Start with [`Actor`], [`handlers`], [`Call`] and [`ActorRef`]. To restart an actor that fails, see
//! [`Supervised`] and [`Supervisor`].
//!
//! # The manual
//!
//! The [`manual`] explains each feature with an example, and has a
//! [glossary](manual::architecture#glossary). It also covers `actors-grains`, which adds virtual actors with
//! stored state, and `actors-cluster`, which spreads those over many machines.

// Each layer imports only from those before it: sys, error, config, telemetry, mailbox, cell,
// diagnostics, dispatch, runtime, actor, call, supervision.
mod actor;
mod call;
mod cell;
mod config;
mod diagnostics;
mod dispatch;
mod error;
mod mailbox;
// The examples in the manual need the other crates, so `actors-examples` tests them.
#[cfg(all(doc, not(doctest)))]
pub mod manual;
mod runtime;
mod supervision;
mod sys;
mod telemetry;

pub use crate::{
    actor::{Actor, NameTaken, Registry, Supervised, ThreadBound},
    call::{
        Ask, Call, ErasedCall, Published, Refused, Subscription, Tell, TellCall, Topic,
        TopicStream, WeakAsk, WeakTell,
    },
    cell::{ActorId, Stats},
    config::{OnBlock, Options, Overflow, Strategy},
    diagnostics::{ActorSnapshot, Snapshot},
    dispatch::{ActorRef, Context, Reply, Stopping, This, WeakHandle},
    error::{AskError, Directive, ErrorKind, Failure, StartError, StopReason, TellError},
    runtime::Task,
    supervision::{ChildInfo, Group, KilledChild, StopReport, Supervisor},
};

pub use actors_core_macros::{Actor, handlers};

/// What most programs need: `use actors_core::prelude::*`.
pub mod prelude {
    pub use crate::{
        Actor, ActorRef, Ask, AskError, Call, Context, Directive, ErrorKind, Failure, OnBlock,
        Options, Overflow, Registry, Reply, Snapshot, StartError, StopReason, Strategy, Supervisor,
        Task, Tell, TellError, This, Topic, WeakHandle, handlers,
    };
}

/// For generated code and the sibling crates. It may change in any release.
#[doc(hidden)]
pub mod __private;
