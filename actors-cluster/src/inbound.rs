//! The host's side of remote calls: keeping their order while the directory is asked for their grain.
//!
//! Requests come from `inbound/connection.rs`, and from this silo's own calls. The silo activates a
//! grain only under a [`Lease`], which the directory grants to one silo at a time.
//!
//! | The grain is | A request | Next |
//! |---|---|---|
//! | active here | goes straight to its mailbox | |
//! | not active here | starts a list of pending requests, and a task | pending |
//! | pending | joins that list | active here, or not, once the task finds the list empty |
//!
//! The task asks the directory through `inbound/session.rs`. It then delivers the list in order, or
//! redirects all of it to the silo that has the grain. The list stays in place until the task finds it
//! empty under the lock, so a later request cannot overtake an earlier one, or be left behind.

mod connection;
mod database_check;
mod session;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use actors_core::{__private::host::CallError, ErrorKind};
use actors_grains::{
    __private::{EncodedReply, Lease, RemoteRequest, Served},
    store::GrainId,
};
use futures::future::{Either, FutureExt, ready};
use tokio::sync::oneshot;

pub(crate) use self::{connection::serve, session::MemberSession};
use crate::{
    protocol::SiloId,
    state::NodeState,
    sys::{HashMap, Mutex},
};

/// A grain stays pending after its callers' deadlines, so they pile up while the directory is down.
const MAX_PENDING_GRAINS: usize = 262_144;

/// What became of a request.
pub(crate) enum DeliveryOutcome {
    /// It has its place in the mailbox, or has failed. The future gives its reply.
    Accepted(EncodedReply),
    /// It did not start, and never will here. The id is that of the grain's host, if that is known.
    Redirected(Option<SiloId>),
}

/// The directory's decision: a lease, or else the grain's host if that is known.
type Grant = Result<Arc<Lease>, Option<SiloId>>;

pub(crate) struct Inbound {
    node: Arc<NodeState>,
    /// `None` while this node is no member. Only `node/events.rs` replaces it.
    pub(crate) session: Mutex<Option<Arc<MemberSession>>>,
    pending: Mutex<HashMap<GrainId, Vec<PendingRequest>>>,
    /// The length of `pending`. While it is 0, requests need not take the lock.
    pending_grains: AtomicUsize,
}

struct PendingRequest {
    request: RemoteRequest<'static>,
    delivery: oneshot::Sender<DeliveryOutcome>,
}

impl Inbound {
    pub(crate) fn new(node: Arc<NodeState>) -> Arc<Self> {
        let (session, pending, pending_grains) = Default::default();
        Arc::new(Self { node, session, pending, pending_grains })
    }

    pub(crate) fn session(&self) -> Option<Arc<MemberSession>> {
        self.session.lock().clone()
    }

    /// This silo's id while it is a member.
    pub(crate) fn id(&self) -> Option<SiloId> {
        self.session.lock().as_ref().map(|session| session.id)
    }

    /// Gives the request its place in the order before it returns.
    fn deliver(
        self: &Arc<Self>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> impl Future<Output = DeliveryOutcome> + use<> {
        let is_pending = self.pending_grains.load(SeqCst) > 0
            && self.pending.lock().contains_key(&GrainId::new(grain_type, key));
        if !is_pending && let Some(delivery) = self.try_deliver(grain_type, key, &request, None) {
            return Either::Left(ready(delivery));
        }
        let delivery = self.enqueue(grain_type, key, request);
        Either::Right(
            delivery.map(|delivery| delivery.unwrap_or(DeliveryOutcome::Redirected(None))),
        )
    }

    /// Offers a request to the silo. `None` if the silo first needs a lease for the grain.
    fn try_deliver(
        &self,
        grain_type: &str,
        key: &[u8],
        request: &RemoteRequest<'_>,
        lease: Option<&Arc<Lease>>,
    ) -> Option<DeliveryOutcome> {
        match self.node.silo.serve(grain_type, key, request, lease) {
            Served::Accepted(reply) => Some(DeliveryOutcome::Accepted(reply)),
            Served::Declined => Some(DeliveryOutcome::Redirected(None)),
            Served::NeedsLease => None,
        }
    }

    /// Makes the request pending. It runs no user code, and so can be called under a lock.
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> oneshot::Receiver<DeliveryOutcome> {
        let ((delivery, outcome), grain) = (oneshot::channel(), GrainId::new(grain_type, key));
        let request = PendingRequest { request: request.into_owned(), delivery };
        let mut pending = self.pending.lock();
        if let Some(requests) = pending.get_mut(&grain) {
            requests.push(request);
        } else if pending.len() >= MAX_PENDING_GRAINS {
            let cause = format!("{MAX_PENDING_GRAINS} grains on its silo wait for the directory");
            let _cannot_fail =
                request.delivery.send(DeliveryOutcome::failed(ErrorKind::Full, &cause));
        } else {
            self.pending_grains.fetch_add(1, SeqCst);
            pending.insert(grain.clone(), vec![request]);
            drop(pending);
            self.node.runtime.spawn(Arc::clone(self).deliver_pending(grain));
        }
        outcome
    }

    /// The task of a pending grain.
    async fn deliver_pending(self: Arc<Self>, grain: GrainId) {
        let (grain_type, key) = (grain.kind(), grain.key());
        let mut grant: Option<Grant> = None;
        while let Some(batch) = self.next_batch(&grain) {
            for PendingRequest { request, delivery: sender } in batch {
                let delivery = loop {
                    let lease = match grant.as_ref().map(Result::as_ref).transpose() {
                        Ok(lease) => lease,
                        Err(host) => break DeliveryOutcome::Redirected(*host),
                    };
                    if request.is_expired() || sender.is_closed() {
                        let cause = "the directory did not answer in time";
                        break DeliveryOutcome::failed(ErrorKind::Timeout, cause);
                    }
                    if let Some(delivery) = self.try_deliver(grain_type, key, &request, lease) {
                        break delivery;
                    }
                    grant = Some(self.register(grain.clone()).await);
                };
                let _abandoned = sender.send(delivery);
            }
        }
    }

    async fn register(&self, grain: GrainId) -> Grant {
        self.session().ok_or(None)?.register(grain).await
    }

    /// Takes the grain's pending requests. If there are none, the grain stops being pending.
    fn next_batch(&self, grain: &GrainId) -> Option<Vec<PendingRequest>> {
        let mut pending = self.pending.lock();
        let batch = std::mem::take(pending.get_mut(grain)?);
        if !batch.is_empty() {
            return Some(batch);
        }
        pending.remove(grain);
        self.pending_grains.fetch_sub(1, SeqCst);
        if pending.len() * 8 < pending.capacity() {
            pending.shrink_to(1024);
        }
        None
    }
}

impl DeliveryOutcome {
    fn failed(kind: ErrorKind, cause: &str) -> Self {
        Self::Accepted(ready(Err(CallError::not_run(kind).because(cause))).boxed())
    }
}
