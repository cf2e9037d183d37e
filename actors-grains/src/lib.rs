//! Virtual actors for Tokio, as in Orleans: actors that are addressed by key, and whose state is stored.
//!
//! - A **grain** is an actor that is named by its type and a key, such as the account `42`. You never
//!   spawn or stop it. It always exists, and you just call it.
//! - A **silo** runs grains in your process, and keeps their state in a [`Store`]. With
//!   `actors-cluster`, many silos share the work.
//! - An **activation** is a grain while it is in a silo's memory. The first call *activates* the grain,
//!   which loads its state. Once it has been idle for a while it is *passivated*: it saves its state
//!   and leaves.
//!
//! A grain handles one message at a time, and each is called a **turn**. By default its caller gets the
//! reply only after the turn's changes are durable, so a crash cannot undo what a caller was told.
//!
//! ```
//! use actors_grains::prelude::*;
//!
//! #[derive(Actor, Grain)]
//! #[grain(name = "account", key = u64)]
//! struct Account {
//!     #[state]
//!     cents: Stored<i64>,
//! }
//!
//! #[handlers]
//! impl Account {
//!     fn deposit(&mut self, cents: i64) -> i64 {
//!         *self.cents += cents;
//!         *self.cents
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Use `SqliteStore` or `PostgresStore` to outlast the process.
//! let store = MemoryStore::new();
//! let start = || Silo::builder().store(store.clone()).grain(|cents, _cx| Account { cents }).start();
//!
//! let silo = start().await?;
//! assert_eq!(silo.grain::<Account>(42).deposit(500).await?, 500);
//! silo.shutdown().await?;
//!
//! // The next silo finds the account as the last one left it.
//! let silo = start().await?;
//! assert_eq!(silo.grain::<Account>(42).deposit(250).await?, 750);
//! silo.shutdown().await?;
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Declare a grain, and choose its settings | [`derive(Grain)`](macro@Grain) |
//! | Start a silo, call grains and shut down | [`Silo`], [`SiloBuilder`] |
//! | Keep state, and change its format | [`Stored`], [`OldRecord`] |
//! | Keep what grows without bound | [`Table`] |
//! | Send durable messages, call other grains, and set reminders | [`GrainContext`], [`Schedule`] |
//! | Make a call safe to repeat | [`GrainCall::once`] |
//! | Check several grains, and change all or none | [`Transaction`] |
//! | Look at grains and repair them, while they run | `Silo::admin`, with the feature `admin` |
//! | Keep state in another database, or move it there | [`store`] |
//! | Read the manual, from its page `grains` | [`actors_core`](actors_core#the-manual) |

// Each layer imports only from those before it: sys, telemetry, error, codec, store, permit,
// persistence, lock, grain, table, shutdown, remote, reminders, messages, runtime, silo.
mod codec;
mod error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod grain;
mod lock;
mod messages;
mod permit;
mod persistence;
mod reminders;
mod remote;
mod runtime;
mod shutdown;
mod silo;
pub mod store;
mod sys;
mod table;
mod telemetry;

#[doc(inline)]
pub use actors_core::__private::macros::Reminder;
pub use actors_core_macros::Grain;

#[cfg(feature = "admin")]
#[doc(inline)]
pub use crate::silo::admin;
#[cfg(feature = "sqlite")]
pub use crate::store::SqliteStore;
pub use crate::store::{MemoryStore, Store, StoreError};
#[cfg(feature = "postgres-no-provider")]
pub use crate::store::{PostgresStore, postgres::builder::PostgresStoreBuilder};
pub use crate::{
    grain::{Grain, IntoKey, OldRecord},
    persistence::Stored,
    reminders::Schedule,
    runtime::{GrainCall, GrainContext, OnceCall, OnceTransaction, Participants, Transaction, Tx},
    silo::{ClusterConfig, Keys, Scan, Silo, SiloBuilder, SiloError, WaitingMessage},
    table::{Table, TableRange},
};

/// What most programs need, with that of `actors_core`: `use actors_grains::prelude::*`.
pub mod prelude {
    pub use actors_core::prelude::*;

    #[cfg(feature = "postgres-no-provider")]
    pub use crate::PostgresStore;
    #[cfg(feature = "sqlite")]
    pub use crate::SqliteStore;
    pub use crate::{
        Grain, GrainCall as _, GrainContext, MemoryStore, OldRecord, Reminder, Schedule, Silo,
        Stored,
    };
}

/// For generated code and the sibling crates. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use actors_core::__private::host::BoxError;

    pub use crate::__opaque_error as opaque_error;

    #[cfg(feature = "postgres-no-provider")]
    pub use crate::store::postgres::connect::{
        Database as PostgresDatabase, Layout as PostgresLayout, Settings as PostgresSettings,
        Value as PostgresValue,
    };
    pub use crate::{
        codec::{Arguments, EncodedReply, MessagePack, ReplyCodec, WireTable, decode_bounded},
        grain::{
            Comparable, Downgraded, Durability, GrainSettings, IsStored, Workers, downgrade,
            read_key,
        },
        permit::{Lease, Permit},
        persistence::{Downgrade, Stored},
        remote::{ClusterBackend, Member, Op, RemoteCall, RemoteRequest, RemoteRouter, TO_MEMBER},
        runtime::Served,
        silo::{Marker, WeakSilo, backend_of},
        sys::{first_to_succeed, lookup_address, run_blocking, shard_of},
    };

    #[cfg(feature = "_simulation")]
    pub mod simulation {
        pub use crate::silo::simulation::*;
    }

    #[cfg(feature = "_tls")]
    pub mod tls {
        pub use crate::sys::tls::*;
    }
}
