//! What `caller_runs` changes, and the behavioural tests once more with it on for every actor.
//!
//! For that, this crate stands in for `actors_core`, and gives the macros other default settings. The long
//! tests of overload and of large trees are left out.

extern crate actors_core as library;
extern crate self as actors_core;

use library::*;

mod __private {
    pub(crate) mod macros {
        pub(crate) use library::__private::macros::*;

        pub(crate) const DEFAULT_SETTINGS: Settings =
            Settings { caller_runs: true, ..Settings::DEFAULT };
    }
}

mod on_caller;

#[path = "../actors"]
mod shared {
    mod calls;
    mod deadlines;
    mod drops;
    mod erased;
    mod errors;
    mod events;
    mod failing;
    mod fairness;
    mod handles;
    mod limits;
    mod mailbox;
    mod model;
    mod own_thread;
    mod races;
    mod refused;
    mod runtimes;
    #[cfg(feature = "tower")]
    mod service;
    mod starting;
    mod stopping;
    pub(crate) mod support;
}

#[path = "../lifecycle"]
mod lifecycle {
    mod abandoning;
    pub(crate) mod busy;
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
    mod tasks;
    mod topics;
}

#[path = "../supervision"]
mod supervision {
    mod children;
    mod entanglement;
    mod first_starts;
    mod groups;
    mod limits;
    mod nesting;
    pub(crate) mod node;
    mod restarts;
    mod shutdown;
    mod spawning;
    mod strategies;
}

use self::{lifecycle::busy, shared::support, supervision::node};
