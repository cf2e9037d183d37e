//! The groups of transactions on their way to the store, and the receipts of transactions.
//!
//! # Protocol
//!
//! A transaction may pass a lock on as soon as its group is queued here. The next one's change to that grain then
//! expects a revision that is not stored yet, so the two must reach the store in their order:
//!
//! - Transactions of one batch that share a grain are *merged* into one group, and share its outcome.
//! - One that shares a grain with another batch is *put off* until a batch ends, as are all that follow it at any
//!   of its grains.
//!
//! Safety rests on neither. A group that came out of order would be refused.

mod merge;

use std::{collections::VecDeque, mem::take};

use actors_core::__private::host::CallError;

use self::merge::merge;
use super::{QueuedCommit, Storage, commits::LARGEST_CALL};
use crate::{
    StoreError,
    persistence::{BacklogEntry, pipeline::new_change},
    store::{
        GrainId,
        groups::{Change, Expected, Group, Receipt, RecordChange},
    },
    sys::{HashMap, HashSet, date},
    telemetry::log_silo,
};

/// A transaction's receipt belongs to the grain of this type whose key is the idempotency key.
const RECEIPT_KIND: &str = "actors.transaction";
/// The key of that grain's one receipt.
const RECEIPT_KEY: [u8; 1] = [0];

/// What a transaction with an idempotency key stores.
pub(crate) struct TransactionReceipt {
    pub(crate) key: Box<[u8]>,
    pub(crate) data: Vec<u8>,
}

/// Whether the store has made a group.
type Made = Result<bool, StoreError>;

/// Is told that. Dropping it says that this is unknown.
struct OnEnd {
    tell: Option<Box<dyn FnOnce(Made) + Send>>,
    _in_backlog: BacklogEntry,
}

impl OnEnd {
    fn tell(&mut self, made: impl FnOnce() -> Made) {
        if let Some(tell) = self.tell.take() {
            tell(made());
        }
    }
}

impl Drop for OnEnd {
    fn drop(&mut self) {
        self.tell(|| Err(StoreError::new("the silo shut down before the store answered")));
    }
}

#[derive(Default)]
pub(super) struct TransactionQueue {
    /// Each has a [`QueuedCommit::Transaction`] in the queue of commits.
    waiting: VecDeque<(Group, OnEnd)>,
    put_off: Vec<(Group, OnEnd)>,
    put_off_grains: HashSet<GrainId>,
    /// The grains of the transactions that are at the store.
    writing: HashSet<GrainId>,
}

/// Those of one batch. Dropping it lets the transactions that were put off go on.
pub(super) struct Transactions<'a> {
    storage: &'a Storage,
    groups: Vec<Group>,
    /// In the order of the queue, each with the place of its group.
    members: Vec<(usize, OnEnd)>,
    /// What each grain's next change must expect.
    leaves: HashMap<GrainId, Expected>,
    bytes: usize,
}

impl Storage {
    /// Puts a transaction's group in a coming batch. `on_end` is called exactly once.
    pub(crate) fn commit_transaction(
        &self,
        mut group: Group,
        receipt: Option<TransactionReceipt>,
        on_end: impl FnOnce(Made) + Send + 'static,
    ) {
        group.changes.extend(receipt.map(|receipt| self.keep_receipt(receipt)));
        let on_end = OnEnd { tell: Some(Box::new(on_end)), _in_backlog: self.backlog.add() };
        self.admission.commits.count_queued();
        self.transactions.lock().waiting.push_back((group, on_end));
        if self.commits.send(QueuedCommit::Transaction).is_err() || self.store.lock().is_none() {
            self.drop_transactions();
        }
    }

    pub(super) fn drop_transactions(&self) {
        let _ended = take(&mut *self.transactions.lock());
    }

    fn keep_receipt(&self, TransactionReceipt { key, data }: TransactionReceipt) -> Change {
        let grain = GrainId::new(RECEIPT_KIND, key);
        let mut change = new_change(grain, Expected::NoRecord, RecordChange::Keep);
        let receipt = Receipt::new(date::after(self.receipt_life), data);
        change.receipts.insert(RECEIPT_KEY.into(), receipt);
        change.receipts_expired_by = Some(date::now());
        change
    }

    /// The data of the receipt for this idempotency key, unless there is none or it has expired.
    pub(crate) fn transaction_receipt(
        &self,
        key: &[u8],
    ) -> impl Future<Output = Result<Option<Vec<u8>>, CallError>> + Send + use<> {
        let read = self.receipt(GrainId::new(RECEIPT_KIND, key), RECEIPT_KEY.into());
        async { Ok(read.await?.filter(|it| it.expires > date::now()).map(|it| it.data.to_vec())) }
    }

    /// Takes the first `count` for a batch, or puts them off. `None` if it has taken none.
    pub(super) fn take_transactions(&self, count: usize) -> Option<Transactions<'_>> {
        if count == 0 {
            return None;
        }
        let (mut leaves, mut taken, mut bytes) = (HashMap::default(), Vec::new(), 0);
        let mut queue = self.transactions.lock();
        let TransactionQueue { waiting, put_off, put_off_grains, writing } = &mut *queue;
        for (group, on_end) in waiting.drain(..count.min(waiting.len())) {
            let may_go = |Change { grain, expected, .. }: &Change| {
                !put_off_grains.contains(grain)
                    && leaves.get(grain).map_or(!writing.contains(grain), |it| it == expected)
            };
            if bytes < LARGEST_CALL && group.changes.iter().all(may_go) {
                leaves.extend(group.changes.iter().map(|it| (it.grain.clone(), it.leaves())));
                bytes += group.size();
                taken.push((group, on_end));
            } else {
                put_off_grains.extend(group.changes.iter().map(|change| change.grain.clone()));
                put_off.push((group, on_end));
            }
        }
        writing.extend(leaves.keys().cloned());
        drop(queue);

        let (groups, on_ends): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
        let (groups, places) = merge(groups);
        let members = Vec::from_iter(places.into_iter().zip(on_ends));
        (!members.is_empty()).then(|| Transactions {
            storage: self,
            groups,
            members,
            leaves,
            bytes,
        })
    }
}

impl Transactions<'_> {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn take_groups(&mut self) -> Vec<Group> {
        take(&mut self.groups)
    }

    /// `made` has the outcome of each of those groups.
    pub(super) fn end(mut self, made: &[Made]) {
        if let Some(Err(error)) = made.iter().find(|made| made.is_err()) {
            let (transactions, error) = (self.len(), error.to_string());
            log_silo!(error, transactions, error, "commit of transactions failed");
        }
        for (place, on_end) in &mut self.members {
            on_end.tell(|| made[*place].clone());
        }
    }
}

impl Drop for Transactions<'_> {
    fn drop(&mut self) {
        // A grain hears the outcomes of its transactions in their order.
        self.members.clear();
        let mut queue = self.storage.transactions.lock();
        self.leaves.keys().for_each(|grain| _ = queue.writing.remove(grain));
        queue.put_off_grains.clear();
        for transaction in take(&mut queue.put_off).into_iter().rev() {
            queue.waiting.push_front(transaction);
            let _silo_has_stopped = self.storage.commits.send(QueuedCommit::Transaction);
        }
    }
}
