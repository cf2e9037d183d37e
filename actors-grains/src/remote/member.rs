//! Requests for a member of the cluster itself, and not for one of its grains.
//!
//! Such a request is an ask whose grain type is [`TO_MEMBER`] and whose key is the member's id. Its arguments
//! and its reply are one MessagePack value each. A release that knows none refuses it as `Unsupported`.

use std::{sync::Arc, time::Duration};

use actors_core::{__private::host::CallError, ErrorKind};
use serde::{Serialize, de::DeserializeOwned};

use super::{ClusterBackend, ReservedCall};
use crate::{codec, error::codec_error};

/// No grain type has this name.
pub const TO_MEMBER: &str = "";
/// Reads from the member's store, for a caller that has none.
pub(crate) const READ: &str = "$read";
/// A request of the admin API.
pub(crate) const ADMIN: &str = "$admin";
pub(crate) const DEEPEST_REPLY: usize = 16;

/// A member, as this node sees it.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Member {
    pub id: u64,
    pub address: String,
    pub grain_types: Vec<String>,
    pub has_store: bool,
    pub is_this_silo: bool,
    pub is_leaving: bool,
    pub is_suspect: bool,
}

impl Member {
    /// Sorts the members that are most likely to answer first.
    pub(crate) fn preference(&self) -> impl Ord + use<> {
        (!self.is_this_silo, self.is_suspect, self.is_leaving)
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        cluster: &Arc<dyn ClusterBackend>,
        handler: &'static str,
        request: &impl Serialize,
        timeout: Duration,
    ) -> Result<T, CallError> {
        let call = ReservedCall {
            handler,
            arguments: codec::encode(request).map_err(codec_error)?,
            timeout,
        };
        let reply = call.ask(&Arc::clone(cluster).router(TO_MEMBER), &self.id.to_be_bytes());
        let reply = tokio::time::timeout(timeout, reply).await.map_err(|_| {
            let cause = format!("the silo at {} did not answer within {timeout:?}", self.address);
            CallError::maybe_run(ErrorKind::Timeout).because(cause)
        })??;
        codec::decode_bounded(&reply, DEEPEST_REPLY)
            .map_err(|cause| CallError::maybe_run(ErrorKind::Codec).because(cause))
    }
}

/// Unlike a state, a request or a reply may be a little larger than 16 MiB, since it may hold one.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, CallError> {
    rmp_serde::to_vec_named(value).map_err(codec_error)
}
