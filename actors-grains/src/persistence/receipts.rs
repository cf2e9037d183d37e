//! What an activation knows of the idempotency keys that its calls have now.
//!
//! # Protocol
//!
//! A key has one [`Slot`] while any queued call has that key, or its receipt is not committed.
//!
//! 1. A call takes its key's slot before it enters the mailbox.
//! 2. When it comes first in the mailbox, the grain is fenced, and the receipts of all slots that have not
//!    been read are read from the store, in one batch. The call stays in the mailbox until then.
//!    `receipts/filter.rs` spares most grains that read.
//! 3. If the slot has a receipt, that is the answer. Otherwise the turn runs, and puts one there.
//!
//! A read cannot miss a receipt of this incarnation: it is made only for a new slot, and there is no new one
//! until that receipt is committed. The fence does the same for earlier incarnations. When an incarnation
//! ends, every slot is read again, since its receipt may have been undone.

mod filter;

use std::{
    mem::take,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use actors_core::__private::host::{CallError, Mutex};
use futures::FutureExt;

use self::filter::KeyFilter;
use super::{Answer, CommitPipeline};
use crate::{store::groups::Receipt, sys::HashMap};

#[derive(Default)]
pub(crate) struct Receipts(Mutex<Slots>);

/// No slot may be dropped under this lock, since that takes it.
#[derive(Default)]
struct Slots {
    by_key: HashMap<Arc<[u8]>, Weak<Slot>>,
    unread: Vec<Weak<Slot>>,
    filter: KeyFilter,
}

pub(crate) struct Slot {
    key: Arc<[u8]>,
    receipts: Arc<Receipts>,
    state: Mutex<State>,
}

enum State {
    Unread,
    Reading(Answer<Option<Receipt>>),
    Read(Result<Option<Receipt>, CallError>),
}

/// What a call with an idempotency key carries through the mailbox.
pub(crate) struct KeyedAsk {
    pub(crate) slot: Arc<Slot>,
    /// Of its handler and arguments.
    pub(crate) digest: u64,
}

impl Receipts {
    pub(crate) fn slot(self: &Arc<Self>, key: &[u8]) -> Arc<Slot> {
        let mut slots = self.0.lock();
        slots.by_key.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (receipts, state) = (Arc::clone(self), Mutex::new(State::Unread));
            let slot = Arc::new(Slot { key: key.into(), receipts, state });
            slots.by_key.insert(Arc::clone(&slot.key), Arc::downgrade(&slot));
            // Calls that were refused leave theirs here.
            if slots.unread.len() == slots.unread.capacity() {
                slots.unread.retain(|slot| slot.strong_count() > 0);
                let left = slots.unread.len();
                slots.unread.reserve(left);
            }
            slots.unread.push(Arc::downgrade(&slot));
            slot
        })
    }

    /// Call when an incarnation has ended.
    pub(crate) fn forget(&self) {
        let mut slots = self.0.lock();
        slots.filter = KeyFilter::Unread;
        let all = Vec::from_iter(slots.by_key.values().cloned());
        drop(slots);
        all.iter().filter_map(Weak::upgrade).for_each(|slot| slot.forget());
    }

    fn read_all(&self, pipeline: &CommitPipeline) {
        let unread = take(&mut self.0.lock().unread);
        for slot in unread.iter().filter_map(Weak::upgrade) {
            let may_have_receipt = self.0.lock().filter.may_have(&slot.key);
            let read = || pipeline.storage.receipt(pipeline.identity.id.clone(), slot.key.to_vec());
            *slot.state.lock() =
                if may_have_receipt { State::Reading(read()) } else { State::Read(Ok(None)) };
        }
    }
}

impl Slot {
    pub(crate) fn key(&self) -> &[u8] {
        &self.key
    }

    /// Whether [`Self::receipt`] is known. If not, `task`, which is the activation's, is woken when it is.
    pub(crate) fn is_read(&self, pipeline: &Arc<CommitPipeline>, task: &Waker) -> bool {
        if matches!(*self.state.lock(), State::Unread) {
            if !pipeline.fence(Default::default) {
                self.receipts.0.lock().filter.note_unfenced();
                return false;
            }
            if !self.receipts.0.lock().filter.is_read(pipeline, task) {
                return false;
            }
            self.receipts.read_all(pipeline);
        }
        let mut state = self.state.lock();
        if let State::Reading(answer) = &mut *state
            && let Poll::Ready(read) = answer.poll_unpin(&mut Context::from_waker(task))
        {
            *state = State::Read(read);
        }
        matches!(*state, State::Read(_))
    }

    /// The receipt, which may not be committed yet. A read that has failed is made again for the next call.
    pub(crate) fn receipt(self: &Arc<Self>) -> Result<Option<Receipt>, CallError> {
        let read = match &*self.state.lock() {
            State::Read(read) => read.clone(),
            _ => unreachable!("a call leaves the mailbox only once its slot is read"),
        };
        read.inspect_err(|_| self.forget())
    }

    pub(super) fn set(&self, receipt: Receipt) {
        *self.state.lock() = State::Read(Ok(Some(receipt)));
        self.receipts.0.lock().filter.add(&self.key);
    }

    fn forget(self: &Arc<Self>) {
        let old = std::mem::replace(&mut *self.state.lock(), State::Unread);
        if !matches!(old, State::Unread) {
            self.receipts.0.lock().unread.push(Arc::downgrade(self));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let by_key = &mut self.receipts.0.lock().by_key;
        // A call may have made the key's next slot already.
        if by_key.get(&self.key).is_some_and(|slot| slot.strong_count() == 0) {
            by_key.remove(&self.key);
        }
        if by_key.len() * 8 < by_key.capacity() {
            by_key.shrink_to(8);
        }
    }
}
