//! The list of the actors that have a task. An entry keeps no actor alive: only handles do that.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use crate::{sync::Mutex, vitals::Vitals};

const SHARDS: u32 = 16;

/// Each on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Vec<Arc<Vitals>>>);

static CENSUS: LazyLock<[Shard; SHARDS as usize]> = LazyLock::new(Default::default);

/// Where an actor is listed: its index times the number of shards, plus its shard. It changes only
/// under that shard's lock, and the shard never does.
#[derive(Default)]
pub(crate) struct Place(AtomicU32);

pub(crate) fn add(vitals: Arc<Vitals>) {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    thread_local! {
        static SHARD: Cell<u32> = Cell::new(THREADS.fetch_add(1, Relaxed) % SHARDS);
    }

    let shard = SHARD.get();
    let mut actors = CENSUS[shard as usize].0.lock();
    vitals.place.0.store(actors.len() as u32 * SHARDS + shard, Relaxed);
    actors.push(vitals);
}

pub(crate) fn remove(vitals: &Vitals) {
    let mut actors = CENSUS[(vitals.place.0.load(Relaxed) % SHARDS) as usize].0.lock();
    let place = vitals.place.0.load(Relaxed);
    let index = (place / SHARDS) as usize;
    // An actor that never had a task was never listed.
    if actors.get(index).is_some_and(|listed| std::ptr::eq(&**listed, vitals)) {
        actors.swap_remove(index);
        actors.get(index).inspect(|moved| moved.place.0.store(place, Relaxed));
        let left = actors.len();
        if left * 4 < actors.capacity() {
            actors.shrink_to((left * 2).max(16));
        }
    }
}

pub(super) fn all() -> impl Iterator<Item = Arc<Vitals>> {
    CENSUS.iter().flat_map(|shard| shard.0.lock().clone())
}

/// The live actors of one type.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Population {
    pub actors: u64,
    pub queued: u64,
    pub deepest: u64,
}

/// Looks at every live actor, and sums them up by type.
pub fn populations() -> BTreeMap<&'static str, Population> {
    let (mut sums, mut counted) = (BTreeMap::<_, Population>::new(), HashSet::new());
    for vitals in all() {
        let (sum, depth) =
            (sums.entry(vitals.type_name()).or_default(), vitals.door().depth() as u64);
        sum.actors += 1;
        // The workers of a pool share one mailbox.
        if depth > 0 && counted.insert(std::ptr::from_ref(vitals.door()).addr()) {
            sum.queued += depth;
            sum.deepest = sum.deepest.max(depth);
        }
    }
    sums
}
