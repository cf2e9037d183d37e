//! The steps of a transaction, between its coordinator and a grain on another silo.
//!
//! Each is a call to a reserved handler, whose arguments and answer are MessagePack with field names.
//! `runtime/serve/transaction.rs` is the host's end.

mod group;
#[cfg(test)]
mod samples;

use std::{sync::Arc, time::Duration};

use actors_core::__private::host::CallError;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

pub(crate) use self::group::WireGroup;
use super::{RemoteRouter, call::ReservedCall};
use crate::{
    codec::{self, decode_bounded},
    error::codec_error,
    lock::{Attempt, LOCK_TIMEOUT},
    persistence::{Outcome, TransactionReceipt},
    store::groups::Group,
};

/// Asks for the lock with an [`Attempt`] and a [`LockRequest`].
pub(crate) const LOCK: &str = "$lock";
/// An ask under the lock. Its arguments are a [`KeyedCall`](codec::KeyedCall), whose key is the attempt.
pub(crate) const CALL: &str = "$call";
/// Names the attempt, and is answered with a [`WireGroup`].
pub(crate) const PREPARE: &str = "$prepare";
/// A tell with a [`Release`].
pub(crate) const RELEASE: &str = "$release";
/// Has the silo commit a [`CommitRequest`], for a coordinator without a store. The answer says whether it was made.
pub(crate) const COMMIT: &str = "$commit";
/// Likewise has it read the data of the receipt for an idempotency key, which may be nil.
pub(crate) const RECEIPT: &str = "$receipt";

type Answer<T> = BoxFuture<'static, Result<T, CallError>>;

/// No step comes near this many levels.
const DEEPEST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LockRequest {
    /// How long it may wait for the lock.
    pub(crate) patience_ms: u32,
    /// Until the transaction's deadline.
    pub(crate) time_left_ms: u32,
    /// Refusing it for overload would waste other work.
    pub(crate) is_follow_up: bool,
}

impl LockRequest {
    pub(crate) fn patience(&self) -> Duration {
        Duration::from_millis(self.patience_ms.into()).min(LOCK_TIMEOUT)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Release {
    pub(crate) attempt: u64,
    pub(crate) outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CommitRequest<'a> {
    #[serde(borrow)]
    group: WireGroup<'a>,
    /// The idempotency key, and the data of its receipt.
    #[serde(borrow)]
    receipt: Option<(&'a Bytes, &'a Bytes)>,
}

impl<'a> CommitRequest<'a> {
    fn new(group: &'a Group, receipt: Option<&'a TransactionReceipt>) -> Self {
        let receipt = receipt.map(|receipt| (Bytes::new(&receipt.key), Bytes::new(&receipt.data)));
        Self { group: WireGroup::of(group), receipt }
    }

    pub(crate) fn into_parts(self) -> Result<(Group, Option<TransactionReceipt>), CallError> {
        let receipt = self.receipt.map(|(key, data)| {
            let receipt = TransactionReceipt { key: key[..].into(), data: data.to_vec() };
            codec::check_idempotency_key(key).map(|()| receipt).map_err(codec_error)
        });
        Ok((self.group.into_group()?, receipt.transpose()?))
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, CallError> {
    codec::encode(value).map_err(codec_error)
}

/// The error leaves out the decoder's words, which may quote a user's data.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, CallError> {
    decode_bounded(bytes, DEEPEST)
        .map_err(|_| codec_error("a step of the transaction is malformed"))
}

/// A grain, as a coordinator in another process reaches it. Each method sends before it returns.
pub(crate) struct RemoteGrain<'a> {
    pub(crate) router: &'a Arc<dyn RemoteRouter>,
    pub(crate) key: &'a [u8],
}

impl RemoteGrain<'_> {
    fn ask<T: 'static>(
        &self,
        (handler, arguments): (&'static str, impl Serialize),
        timeout: Duration,
        read: fn(&[u8]) -> Result<T, CallError>,
    ) -> Answer<T> {
        let answer = encode(&arguments).map(|arguments| {
            ReservedCall { handler, arguments, timeout }.ask(self.router, self.key)
        });
        Box::pin(async move { read(&answer?.await?) })
    }

    pub(crate) fn lock(&self, attempt: &Attempt, request: LockRequest) -> Answer<()> {
        self.ask((LOCK, (attempt, request)), request.patience(), |_| Ok(()))
    }

    pub(crate) fn prepare(&self, attempt: u64) -> Answer<Group> {
        self.ask((PREPARE, attempt), LOCK_TIMEOUT, |bytes| {
            decode::<WireGroup<'_>>(bytes)?.into_group()
        })
    }

    /// An error that has not run means that the group is not committed.
    pub(crate) fn commit(
        &self,
        group: &Group,
        receipt: Option<&TransactionReceipt>,
    ) -> Answer<bool> {
        let made = |bytes: &[u8]| decode(bytes).map_err(CallError::into_maybe_run);
        self.ask((COMMIT, CommitRequest::new(group, receipt)), LOCK_TIMEOUT, made)
    }

    pub(crate) fn receipt(&self, key: &[u8]) -> Answer<Option<Vec<u8>>> {
        let data = |bytes: &[u8]| Ok(decode::<Option<ByteBuf>>(bytes)?.map(ByteBuf::into_vec));
        self.ask((RECEIPT, Bytes::new(key)), LOCK_TIMEOUT, data)
    }

    pub(crate) fn release(&self, attempt: u64, outcome: Outcome) {
        let arguments = encode(&Release { attempt, outcome }).expect("it has a fixed size");
        let (handler, timeout) = (RELEASE, LOCK_TIMEOUT);
        ReservedCall { handler, arguments, timeout }.tell(self.router, self.key);
    }
}
