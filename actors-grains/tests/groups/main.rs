//! Durable messages, idempotency keys, tables and transactions, through the public API, on a store that misbehaves on request.

#[cfg(feature = "admin")]
mod admin;
#[path = "../grains/capture.rs"]
#[allow(dead_code, reason = "the tests of `grains` use the rest")]
mod capture;
mod fences;
mod keys;
mod limits;
mod messages;
mod node;
mod overlapping;
mod pauses;
#[cfg(feature = "admin")]
mod repairs;
mod rig;
mod scans;
mod storm;
mod tables;
mod transactions;
