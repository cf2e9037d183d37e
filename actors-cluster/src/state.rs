//! What every task of a node shares.

pub(crate) mod driver;
