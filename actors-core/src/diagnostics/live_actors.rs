//! The list of the actors that have been spawned and have not ended. An entry keeps no actor alive: only handles do that.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use crate::{
    cell::{ActorCell, ListIndex},
    sys::sync::Mutex,
};

const SHARDS: u32 = 16;

/// Each on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Vec<Arc<ActorCell>>>);

static LIVE_ACTORS: LazyLock<[Shard; SHARDS as usize]> = LazyLock::new(Default::default);

/// Does nothing the second time.
pub(crate) fn add(cell: Arc<ActorCell>) {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    thread_local! {
        static SHARD: Cell<u32> = Cell::new(THREADS.fetch_add(1, Relaxed) % SHARDS);
    }

    if cell.list_index.0.load(Relaxed) != ListIndex::NEVER_LISTED {
        return;
    }
    let shard = SHARD.get();
    let mut actors = LIVE_ACTORS[shard as usize].0.lock();
    cell.list_index.0.store(actors.len() as u32 * SHARDS + shard, Relaxed);
    if actors.len() == actors.capacity() {
        // Spare room counts towards the size of every actor, so it does not double.
        let more = (actors.len() / 4).max(16);
        actors.reserve_exact(more);
    }
    actors.push(cell);
}

pub(crate) fn remove(cell: &ActorCell) {
    let mut actors = LIVE_ACTORS[(cell.list_index.0.load(Relaxed) % SHARDS) as usize].0.lock();
    let list_index = cell.list_index.0.load(Relaxed);
    let index = (list_index / SHARDS) as usize;
    // An actor that was never spawned was never listed.
    if actors.get(index).is_some_and(|listed| std::ptr::addr_eq(&**listed, cell)) {
        actors.swap_remove(index);
        if let Some(moved) = actors.get(index) {
            moved.list_index.0.store(list_index, Relaxed);
        }
        let left = actors.len();
        if left * 4 < actors.capacity() {
            actors.shrink_to((left * 2).max(16));
        }
    }
}

pub(crate) fn all() -> impl Iterator<Item = Arc<ActorCell>> {
    LIVE_ACTORS.iter().flat_map(|shard| shard.0.lock().clone())
}

/// Names the plain actors on these runtimes that have a message queued or a turn running.
#[cfg(feature = "_simulation")]
pub fn busy_actors(runtimes: &[tokio::runtime::Id]) -> Vec<String> {
    let is_busy = |cell: &Arc<ActorCell>| {
        cell.runtime().is_some_and(|runtime| runtimes.contains(&runtime.id()))
            && cell.host().is_none()
            && (cell.mailbox().depth() > 0 || cell.running().is_some())
    };
    all().filter(is_busy).map(|cell| cell.label().to_string()).collect()
}

/// The live actors of one type.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct TypeStats {
    pub actors: u64,
    pub queued: u64,
    pub deepest: u64,
}

/// Sums actors up by type.
#[derive(Default)]
pub(super) struct TypeSums {
    sums: BTreeMap<&'static str, TypeStats>,
    /// The workers of a pool share one mailbox.
    counted_mailboxes: HashSet<usize>,
}

impl TypeSums {
    /// Gives the depth of the actor's mailbox.
    pub(super) fn add(&mut self, cell: &ActorCell) -> usize {
        let (sum, depth) = (self.sums.entry(cell.type_name()).or_default(), cell.mailbox().depth());
        sum.actors += 1;
        if depth > 0 && self.counted_mailboxes.insert(std::ptr::from_ref(cell.mailbox()).addr()) {
            sum.queued += depth as u64;
            sum.deepest = sum.deepest.max(depth as u64);
        }
        depth
    }

    pub(super) fn into_sums(self) -> BTreeMap<&'static str, TypeStats> {
        self.sums
    }
}

/// Looks at every live actor, and sums them up by type.
pub fn stats_by_type() -> BTreeMap<&'static str, TypeStats> {
    let mut sums = TypeSums::default();
    for cell in all() {
        sums.add(&cell);
    }
    sums.into_sums()
}
