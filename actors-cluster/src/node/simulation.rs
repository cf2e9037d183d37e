//! What `actors-sim` may see of a node.

use actors_grains::Silo;
use futures::FutureExt;

use super::{client::Client, status::node_of};

/// Whether a member says that it cannot reach another, which may yet cost one of them its place.
pub fn has_complaints(silo: &Silo) -> bool {
    let view = node_of(silo).map(|node| node.state.view()).unwrap_or_default();
    view.members.iter().any(|member| !member.complaints.is_empty())
}

/// Whether a remote call from this node is under way.
pub fn has_calls(silo: &Silo) -> bool {
    node_of(silo).is_some_and(|node| node.outbound.calls_ended().now_or_never().is_none())
}

/// The silo, without grains, through which a client calls.
pub fn silo_of(client: &Client) -> &Silo {
    &client.0
}
