//! Virtual actors: addressed by key, activated on demand, with stored state and reminders.
//!
//! A grain always exists. Its first call loads it, and it leaves memory when it is idle. By default a
//! reply is released only once the state that it saw is committed.
//!
//! Start with [`Silo`], [`Grain`](macro@Grain), [`Stored`] and [`GrainContext`].

mod activation;
mod admission;
mod backlog;
mod batcher;
mod cluster;
mod context;
mod drain;
mod error;
mod format;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod grain;
mod identity;
mod kind;
mod kinds;
mod reminders;
mod route;
mod silo;
mod site;
mod stagger;
mod state;
mod storage;
pub mod store;
mod sweeper;
mod threads;
#[cfg(feature = "_tls")]
mod tls;
mod wire;

#[doc(inline)]
pub use actors_core::__private::macros::Reminder;
pub use actors_core_macros::Grain;

#[cfg(feature = "sqlite")]
pub use crate::store::SqliteStore;
pub use crate::store::{MemoryStore, Store, StoreError};
#[cfg(feature = "postgres-no-provider")]
pub use crate::store::{PostgresStore, postgres::builder::PostgresStoreBuilder};
pub use crate::{
    cluster::ClusterConfig,
    context::GrainContext,
    grain::{Grain, IntoKey},
    reminders::Schedule,
    silo::{Keys, Silo, SiloBuilder, SiloError},
    state::{OldRecord, Stored},
};

/// What most programs need, with that of `actors_core`: `use actors_grains::prelude::*`.
pub mod prelude {
    pub use actors_core::prelude::*;

    #[cfg(feature = "postgres-no-provider")]
    pub use crate::PostgresStore;
    #[cfg(feature = "sqlite")]
    pub use crate::SqliteStore;
    pub use crate::{
        Grain, GrainContext, MemoryStore, OldRecord, Reminder, Schedule, Silo, Stored,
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
        cluster::{
            ClusterBackend, Lease, Marker, Op, Permit, RemoteCall, RemoteRequest, RemoteRouter,
            Served, WeakSilo, read_key,
        },
        format::decode_bounded,
        grain::{Durability, GrainSettings, IsStored, Workers},
        kind::shard_of,
        silo::backend_of,
        stagger::first_to_succeed,
        state::{Comparable, Downgrade, Downgraded, Stored, downgrade},
        threads::{lookup_address, run_blocking},
        wire::{EncodedReply, MessagePack, ReplyCodec, WireTable},
    };

    #[cfg(feature = "_tls")]
    pub mod tls {
        pub use crate::tls::*;
    }
}
