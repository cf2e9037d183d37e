//! The member's half of a database check. `outbound/database_check.rs` has the protocol.

use crate::{
    protocol::SiloId,
    state::NodeState,
    sys::address::check_address,
    transport::{
        Outbox,
        frame::{Checked, ToCaller, truncate},
    },
};

/// It sends nothing for as long as this silo cannot write a heartbeat.
pub(super) async fn reply(
    node: &NodeState,
    marker: Option<i64>,
    dial_back: Option<(String, SiloId)>,
    outbox: &Outbox,
) {
    let find_marker = async {
        let marker = marker.filter(|_| node.silo.has_store())?;
        Some(node.silo.has_marker(marker).await.map_err(truncate))
    };
    let dial_error = async {
        let (address, id) = dial_back?;
        match check_address(&address) {
            Ok(()) => node.dial(&address, id).await.err().map(truncate),
            Err(error) => Some(truncate(error)),
        }
    };
    let beat = async { node.driver()?.beat_now().await };
    let (has_marker, unreachable, Some(beat)) = tokio::join!(find_marker, dial_error, beat) else {
        return;
    };
    let has_marker =
        has_marker.as_ref().map(|found| found.as_ref().copied().map_err(String::as_str));
    let (unreachable, unchecked) = (unreachable.as_deref(), node.unchecked.lock().clone());
    outbox.push(&ToCaller::Checked(Checked { beat, has_marker, unreachable, unchecked }));
}
