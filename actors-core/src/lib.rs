//! Typed actors for Tokio: derive [`Actor`] on a struct, write plain methods, then ask and tell.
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
//! Start with [`Actor`], [`handlers`], [`Call`] and [`ActorRef`].

mod actor;
mod call;
mod cell;
mod config;
mod diagnostics;
mod dispatch;
mod error;
mod mailbox;
mod runtime;
mod supervision;
mod sys;
mod telemetry;

pub use crate::{
    actor::{Actor, NameTaken, Registry, Supervised},
    call::{Ask, Call, ErasedCall, Published, Subscription, Tell, TellCall, Topic},
    cell::{ActorId, Stats},
    config::{OnBlock, Options, Overflow, Strategy},
    diagnostics::{ActorSnapshot, Snapshot},
    dispatch::{ActorRef, Context, Reply, Stopping, This, WeakHandle},
    error::{AskError, Directive, ErrorKind, Failure, StartError, StopReason, TellError},
    runtime::Task,
    supervision::{KilledChild, StopReport, Supervisor},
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
