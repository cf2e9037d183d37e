//! The decoders, for the targets in `fuzz/`. Each function panics if one misbehaves on these bytes.

use serde::{Serialize, de::DeserializeOwned};

use crate::codec::{decode, decode_key, encode, encode_key};
#[cfg(feature = "postgres-no-provider")]
pub use crate::store::postgres::connect::fuzzing::connection_string;

/// A state. Written out it may pass a limit, but whatever is written can be read.
pub fn state<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(written) = decode::<T>(bytes).and_then(|value| encode(&value)) {
        assert_eq!(encode(&decode::<T>(&written).unwrap()).unwrap(), written);
    }
}

/// A key, likewise.
pub fn key<K: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(written) = decode_key::<K>(bytes).and_then(|key| encode_key(&key)) {
        assert_eq!(encode_key(&decode_key::<K>(&written).unwrap()).unwrap(), written);
    }
}
