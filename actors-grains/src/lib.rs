//! Virtual actors: addressed by key, activated on demand, with stored state and reminders.

pub mod store;

pub use crate::store::{Store, StoreError};
