//! Payments between accounts by durable messages: the workload and the judge that the runs on one machine
//! and on several silos share.
//!
//! A run starts a [`Load`] on each silo, injects its faults, and ends with an [`audit`].

mod account;
mod audit;
mod delivery;
mod error;
mod intermediaries;
mod journal;
mod judge;
mod load;
mod order;
mod uncertain_store;

use actors_grains::{GrainContext, SiloBuilder};

use crate::{
    account::Account,
    intermediaries::{Escrow, Relay},
};
pub use crate::{
    audit::audit,
    delivery::{await_delivery, await_empty_inboxes},
    error::{Error, excuse_last_write},
    journal::{History, Journal},
    judge::Figures,
    load::Load,
    uncertain_store::UncertainStore,
};

/// Adds the workload's grains.
pub fn with_grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain::<Account>(|books, cx| Account { books, history: cx.table("history") })
        .grain::<Relay>(|(), _cx| Relay)
        .grain::<Escrow>(|held, _cx| Escrow(held))
}
