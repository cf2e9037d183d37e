//! The decoders, for the targets in `fuzz/`. Each function panics if one misbehaves on these bytes.

use serde::Serialize;

use crate::transport::frame::{self, ToCaller, ToHost};
pub use crate::{
    protocol::fuzzing::{directory, view},
    transport::fuzzing::handshake,
};

fn body_of(frame: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::encode(frame, &mut bytes);
    bytes.split_off(4)
}

/// A frame without its length, in either direction.
pub fn frame(bytes: &[u8]) {
    if let Ok(read) = frame::decode::<ToHost<'_>>(bytes) {
        let written = body_of(&read);
        assert_eq!(body_of(&frame::decode::<ToHost<'_>>(&written).unwrap()), written);
        if let ToHost::Call(_, call) = read {
            let _with_deadline = call.into_parts();
        }
    }
    if let Ok(read) = frame::decode::<ToCaller<'_>>(bytes) {
        let written = body_of(&read);
        assert_eq!(body_of(&frame::decode::<ToCaller<'_>>(&written).unwrap()), written);
    }
}
