//! The store and the membership backend, which every silo reaches through the world's requests.

mod admin;
mod groups;
mod membership;
mod store;

pub(crate) use self::{membership::SharedMembership, store::SharedStore};
