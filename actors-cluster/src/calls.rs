//! The caller's side: finding a grain's silo, and getting calls there in order.

mod peer;
mod queue;
mod routes;

pub(crate) use self::{
    peer::{MAX_CALLS, PeerConnection, PeerStatus},
    queue::Target,
    routes::{GrainTypeRouter, Traffic},
};
