//! The clock, randomness and hashing that all the crates share, and the simulator that may stand behind them.

pub use crate::sys::{
    clock::real_now,
    hash::{HashMap, HashSet, MapHasher},
    random::unique,
    threads::hold_paused_clock,
    watch::Watch,
};

/// For `actors-sim`, and for code that has to know of it.
pub mod simulation {
    #[cfg(feature = "_simulation")]
    pub use crate::diagnostics::live_actors::busy_actors;
    pub use crate::sys::simulation::*;
}
