//! Virtual actors: addressed by key, activated on demand, with stored state and reminders.

#[allow(dead_code)]
mod format;
pub mod store;

pub use crate::store::{MemoryStore, Store, StoreError};
