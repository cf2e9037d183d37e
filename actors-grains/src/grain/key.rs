//! A grain's key as bytes, and as the text that errors and logs show.

use actors_core::{__private::host::CallError, ErrorKind};

use super::Grain;
use crate::{codec, persistence::Identity, store::GrainId};

/// A string as it is, since errors and logs quote it themselves.
fn key_text<G: Grain>(encoded: &[u8], key: &G::Key) -> String {
    let is_string = matches!(encoded.first(), Some(0xa0..=0xbf | 0xd9..=0xdb));
    let text = is_string.then(|| codec::decode_key(encoded).ok()).flatten();
    text.unwrap_or_else(|| format!("{key:?}"))
}

pub(crate) fn name_of<G: Grain>(encoded: &[u8]) -> Option<String> {
    Some(key_text::<G>(encoded, &codec::decode_key(encoded).ok()?))
}

pub(crate) fn encode_key(key: &impl serde::Serialize) -> Result<Box<[u8]>, CallError> {
    codec::encode_key(key).map_err(|cause| bad_key(&cause))
}

pub(crate) fn decode_key<G: Grain>(encoded: &[u8]) -> Result<G::Key, CallError> {
    codec::decode_key(encoded).map_err(|cause| bad_key(&cause))
}

#[cold]
fn bad_key(cause: &dyn std::fmt::Display) -> CallError {
    CallError::not_run(ErrorKind::Codec).because(format!("bad key: {cause}"))
}

pub(crate) fn identity_of<G: Grain>(id: GrainId, key: &G::Key) -> Identity {
    Identity { name: key_text::<G>(id.key(), key).into(), id, actor: G::__NAME }
}

/// A grain's key, for a placement rule.
pub fn read_key<K: serde::de::DeserializeOwned>(encoded: &[u8]) -> Option<K> {
    codec::decode_key(encoded).ok()
}
