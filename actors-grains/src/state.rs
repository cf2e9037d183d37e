//! A grain's state, from its field to the store.

mod dirt;
mod journal;
mod stored;

pub(crate) use self::journal::{Journal, Standing};
pub(crate) use self::stored::restore;
pub use self::stored::{OldRecord, Stored};
