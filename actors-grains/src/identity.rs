//! One grain, as the store and as errors name it.

use std::sync::Arc;

use actors_core::{__private::host::CallError, AskError, ErrorKind};

use crate::{Grain, format, store::GrainId};

#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) id: GrainId,
    pub(crate) actor: &'static str,
    /// The key as text.
    pub(crate) name: Arc<str>,
}

impl Identity {
    pub(crate) fn new<G: Grain>(id: GrainId, key: &G::Key) -> Self {
        Self { name: key_text::<G>(id.key(), key).into(), id, actor: G::__NAME }
    }

    pub(crate) fn error(&self, action: &'static str, error: CallError) -> AskError {
        error.into_error(self.actor, Some(&self.name), action)
    }
}

/// A string as it is, since errors and logs quote it themselves.
fn key_text<G: Grain>(encoded: &[u8], key: &G::Key) -> String {
    let is_string = matches!(encoded.first(), Some(0xa0..=0xbf | 0xd9..=0xdb));
    let text = is_string.then(|| format::decode_key(encoded).ok()).flatten();
    text.unwrap_or_else(|| format!("{key:?}"))
}

pub(crate) fn name_of<G: Grain>(encoded: &[u8]) -> Option<String> {
    Some(key_text::<G>(encoded, &format::decode_key(encoded).ok()?))
}

pub(crate) fn encode_key(key: &impl serde::Serialize) -> Result<Box<[u8]>, CallError> {
    format::encode_key(key).map_err(|cause| bad_key(&cause))
}

pub(crate) fn decode_key<G: Grain>(encoded: &[u8]) -> Result<G::Key, CallError> {
    format::decode_key(encoded).map_err(|cause| bad_key(&cause))
}

#[cold]
fn bad_key(cause: &dyn std::fmt::Display) -> CallError {
    CallError::not_run(ErrorKind::Codec).because(format!("bad key: {cause}"))
}
