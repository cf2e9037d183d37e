//! Feeds, later replies, cycles, overlapping turns, pools, names and topics.

mod abandoning;
mod busy;
mod chaos;
mod cycles;
mod feeds;
mod first_lines;
mod graphs;
mod interleaving;
mod limits;
mod mixtures;
mod names;
mod pools;
mod reentrancy;
mod replies;
#[allow(dead_code, unused_imports, unused_macros, reason = "shared with another test binary")]
#[path = "../actors"]
mod shared {
    pub(crate) mod support;
}
mod tasks;
mod topics;

use shared::support;
