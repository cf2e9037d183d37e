//! The host's side: taking requests in order, and activating a grain only if the directory agrees.

mod check;
mod connection;
mod tenure;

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

pub(crate) use self::{connection::serve, tenure::Tenure};
use crate::{node::Node, protocol::SiloId};

/// A slot outlives its callers' deadlines, so they would pile up while the directory cannot answer.
const MOST_SLOTS: usize = 262_144;

/// What became of a request.
pub(crate) enum Verdict {
    Taken(EncodedReply),
    /// It did not start, and never will here.
    Elsewhere(Option<SiloId>),
}

/// The requests that wait for their grain to be registered: one slot for each key.
#[derive(Default)]
pub(crate) struct Hosting {
    slots: Mutex<HashMap<GrainId, Vec<Waiting>>>,
    /// Spares requests for warm grains the lock.
    open_slots: AtomicUsize,
}

struct Waiting {
    request: RemoteRequest<'static>,
    verdict: oneshot::Sender<Verdict>,
}

impl Hosting {
    /// Gives the request its place before it returns.
    fn take(
        &self,
        node: &Arc<Node>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> impl Future<Output = Verdict> + use<> {
        let has_slot = || self.slots.lock().contains_key(&GrainId::new(grain_type, key));
        let served = match self.open_slots.load(SeqCst) > 0 && has_slot() {
            true => Served::NeedsLease,
            false => node.host.serve(grain_type, key, &request, None),
        };
        match served {
            Served::Accepted(answer) => Either::Left(ready(Verdict::Taken(answer))),
            Served::Declined => Either::Left(ready(Verdict::Elsewhere(None))),
            Served::NeedsLease => Either::Right(
                self.queue(node, grain_type, key, request)
                    .map(|it| it.unwrap_or(Verdict::Elsewhere(None))),
            ),
        }
    }

    /// Puts the request in its grain's slot. It runs no user code, and so can be called under a lock.
    pub(crate) fn queue(
        &self,
        node: &Arc<Node>,
        grain_type: &str,
        key: &[u8],
        request: RemoteRequest<'_>,
    ) -> oneshot::Receiver<Verdict> {
        let ((verdict, outcome), grain) = (oneshot::channel(), GrainId::new(grain_type, key));
        let waiting = Waiting { request: request.into_owned(), verdict };
        let mut slots = self.slots.lock();
        if let Some(slot) = slots.get_mut(&grain) {
            slot.push(waiting);
        } else if slots.len() >= MOST_SLOTS {
            let cause = format!("{MOST_SLOTS} grains on its silo wait for the directory");
            let refusal = ready(Err(CallError::not_run(ErrorKind::Full).because(cause)));
            let _still_held = waiting.verdict.send(Verdict::Taken(refusal.boxed()));
        } else {
            self.open_slots.fetch_add(1, SeqCst);
            slots.insert(grain.clone(), vec![waiting]);
            drop(slots);
            node.spawn(work_off(Arc::clone(node), grain));
        }
        outcome
    }

    /// What the slot holds. If that is nothing, it is closed.
    fn next_batch(&self, grain: &GrainId) -> Option<Vec<Waiting>> {
        let mut slots = self.slots.lock();
        let batch = std::mem::take(slots.get_mut(grain)?);
        if batch.is_empty() {
            slots.remove(grain);
            self.open_slots.fetch_sub(1, SeqCst);
            if slots.len() * 8 < slots.capacity() {
                slots.shrink_to(1024);
            }
        }
        (!batch.is_empty()).then_some(batch)
    }
}

async fn work_off(node: Arc<Node>, grain: GrainId) {
    // The directory's answer, once it has been asked.
    let mut grant: Option<Result<Arc<Lease>, Option<SiloId>>> = None;
    while let Some(batch) = node.hosting.next_batch(&grain) {
        for waiting in batch {
            let (grain_type, key, request) = (grain.kind(), grain.key(), &waiting.request);
            let verdict = loop {
                let served = match &grant {
                    Some(Err(winner)) => break Verdict::Elsewhere(*winner),
                    _ if request.is_expired() || waiting.verdict.is_closed() => Served::from(
                        CallError::not_run(ErrorKind::Timeout)
                            .because("the directory did not answer in time"),
                    ),
                    Some(Ok(lease)) => node.host.serve(grain_type, key, request, Some(lease)),
                    None => node.host.serve(grain_type, key, request, None),
                };
                match served {
                    Served::Accepted(answer) => break Verdict::Taken(answer),
                    Served::Declined => break Verdict::Elsewhere(None),
                    Served::NeedsLease => {
                        grant = Some(Tenure::register(&node, grain.clone()).await)
                    }
                }
            };
            let _abandoned = waiting.verdict.send(verdict);
        }
    }
}
