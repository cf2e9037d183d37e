//! Spares a new idempotency key its read of the store, as long as its grain has few receipts.
//!
//! An incarnation lists the keys of its grain's receipts before its first keyed turn, and adds each that it
//! makes. It keeps only their checksums. A key whose checksum is not among them has no receipt.

use std::task::{Context, Poll, Waker};

use futures::FutureExt;

use crate::persistence::{Answer, CommitPipeline, storage::KEYS_PER_READ};

#[derive(Default)]
pub(super) enum KeyFilter {
    #[default]
    Unread,
    Reading(Answer<Vec<Vec<u8>>>),
    Few(Vec<u32>),
    /// There are too many, or the list could not be read.
    Unknown,
}

impl KeyFilter {
    /// Whether the list has been read. If not, `task` is woken when it has. The grain must be fenced.
    pub(super) fn is_read(&mut self, pipeline: &CommitPipeline, task: &Waker) -> bool {
        if let Self::Unread = self {
            *self = Self::Reading(pipeline.storage.receipt_keys(pipeline.identity.id.clone()));
        }
        let Self::Reading(answer) = self else { return true };
        let Poll::Ready(keys) = answer.poll_unpin(&mut Context::from_waker(task)) else {
            return false;
        };
        *self = match keys {
            Ok(keys) if keys.len() < KEYS_PER_READ => {
                Self::Few(keys.iter().map(|key| crc32fast::hash(key)).collect())
            }
            _ => Self::Unknown,
        };
        true
    }

    /// A list that was read under an earlier fence may lack another activation's receipts.
    pub(super) fn note_unfenced(&mut self) {
        if !matches!(self, Self::Unread) {
            *self = Self::Unknown;
        }
    }

    pub(super) fn may_have(&self, key: &[u8]) -> bool {
        let Self::Few(checksums) = self else { return true };
        checksums.contains(&crc32fast::hash(key))
    }

    pub(super) fn add(&mut self, key: &[u8]) {
        match self {
            Self::Few(checksums) if checksums.len() < KEYS_PER_READ => {
                checksums.push(crc32fast::hash(key))
            }
            _ => *self = Self::Unknown,
        }
    }
}
