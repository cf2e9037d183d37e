//! The receipt of a transaction with an idempotency key.
//!
//! It is read before an attempt, so that a repeat locks nothing. That read may miss one that is being committed. So
//! its absence is a condition of the attempt's group, and an attempt that aborts reads it again.

use actors_core::__private::host::{BoxError, CallError};
use serde::{Serialize, de::DeserializeOwned};

use super::participants::Plan;
use crate::{
    codec::{self, ReceiptData},
    error::{codec_error, unsupported},
    persistence::TransactionReceipt,
};

/// An idempotency key, with the codec of the closure's value.
pub(super) struct Keyed<T> {
    key: Box<[u8]>,
    encode: fn(&T) -> Result<Vec<u8>, BoxError>,
    decode: fn(&[u8]) -> Result<T, BoxError>,
}

fn digest(plan: &Plan) -> u64 {
    plan.digests.iter().fold(0, |sum, digest| sum.wrapping_add(*digest))
}

impl<T> Keyed<T> {
    pub(super) fn new(key: Box<[u8]>) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        let encode = |value: &T| {
            let encoded = codec::limit_item(codec::encode(value)?)?;
            codec::verify::<T>(&encoded).map(|()| encoded)
        };
        Self { key, encode, decode: codec::decode }
    }

    pub(super) fn receipt(&self, plan: &Plan, value: &T) -> Result<TransactionReceipt, CallError> {
        let answer = (self.encode)(value)
            .map_err(|cause| codec_error(format!("its value cannot be stored: {cause}")))?;
        let data = ReceiptData { digest: digest(plan), answer: &answer }.encode();
        Ok(TransactionReceipt { key: self.key.clone(), data })
    }

    /// The value of the transaction that has been committed with this key, if one has.
    pub(super) async fn stored(&self, plan: &Plan) -> Result<Option<T>, CallError> {
        let data = match plan.grains[0].remote().filter(|_| plan.silo.storage.is_none()) {
            Some(grain) => grain.receipt(&self.key).await.map_err(CallError::into_not_run)?,
            None => plan.silo.group_storage()?.transaction_receipt(&self.key).await?,
        };
        let Some(data) = data else { return Ok(None) };
        let unreadable = |cause: BoxError| {
            codec_error(format!("its stored value cannot be read: {cause}")).into_maybe_run()
        };
        let stored = ReceiptData::decode(&data).map_err(unreadable)?;
        if stored.digest != digest(plan) {
            return Err(unsupported("its idempotency key has been used with other grains"));
        }
        (self.decode)(stored.answer).map(Some).map_err(unreadable)
    }
}
