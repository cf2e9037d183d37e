//! What TLS to PostgreSQL, to etcd and between silos has in common.
//!
//! Every error is a sentence for the user, and none quotes a key.

mod any_name;
mod causes;
mod key;
mod pem;
mod provider;

pub use self::{
    any_name::any_name,
    causes::{explain, explain_nested},
    key::certified_key,
    pem::{certificates, private_key, read_file, roots},
    provider::provider,
};
