//! What the crate takes from the system: threads, name lookups and TLS.

mod stagger;
mod threads;
#[cfg(feature = "_tls")]
pub(crate) mod tls;

#[cfg(feature = "postgres-no-provider")]
pub(crate) use self::threads::lookup_host;
pub use self::{
    stagger::first_to_succeed,
    threads::{lookup_address, run_blocking},
};
