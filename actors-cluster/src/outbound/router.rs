//! The lanes of one grain type, which are also the cache of where its grains are.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{
            AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
};

use actors_core::{
    __private::{
        host::{CallError, Mutex},
        telemetry::{Count, count},
    },
    ErrorKind,
};
use actors_grains::__private::{RemoteCall, RemoteRouter, shard_of};
use tokio::sync::Notify;

use super::queue::{GrainQueue, Target};
use crate::{
    Placement,
    node::Node,
    placement::{Candidate, Placing, choose},
    protocol::{Member, Status, View},
};

const SHARDS: usize = 64;
/// The most idle lanes of one type.
const CACHED: usize = 131_072;
/// From this many calls of the whole silo on, one that nobody waits for is refused.
const MAX_UNAWAITED: usize = 262_144;

pub(crate) struct GrainTypeRouter {
    pub(super) node: Arc<Node>,
    pub(super) grain_type: Box<str>,
    placement: Arc<dyn Placement>,
    shards: Box<[Mutex<Shard>]>,
}

#[derive(Default)]
struct Shard {
    queues: HashMap<Box<[u8]>, Arc<GrainQueue>>,
    /// How many lanes were in use at the last clearing, which the next must not trip over.
    busy: usize,
}

/// Counts the calls that this silo has under way.
#[derive(Default)]
pub(crate) struct Traffic {
    calls: AtomicUsize,
    ended: Notify,
}

pub(super) struct Counted(Arc<Traffic>);

impl Traffic {
    pub(crate) async fn ended(&self) {
        loop {
            let ended = self.ended.notified();
            if self.calls.load(SeqCst) == 0 {
                return;
            }
            ended.await;
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if self.0.calls.fetch_sub(1, SeqCst) == 1 {
            self.0.ended.notify_waiters();
        }
    }
}

impl GrainTypeRouter {
    pub(crate) fn new(
        node: Arc<Node>,
        grain_type: &str,
        placement: Arc<dyn Placement>,
    ) -> Arc<Self> {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        Arc::new(Self { node, grain_type: grain_type.into(), placement, shards })
    }

    fn queue(self: &Arc<Self>, key: &[u8]) -> Arc<GrainQueue> {
        let mut shard = self.shards[shard_of(key, SHARDS)].lock();
        if let Some(queue) = shard.queues.get(key) {
            return Arc::clone(queue);
        }
        if shard.queues.len() >= CACHED / SHARDS + shard.busy {
            // A lane with any call is held by that call or by its next try.
            let mut busy = 0;
            shard.queues.retain(|_, queue| {
                let is_busy = Arc::strong_count(queue) > 1;
                busy += usize::from(is_busy);
                is_busy || fastrand::bool()
            });
            shard.busy = busy;
        }
        Arc::clone(shard.queues.entry(key.into()).or_insert(GrainQueue::new(Arc::clone(self), key)))
    }

    fn hosts<'a>(&'a self, view: &'a View) -> impl Iterator<Item = &'a Member> {
        view.members()
            .iter()
            .filter(|it| it.profile.grain_types.iter().any(|it| **it == *self.grain_type))
    }

    /// The silos that can take a grain now.
    fn open<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Member, Target)> {
        self.hosts(view)
            .filter(|member| member.status == Status::Active)
            .filter_map(|member| Some((member, self.node.target(member.id)?)))
            .filter(|(_, target)| match target {
                Target::Local => !self.node.is_leaving(),
                Target::Peer(peer) => !peer.is_down(),
            })
    }

    /// Where to try a grain that is not known to be anywhere. `Unreachable` is worth waiting out.
    pub(super) fn place(&self, key: &[u8]) -> Result<Target, CallError> {
        let (node, view) = (&self.node, self.node.view());
        let hosts = || self.hosts(&view);
        let mut open: Vec<_> = self.open(&view).collect();
        if open.is_empty() {
            // The last silo to leave has to serve its own grains' calls.
            open.extend(
                hosts().filter(|it| Some(it.id) == node.id()).map(|it| (it, Target::Local)),
            );
        }
        if open.is_empty() {
            let (kind, cause) = match hosts().next().is_some() || view.members().is_empty() {
                true => {
                    (ErrorKind::Unreachable, "no silo that hosts this grain type can be reached")
                }
                false => (ErrorKind::Unsupported, "no silo of the cluster hosts this grain type"),
            };
            return Err(CallError::not_run(kind).because(cause));
        }
        let candidates = open.iter().map(|(member, target)| {
            let activations = match target {
                Target::Local => node.silo.activations() as u64 + node.placed_locally.load(Relaxed),
                Target::Peer(peer) => peer.activations.load(Relaxed),
            };
            Candidate::new(member, activations, matches!(target, Target::Local))
        });
        let placing = Placing::new(&self.grain_type, key);
        let chosen = choose(&*self.placement, &placing, &candidates.collect::<Vec<_>>());
        count(Count::DirectoryMiss, "", "");
        let (_, target) = open.swap_remove(chosen);
        match &target {
            Target::Local => node.placed_locally.fetch_add(1, Relaxed),
            Target::Peer(peer) => peer.activations.fetch_add(1, Relaxed),
        };
        Ok(target)
    }

    /// Fails what waits, and lets go of the node.
    pub(crate) fn clear(&self) {
        for shard in &self.shards {
            let queues = std::mem::take(&mut shard.lock().queues);
            queues.values().for_each(|queue| queue.clear());
        }
    }
}

impl RemoteRouter for GrainTypeRouter {
    fn is_drained(&self, key: &[u8]) -> bool {
        if self.node.traffic.calls.load(SeqCst) == 0 {
            return true;
        }
        let queue = self.shards[shard_of(key, SHARDS)].lock().queues.get(key).cloned();
        queue.is_none_or(|queue| queue.is_drained())
    }

    fn has_other_host(&self) -> bool {
        self.open(&self.node.view()).any(|(_, target)| matches!(target, Target::Peer(_)))
    }

    fn send(self: Arc<Self>, key: &[u8], call: RemoteCall) -> Result<(), CallError> {
        let traffic = &self.node.traffic;
        let (earlier, counted) = (traffic.calls.fetch_add(1, SeqCst), Counted(Arc::clone(traffic)));
        if earlier >= MAX_UNAWAITED && call.needs_room() {
            let cause = format!("{MAX_UNAWAITED} calls from this silo are on their way");
            return Err(call.refuse(CallError::not_run(ErrorKind::Full).because(cause)));
        }
        let submitted = self.queue(key).submit(call, counted);
        // A call that raced the end would otherwise wait for a retry that never comes.
        if self.node.is_closed() {
            self.clear();
        }
        submitted
    }
}
