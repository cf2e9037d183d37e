//! The queues of one grain type, and the choice of a silo for a grain whose host is not known.
//!
//! A silo hands each remote call to [`RemoteRouter::send`], which puts it in its grain's queue:
//! `queue.rs` comes next. An idle queue is kept for a while, since it remembers where its grain is.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use actors_core::{
    __private::{
        host::CallError,
        telemetry::{Count, count},
    },
    ErrorKind,
};
use actors_grains::__private::{RemoteCall, RemoteRouter, TO_MEMBER, shard_of};

use super::{
    Outbound,
    queue::{GrainQueue, Target},
};
use crate::{
    placement::{Candidate, Placement, Placing, choose},
    protocol::{Member, Status, View},
    sys::{HashMap, Mutex, random},
};

const SHARDS: usize = 64;
/// The most idle queues of one grain type. A shard that passes its share forgets about half of its own.
const MAX_IDLE_QUEUES: usize = 131_072;
/// While this many calls of the whole node are under way, one that nobody waits for is refused.
const MAX_UNAWAITED: usize = 262_144;

pub(crate) struct GrainTypeRouter {
    pub(super) outbound: Arc<Outbound>,
    pub(super) grain_type: Box<str>,
    placement: Arc<dyn Placement>,
    shards: Box<[Mutex<Shard>]>,
}

#[derive(Default)]
struct Shard {
    /// By key.
    queues: HashMap<Box<[u8]>, Arc<GrainQueue>>,
    /// How many queues were in use when idle ones were last dropped. They do not count as idle.
    busy: usize,
}

impl RemoteRouter for GrainTypeRouter {
    fn send(self: Arc<Self>, key: &[u8], call: RemoteCall) -> Result<(), CallError> {
        let token = self.outbound.calls.token();
        if call.is_refused_when_full() && self.outbound.calls.len() > MAX_UNAWAITED {
            let cause = format!("{MAX_UNAWAITED} calls from this silo are on their way");
            return Err(call.refuse(CallError::not_run(ErrorKind::Full).because(cause)));
        }
        let submitted = self.queue(key).submit(call, token);
        // A call that raced the node's closing would otherwise wait for a retry that never comes.
        if self.outbound.node.shutdown.is_closed() {
            self.clear();
        }
        submitted
    }

    fn is_drained(&self, key: &[u8]) -> bool {
        if self.outbound.calls.is_empty() {
            return true;
        }
        let queue = self.shards[shard_of(key, SHARDS)].lock().queues.get(key).cloned();
        queue.is_none_or(|queue| queue.is_drained())
    }

    fn has_other_host(&self) -> bool {
        let view = self.outbound.node.view();
        self.available_hosts(&view).any(|(_, target)| matches!(target, Target::Peer(_)))
    }
}

impl GrainTypeRouter {
    pub(super) fn new(
        outbound: Arc<Outbound>,
        grain_type: &str,
        placement: Arc<dyn Placement>,
    ) -> Arc<Self> {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        Arc::new(Self { outbound, grain_type: grain_type.into(), placement, shards })
    }

    /// Finds or makes a grain's queue. A full shard first drops about half of its idle ones.
    fn queue(self: &Arc<Self>, key: &[u8]) -> Arc<GrainQueue> {
        let mut shard = self.shards[shard_of(key, SHARDS)].lock();
        if let Some(queue) = shard.queues.get(key) {
            return Arc::clone(queue);
        }
        if shard.queues.len() >= MAX_IDLE_QUEUES / SHARDS + shard.busy {
            // A queue with any call is held by that call or by its next retry.
            let mut busy = 0;
            shard.queues.retain(|_, queue| {
                let is_busy = Arc::strong_count(queue) > 1;
                busy += usize::from(is_busy);
                is_busy || random::bool()
            });
            shard.busy = busy;
        }
        Arc::clone(shard.queues.entry(key.into()).or_insert(GrainQueue::new(Arc::clone(self), key)))
    }

    /// The members that have this grain type.
    fn hosts<'a>(&'a self, view: &'a View) -> impl Iterator<Item = &'a Member> {
        let is_this_type = |name: &String| **name == *self.grain_type;
        view.members.iter().filter(move |host| host.profile.grain_types.iter().any(is_this_type))
    }

    /// Those of them that can take a grain now.
    fn available_hosts<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Member, Target)> {
        self.hosts(view)
            .filter(|member| member.status == Status::Active)
            .filter_map(|member| Some((member, self.outbound.target(member.id)?)))
            .filter(|(_, target)| match target {
                Target::Local => !self.outbound.node.shutdown.is_leaving(),
                Target::Peer(peer) => !peer.is_down(),
            })
    }

    /// Asks the placement rule for a silo. After `Unreachable`, it is worth asking again later.
    pub(super) fn place(&self, key: &[u8]) -> Result<Target, CallError> {
        let Outbound { node, inbound, .. } = &*self.outbound;
        if *self.grain_type == *TO_MEMBER {
            let member =
                key.try_into().ok().and_then(|id| self.outbound.target(u64::from_be_bytes(id)));
            let gone =
                || CallError::not_run(ErrorKind::Stopped).because("that silo has left the cluster");
            return member.ok_or_else(gone);
        }
        let view = node.view();
        let mut hosts: Vec<_> = self.available_hosts(&view).collect();
        if hosts.is_empty() {
            // The last silo to leave has to serve its own grains' calls.
            let me = self.hosts(&view).find(|member| Some(member.id) == inbound.id());
            hosts.push((me.ok_or_else(|| self.no_host_error(&view))?, Target::Local));
        }
        let candidates = hosts.iter().map(|(member, target)| {
            let is_local = matches!(target, Target::Local);
            let counted = if is_local { node.silo.activations() as u64 } else { 0 };
            Candidate::new(member, counted + self.load_of(target).load(Relaxed), is_local)
        });
        let placing = Placing { kind: &self.grain_type, key };
        let chosen = choose(&*self.placement, &placing, &candidates.collect::<Vec<_>>());
        count(Count::DirectoryMiss, "", "");
        let (_, target) = hosts.swap_remove(chosen);
        self.load_of(&target).fetch_add(1, Relaxed);
        Ok(target)
    }

    /// The counter to which a grain that is placed there is added.
    fn load_of<'a>(&'a self, target: &'a Target) -> &'a AtomicU64 {
        match target {
            Target::Local => &self.outbound.placed_locally,
            Target::Peer(peer) => &peer.activations,
        }
    }

    fn no_host_error(&self, view: &View) -> CallError {
        let (kind, cause) = if self.hosts(view).next().is_some() || view.members.is_empty() {
            (ErrorKind::Unreachable, "no silo that hosts this grain type can be reached")
        } else {
            (ErrorKind::Unsupported, "no silo of the cluster hosts this grain type")
        };
        CallError::not_run(kind).because(cause)
    }

    /// Fails the calls that wait. It also drops the queues, each of which holds this router.
    pub(super) fn clear(&self) {
        for shard in &self.shards {
            let queues = std::mem::take(&mut shard.lock().queues);
            for queue in queues.values() {
                queue.clear();
            }
        }
    }
}
