//! The host's half of a [check](crate::check).

use crate::{
    frame::{Checked, ToCaller, cut_short},
    node::Node,
    outbox::Outbox,
    protocol::SiloId,
    transport::check_address,
};

/// It says nothing for as long as this silo cannot write a heartbeat.
pub(super) async fn answer(
    node: &Node,
    marker: Option<i64>,
    dial_back: Option<(String, SiloId)>,
    outbox: &Outbox,
) {
    let look_for_marker = async {
        let marker = marker.filter(|_| node.host.has_store())?;
        Some(node.host.has_marker(marker).await.map_err(cut_short))
    };
    let dial = async {
        let (address, id) = dial_back?;
        let dialled = async { check_address(&address).map(|()| node.dial(&address, id))?.await };
        dialled.await.err().map(cut_short)
    };
    let beat = async { node.control()?.beat_now().await };
    let (has_marker, unreachable, Some(beat)) = tokio::join!(look_for_marker, dial, beat) else {
        return;
    };
    outbox.push(&ToCaller::Checked(Checked {
        beat,
        has_marker: has_marker.as_ref().map(|found| found.as_ref().copied().map_err(|it| &**it)),
        unreachable: unreachable.as_deref(),
        unchecked: node.unchecked(),
    }));
}
