//! What `actors-sim` may see of a silo, and do to it.

use super::Silo;
use crate::{
    Grain, IntoKey,
    codec::MessageBody,
    grain::encode_key,
    persistence,
    store::{GrainId, Write, groups::Group},
};

/// Records of this type are not of any grain.
pub const MARKER_TYPE: &str = crate::store::MARKER_TYPE;

/// The grains that have a message queued or running, or a change that is not committed.
pub fn busy_grains(silo: &Silo) -> Vec<String> {
    silo.0.catalog.iter().flat_map(|grain_type| grain_type.busy()).collect()
}

/// Whether the grain is in this silo's memory, and has not been evicted.
pub fn is_active<G: Grain>(silo: &Silo, key: &impl IntoKey<G::Key>) -> bool {
    let (Ok(grain_type), Ok(key)) = (silo.0.catalog.get::<G>(), encode_key(key)) else {
        return false;
    };
    grain_type.each(&key, |activation| activation.shared.is_evicted()).contains(&false)
}

/// Passivates those of the `wanted` grains that are idle, as a shortage of room would.
pub fn passivate_idle(silo: &Silo, wanted: &dyn Fn(&GrainId) -> bool) {
    silo.0.catalog.iter().for_each(|grain_type| grain_type.passivate_idle(wanted));
}

/// The group that does what a plain write does.
pub fn as_group(write: &Write) -> Group {
    persistence::as_group(write)
}

/// The handler and the encoded arguments of a durable message.
pub fn read_message(body: &[u8]) -> Option<(&str, &[u8])> {
    MessageBody::decode(body).ok().map(|body| (body.handler, body.arguments))
}
