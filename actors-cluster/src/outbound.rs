//! The caller's side: finding a grain's silo, and getting calls there in order.

pub(crate) mod database_check;
mod peer;
mod queue;
mod router;

pub(crate) use self::{
    peer::{MAX_CALLS, PeerConnection, PeerStatus},
    queue::Target,
    router::{GrainTypeRouter, Traffic},
};
