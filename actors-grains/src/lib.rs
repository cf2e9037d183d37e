//! Virtual actors: addressed by key, activated on demand, with stored state and reminders.
//!
//! A grain always exists. Its first call loads it, and it leaves memory when it is idle. By default a
//! reply is released only once the state that it saw is committed.
//!
//! Start with [`Silo`], [`Grain`](macro@Grain), [`Stored`] and [`GrainContext`].

mod codec;

mod error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod grain;
mod permit;
mod persistence;
mod reminders;
mod remote;
mod runtime;
mod shutdown;
mod silo;
pub mod store;
mod sys;

#[doc(inline)]
pub use actors_core::__private::macros::Reminder;
pub use actors_core_macros::Grain;

#[cfg(feature = "sqlite")]
pub use crate::store::SqliteStore;
pub use crate::store::{MemoryStore, Store, StoreError};
#[cfg(feature = "postgres-no-provider")]
pub use crate::store::{PostgresStore, postgres::builder::PostgresStoreBuilder};
pub use crate::{
    grain::{Grain, IntoKey, OldRecord},
    persistence::Stored,
    reminders::Schedule,
    runtime::GrainContext,
    silo::{ClusterConfig, Keys, Silo, SiloBuilder, SiloError},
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
        codec::{EncodedReply, MessagePack, ReplyCodec, WireTable, decode_bounded},
        grain::{
            Comparable, Downgraded, Durability, GrainSettings, IsStored, Workers, downgrade,
            read_key,
        },
        permit::{Lease, Permit},
        persistence::{Downgrade, Stored},
        remote::{ClusterBackend, Op, RemoteCall, RemoteRequest, RemoteRouter},
        runtime::Served,
        silo::{Marker, WeakSilo, backend_of},
        sys::{first_to_succeed, lookup_address, run_blocking, shard_of},
    };

    #[cfg(feature = "_tls")]
    pub mod tls {
        pub use crate::sys::tls::*;
    }
}
