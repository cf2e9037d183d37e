//! The host's half of a [check](crate::check).

use crate::{
    node::Node,
    protocol::SiloId,
    sys::address::check_address,
    transport::{
        Outbox,
        frame::{Checked, ToCaller, truncate},
    },
};

/// It says nothing for as long as this silo cannot write a heartbeat.
pub(super) async fn reply(
    node: &Node,
    marker: Option<i64>,
    dial_back: Option<(String, SiloId)>,
    outbox: &Outbox,
) {
    let find_marker = async {
        let marker = marker.filter(|_| node.silo.has_store())?;
        Some(node.silo.has_marker(marker).await.map_err(truncate))
    };
    let dial = async {
        let (address, id) = dial_back?;
        let dialled = async { check_address(&address).map(|()| node.dial(&address, id))?.await };
        dialled.await.err().map(truncate)
    };
    let beat = async { node.driver()?.beat_now().await };
    let (has_marker, unreachable, Some(beat)) = tokio::join!(find_marker, dial, beat) else {
        return;
    };
    outbox.push(&ToCaller::Checked(Checked {
        beat,
        has_marker: has_marker.as_ref().map(|found| found.as_ref().copied().map_err(|it| &**it)),
        unreachable: unreachable.as_deref(),
        unchecked: node.unchecked(),
    }));
}
