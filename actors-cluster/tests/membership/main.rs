//! The membership backends, and the suite that checks them.

mod conformance;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "etcd")]
mod etcd_server;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "etcd", feature = "postgres"))]
mod samples;
#[cfg(any(feature = "etcd", feature = "postgres"))]
mod shared;
