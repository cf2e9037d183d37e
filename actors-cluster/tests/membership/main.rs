//! The membership backends, and the suite that checks them.

mod conformance;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "etcd")]
mod etcd_renewal;
#[cfg(feature = "etcd")]
mod etcd_server;
#[cfg(all(feature = "postgres", unix))]
#[path = "../../../actors-grains/tests/stores/pgbouncer.rs"]
mod pgbouncer;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "etcd", feature = "postgres"))]
mod samples;
#[cfg(any(feature = "etcd", feature = "postgres"))]
mod shared;
