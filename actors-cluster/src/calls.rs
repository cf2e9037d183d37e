//! The caller's side: finding a grain's silo, and getting calls there in order.

mod lane;
mod link;
mod routes;

pub(crate) use self::{
    lane::Target,
    link::{Link, LinkStatus, MOST_CALLS},
    routes::{KindRoutes, Traffic},
};
