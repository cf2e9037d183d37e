//! Reads messages, receipts and rows. Each kind has a queue, and is served in batches as loads are.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use actors_core::__private::host::CallError;
use futures::FutureExt;
use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    oneshot,
};

use super::{Storage, groups_of};
use crate::{
    Store, StoreError,
    error::{silo_stopped, storage_error},
    persistence::{BacklogEntry, serve_in_batches},
    store::{
        GrainId,
        groups::{MessageRecord, Receipt, Row, RowRange},
    },
};

/// The most messages that one read of an inbox gives.
pub(crate) const MESSAGES_PER_READ: usize = 1024;
/// The most keys that one listing of a grain's receipts gives.
pub(in crate::persistence) const KEYS_PER_READ: usize = 256;

type Request<Q, A> = (Q, oneshot::Sender<Result<A, StoreError>>);
/// A grain, and the ids to leave out.
type InboxRead = Request<(GrainId, Vec<i64>, BacklogEntry), Vec<MessageRecord>>;
type ReceiptRead = Request<(GrainId, Vec<u8>), Option<Receipt>>;
type ReceiptKeysRead = Request<GrainId, Vec<Vec<u8>>>;
type RowsRead = Request<RowRange, Vec<(Vec<u8>, Row)>>;

pub(super) struct Reads {
    inboxes: UnboundedSender<InboxRead>,
    receipts: UnboundedSender<ReceiptRead>,
    receipt_keys: UnboundedSender<ReceiptKeysRead>,
    rows: UnboundedSender<RowsRead>,
}

pub(crate) struct ReadQueues(
    UnboundedReceiver<InboxRead>,
    UnboundedReceiver<ReceiptRead>,
    UnboundedReceiver<ReceiptKeysRead>,
    UnboundedReceiver<RowsRead>,
);

impl Reads {
    pub(super) fn new() -> (Self, ReadQueues) {
        let (inboxes, rows) = (unbounded_channel(), unbounded_channel());
        let (receipts, keys) = (unbounded_channel(), unbounded_channel());
        let reads =
            Self { inboxes: inboxes.0, receipts: receipts.0, receipt_keys: keys.0, rows: rows.0 };
        (reads, ReadQueues(inboxes.1, receipts.1, keys.1, rows.1))
    }
}

/// A read that has been queued. Dropping it spares the store the read, if that has not begun.
pub(crate) struct Answer<A>(oneshot::Receiver<Result<A, StoreError>>);

impl<A> Future for Answer<A> {
    type Output = Result<A, CallError>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_unpin(task).map(|read| read.map_err(|_| silo_stopped())?.map_err(storage_error))
    }
}

fn ask<Q, A>(queue: &UnboundedSender<Request<Q, A>>, question: Q) -> Answer<A> {
    let (answer, answered) = oneshot::channel();
    let _then_it_is_dropped = queue.send((question, answer));
    Answer(answered)
}

impl Storage {
    pub(crate) fn messages(&self, grain: GrainId, except: Vec<i64>) -> Answer<Vec<MessageRecord>> {
        ask(&self.reads.inboxes, (grain, except, self.backlog.add()))
    }

    pub(crate) fn receipt(&self, grain: GrainId, key: Vec<u8>) -> Answer<Option<Receipt>> {
        ask(&self.reads.receipts, (grain, key))
    }

    pub(crate) fn receipt_keys(&self, grain: GrainId) -> Answer<Vec<Vec<u8>>> {
        ask(&self.reads.receipt_keys, grain)
    }

    pub(crate) fn rows(&self, range: RowRange) -> Answer<Vec<(Vec<u8>, Row)>> {
        ask(&self.reads.rows, range)
    }

    pub(super) async fn serve_reads(self: Arc<Self>, queues: ReadQueues) {
        if !self.has_groups {
            return;
        }
        let ReadQueues(inboxes, receipts, receipt_keys, rows) = queues;
        tokio::join!(
            self.serve(inboxes, |store, reads| async move {
                let (grains, except, _in_backlog): (Vec<_>, Vec<_>, Vec<_>) =
                    reads.into_iter().collect();
                groups_of(&*store)?.messages(&grains, &except.concat(), MESSAGES_PER_READ).await
            }),
            self.serve(
                receipts,
                |store, keys| async move { groups_of(&*store)?.receipts(&keys).await }
            ),
            self.serve(receipt_keys, |store, grains| async move {
                groups_of(&*store)?.receipt_keys(&grains, KEYS_PER_READ).await
            }),
            self.serve(
                rows,
                |store, ranges| async move { groups_of(&*store)?.rows(&ranges).await }
            ),
        );
    }

    async fn serve<Q: Send + 'static, A: Send + 'static, F>(
        self: &Arc<Self>,
        queue: UnboundedReceiver<Request<Q, A>>,
        read: fn(Arc<dyn Store>, Vec<Q>) -> F,
    ) where
        F: Future<Output = Result<Vec<A>, StoreError>> + Send + 'static,
    {
        let this = Arc::clone(self);
        let read_batch = move |batch: Vec<Request<Q, A>>| {
            let this = Arc::clone(&this);
            async move {
                let (questions, waiting): (Vec<_>, Vec<_>) =
                    batch.into_iter().filter(|(_, answer)| !answer.is_closed()).unzip();
                if !questions.is_empty() {
                    let read = this.call_for_each(waiting.len(), |store| read(store, questions));
                    for (answer, read) in waiting.into_iter().zip(read.await) {
                        let _abandoned = answer.send(read);
                    }
                }
            }
        };
        serve_in_batches(queue, self.batches_at_once(), read_batch).await;
    }
}
