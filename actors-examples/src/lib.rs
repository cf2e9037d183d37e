//! Runnable programs built on actors. The library holds what they share, and tests the manual's code.

pub mod bank;
pub mod gateway;
pub mod inventory;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "etcd")]
pub mod silo_process;
