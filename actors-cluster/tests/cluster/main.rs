//! Silos of one cluster in one process, over loopback.

mod abandonment;
#[cfg(feature = "admin")]
mod admin;
mod bad_input;
mod calls;
mod certificates;
mod copies;
mod crashes;
mod groups;
mod joins_and_leaves;
mod limits;
mod network;
mod outages;
mod placement;
mod readiness;
mod reads;
mod support;
mod transactions;
mod versions;
