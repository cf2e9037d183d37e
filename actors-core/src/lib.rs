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
mod answer;
mod budget;
mod call;
mod checks;
mod context;
mod deadlock;
mod dispatch;
mod error;
mod failure;
mod feed;
mod guard;
mod handle;
mod mailbox;
mod observe;
mod options;
mod overload;
mod pool;
mod registry;
mod reminder;
mod reply;
mod resident;
mod route;
mod setback;
mod snapshot;
mod spawn;
mod supervision;
mod sync;
mod task;
mod this;
mod ticket;
mod topic;
mod turn;
mod vitals;
mod wire;

use crate::error::BoxError;
pub use crate::{
    actor::Actor,
    call::{Ask, Call, ErasedCall, Tell, TellCall},
    context::Context,
    error::{AskError, ErrorKind, TellError},
    failure::{Directive, Failure, StartError, StopReason},
    feed::Task,
    handle::{ActorRef, Stopping, WeakHandle},
    options::{OnBlock, Options, Overflow},
    registry::{NameTaken, Registry},
    reply::Reply,
    snapshot::{ActorSnapshot, Snapshot},
    supervision::{KilledChild, StopReport, Strategy, Supervised, Supervisor},
    this::This,
    topic::{Published, Subscription, Topic},
    vitals::{ActorId, Stats},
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
pub mod __private {
    pub use actors_core_macros::__Handlers;

    pub use crate::{
        __answer as answer, __default_names as default_names, __log_limited as log_limited,
        answer::{ReplyReceiver, ReplyTo, channel},
        call::{
            AskMock, Direct, Indirect, Sender, TellMock, call, deadline::CallTimeout, has_started,
        },
        checks::*,
        dispatch::{
            Finish, Handler, Handlers, HookResult, Interleaver, Mode, Overlapping, finish,
            wrong_mode,
        },
        error::{BoxError, CallError},
        failure::start_error,
        handle::actor_ref,
        mailbox::{Position, SendMode},
        observe::{
            CallChain, Count, CurrentWork, Gauge, Gauges, LogLimit, Measure, Observer, Propagator,
            TraceParent, add_gauges, add_observer, count, count_many, gauges, measure, prepare,
            set_propagator, turn_counts,
        },
        options::Settings,
        overload::{IncomingAsk, Overloaded, QueueState, Shedder},
        reminder::{Reminder, reminder},
        reply::open_reply,
        resident::{
            ActorHost, Address, CellRef, InFlight, OverlapLimit, StateSeen, TurnHooks, TurnStart,
            current_host, host_of, new_hosted,
        },
        route::{Envelope, Route},
        setback::PendingSend,
        snapshot::census::{TypeStats, stats_by_type},
        supervision::Built,
        sync::Mutex,
        task::HostedActor,
        this::context_of,
        ticket::SendClaim,
        turn::{Turn, probe},
        vitals::{ActorCell, hashed_id, sum_stats},
        wire::{Carries, CarriesNth, Codec, Wire, does_not_travel},
    };
}
