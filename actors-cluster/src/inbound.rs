//! The host's side: taking requests in order, and activating a grain only if the directory agrees.

mod connection;
mod database_check;
mod session;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use actors_core::{
    __private::host::{CallError, Mutex},
    ErrorKind,
};
use actors_grains::{
    __private::{EncodedReply, Lease, RemoteRequest, Served},
    store::GrainId,
};
use futures::future::{Either, FutureExt, ready};
use tokio::sync::oneshot;

pub(crate) use self::{connection::serve, session::MemberSession};
use crate::{node::Node, protocol::SiloId};

/// A slot outlives its callers' deadlines, so they would pile up while the directory cannot answer.
const MAX_PENDING_GRAINS: usize = 262_144;

/// What became of a request.
pub(crate) enum Delivery {
    Accepted(EncodedReply),
    /// It did not start, and never will here.
    Redirected(Option<SiloId>),
}

/// The requests that wait for their grain to be registered: one slot for each key.
#[derive(Default)]
pub(crate) struct Inbound {
    pending: Mutex<HashMap<GrainId, Vec<PendingRequest>>>,
    /// Spares requests for warm grains the lock.
    pending_grains: AtomicUsize,
}

struct PendingRequest {
    request: RemoteRequest<'static>,
    delivery: oneshot::Sender<Delivery>,
}

impl Inbound {
    /// Gives the request its place before it returns.
    fn take(
        &self,
        node: &Arc<Node>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> impl Future<Output = Delivery> + use<> {
        let is_pending = || self.pending.lock().contains_key(&GrainId::new(grain_type, key));
        let served = match self.pending_grains.load(SeqCst) > 0 && is_pending() {
            true => Served::NeedsLease,
            false => node.silo.serve(grain_type, key, &request, None),
        };
        match served {
            Served::Accepted(reply) => Either::Left(ready(Delivery::Accepted(reply))),
            Served::Declined => Either::Left(ready(Delivery::Redirected(None))),
            Served::NeedsLease => Either::Right(
                self.enqueue(node, grain_type, key, request)
                    .map(|it| it.unwrap_or(Delivery::Redirected(None))),
            ),
        }
    }

    /// Puts the request in its grain's slot. It runs no user code, and so can be called under a lock.
    pub(crate) fn enqueue(
        &self,
        node: &Arc<Node>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> oneshot::Receiver<Delivery> {
        let ((delivery, outcome), grain) = (oneshot::channel(), GrainId::new(grain_type, key));
        let waiting = PendingRequest { request: request.into_owned(), delivery };
        let mut pending = self.pending.lock();
        if let Some(requests) = pending.get_mut(&grain) {
            requests.push(waiting);
        } else if pending.len() >= MAX_PENDING_GRAINS {
            let cause = format!("{MAX_PENDING_GRAINS} grains on its silo wait for the directory");
            let refusal = ready(Err(CallError::not_run(ErrorKind::Full).because(cause)));
            let _still_held = waiting.delivery.send(Delivery::Accepted(refusal.boxed()));
        } else {
            self.pending_grains.fetch_add(1, SeqCst);
            pending.insert(grain.clone(), vec![waiting]);
            drop(pending);
            node.spawn(register_and_serve(Arc::clone(node), grain));
        }
        outcome
    }

    /// What the slot holds. If that is nothing, it is closed.
    fn next_batch(&self, grain: &GrainId) -> Option<Vec<PendingRequest>> {
        let mut pending = self.pending.lock();
        let batch = std::mem::take(pending.get_mut(grain)?);
        if batch.is_empty() {
            pending.remove(grain);
            self.pending_grains.fetch_sub(1, SeqCst);
            if pending.len() * 8 < pending.capacity() {
                pending.shrink_to(1024);
            }
        }
        (!batch.is_empty()).then_some(batch)
    }
}

async fn register_and_serve(node: Arc<Node>, grain: GrainId) {
    // The directory's answer, once it has been asked.
    let mut grant: Option<Result<Arc<Lease>, Option<SiloId>>> = None;
    while let Some(batch) = node.hosting.next_batch(&grain) {
        for waiting in batch {
            let (grain_type, key, request) = (grain.kind(), grain.key(), &waiting.request);
            let delivery = loop {
                let served = match &grant {
                    Some(Err(winner)) => break Delivery::Redirected(*winner),
                    _ if request.is_expired() || waiting.delivery.is_closed() => Served::from(
                        CallError::not_run(ErrorKind::Timeout)
                            .because("the directory did not answer in time"),
                    ),
                    Some(Ok(lease)) => node.silo.serve(grain_type, key, request, Some(lease)),
                    None => node.silo.serve(grain_type, key, request, None),
                };
                match served {
                    Served::Accepted(reply) => break Delivery::Accepted(reply),
                    Served::Declined => break Delivery::Redirected(None),
                    Served::NeedsLease => {
                        grant = Some(MemberSession::register(&node, grain.clone()).await)
                    }
                }
            };
            let _abandoned = waiting.delivery.send(delivery);
        }
    }
}
