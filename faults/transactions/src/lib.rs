//! Random transactions and plain calls over grains that are lists, and a judge of whether what they saw is strictly
//! serializable. The simulation runs them, and so does `faults-transactions` with real processes.

pub mod gate;
mod history;
mod lists;
mod operation;

pub use self::{
    history::{Entry, Figures, check},
    lists::{Teller, grains},
    operation::{Access, Operation, Origin, Outcome, Style},
};
