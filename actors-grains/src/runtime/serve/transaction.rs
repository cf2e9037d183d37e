//! The host's end of the steps that a transaction's coordinator sends from elsewhere (`remote/transaction.rs`).

use std::sync::Arc;

use actors_core::{
    __private::host::{CallError, Envelope, Header},
    ErrorKind,
};
use futures::future::{FutureExt, TryFutureExt, ready};
use serde_bytes::Bytes;
use tokio::sync::oneshot;

use super::{decode_call, done};
use crate::{
    Grain,
    codec::{self, EncodedReply, KeyedCall},
    error::{codec_error, lock_lost},
    lock::{self, Attempt, Lock},
    persistence::Outcome,
    remote::{
        Op, RemoteRequest,
        transaction::{
            CALL, COMMIT, CommitRequest, LOCK, LockRequest, PREPARE, RECEIPT, RELEASE, Release,
            WireGroup, decode, encode,
        },
    },
    runtime::{
        GrainType, activation::Activation, silo_shared::RunningAttempt, transaction::check_handler,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Lock,
    Call,
    Prepare,
    Release,
    Commit,
    Receipt,
}

impl Step {
    #[inline]
    pub(super) fn of(request: &RemoteRequest<'_>) -> Option<Self> {
        Some(match (request.op, &*request.handler) {
            (_, handler) if !handler.starts_with('$') => return None,
            (Op::Ask, LOCK) => Self::Lock,
            (Op::Ask, CALL) => Self::Call,
            (Op::Ask, PREPARE) => Self::Prepare,
            (Op::Tell, RELEASE) => Self::Release,
            (Op::Ask, COMMIT) => Self::Commit,
            (Op::Ask, RECEIPT) => Self::Receipt,
            _ => return None,
        })
    }

    /// False if any silo can serve it, from its store.
    pub(super) fn needs_grain(self) -> bool {
        !matches!(self, Self::Commit | Self::Receipt)
    }

    pub(super) fn is_under_lock(self) -> bool {
        self != Self::Lock
    }
}

impl<G: Grain> GrainType<G> {
    pub(super) fn serve_step(
        &self,
        step: Step,
        key: &[u8],
        request: &RemoteRequest<'_>,
        found: Option<Arc<Activation<G>>>,
        activate: impl FnOnce() -> Result<Arc<Activation<G>>, CallError>,
    ) -> Result<EncodedReply, CallError> {
        let (lock, arguments) =
            (found.as_ref().and_then(|it| it.shared.lock.get()), &*request.arguments);
        match step {
            Step::Lock => {
                let (attempt, request): (Attempt, LockRequest) = decode(arguments)?;
                if self.silo.abandoned_attempts.contains(attempt.id) {
                    return Err(lock_lost());
                }
                let request = (Arc::new(attempt), request);
                let (_, locking) = self.request_lock(key, request, false, found, activate)?;
                Ok(done(locking.map_ok(drop)))
            }
            Step::Call => serve_call::<G>(lock.ok_or_else(lock_lost)?, request),
            Step::Prepare => {
                let prepared = lock.ok_or_else(lock_lost)?.prepare(decode(arguments)?);
                Ok(prepared.map(|group| encode(&WireGroup::of(&group?))).boxed())
            }
            Step::Release => {
                let Release { attempt, outcome } = decode(arguments)?;
                let was_known = lock.is_some_and(|lock| lock.release(attempt, outcome));
                if !was_known && outcome == Outcome::Aborted {
                    self.silo.abandoned_attempts.add(attempt);
                }
                Ok(done(ready(Ok(()))))
            }
            Step::Commit => self.serve_commit(decode(arguments)?),
            Step::Receipt => {
                let key: &Bytes = decode(arguments)?;
                codec::check_idempotency_key(key).map_err(codec_error)?;
                let data = self.silo.group_storage()?.transaction_receipt(key);
                Ok(data.map(|data| encode(&data?.as_deref().map(Bytes::new))).boxed())
            }
        }
    }

    fn serve_commit(&self, request: CommitRequest<'_>) -> Result<EncodedReply, CallError> {
        let ((group, receipt), (tell, made)) = (request.into_parts()?, oneshot::channel());
        let running = RunningAttempt::new(&self.silo);
        self.silo.group_storage()?.commit_transaction(group, receipt, move |made| {
            let (_caller_has_gone, _) = (tell.send(made), running);
        });
        let unknown = |error| CallError::maybe_run(ErrorKind::Storage).because(error);
        Ok(made.map(move |made| encode(&made.expect("it is told").map_err(unknown)?)).boxed())
    }
}

fn serve_call<G: Grain>(
    lock: &Lock,
    request: &RemoteRequest<'_>,
) -> Result<EncodedReply, CallError> {
    let call = KeyedCall::decode(&request.arguments).map_err(codec_error)?;
    let attempt = u64::from_be_bytes(call.key.try_into().map_err(codec_error)?);
    let (index, message, reply_codec) = decode_call::<G>(call.handler, call.arguments)?;
    check_handler(&G::HANDLERS[index])?;
    let (reply_to, reply) = (reply_codec.open)();
    let header = Header::capture(reply_to, Some(&request.trace));
    lock.add_step(attempt, lock::Step::Call(Box::new(Envelope::<G> { message, header })))?;
    Ok(reply)
}
