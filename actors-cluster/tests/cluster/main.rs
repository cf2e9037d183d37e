//! Silos of one cluster in one process, over loopback.

mod bad_input;
mod calls;
mod crashes;
mod joins_and_leaves;
mod limits;
mod network;
mod outages;
mod placement;
mod support;
mod versions;
