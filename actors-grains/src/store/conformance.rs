//! Checks that a [`Store`] keeps the promises that a silo relies on.

mod records;
mod reminders;

use std::panic::{AssertUnwindSafe, resume_unwind};

use futures::FutureExt;

use super::{GrainId, PARTITIONS, ReminderChange, Store, StoreError, Write};

const FULL_BATCH: usize = 1024;
const RACERS: i64 = 4;
const KINDS: usize = 5;

/// Text that quoting, collation, normalisation or C strings would mangle or merge.
const AWKWARD: [&str; 18] = [
    "",
    "\0",
    "a",
    "a\0",
    "a\0b",
    "a ",
    "A",
    "B",
    "'; --",
    "\"{,}\"",
    "a/../b",
    "\\x00",
    "%_",
    "NULL",
    "\u{e9}",
    "e\u{301}",
    "\u{ff21}ключ鍵مفتاح",
    "🔑",
];

/// Runs every check on `store`, and leaves it open.
///
/// The checks use grain types with random names, and remove what they stored whether they pass or
/// not, so the store may hold other data. They cannot tell whether a write would survive a crash.
///
/// ```
/// use actors_grains::{MemoryStore, store::conformance};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// conformance::check(&MemoryStore::new()).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first promise that the store breaks, naming it, or at its first error.
///
/// # Cancel safety
///
/// Dropping it leaves rows behind, of types whose names begin with `conformance-`.
pub async fn check(store: &dyn Store) {
    let run = Run::new(store);
    macro_rules! checks {
        ($($check:path),* $(,)?) => {$(
            let outcome = AssertUnwindSafe($check(&run)).catch_unwind().await;
            let cleaned = run.clean_up().await;
            outcome.unwrap_or_else(|panic| resume_unwind(panic));
            cleaned.must();
        )*};
    }
    checks![
        records::conditions,
        records::claims,
        records::races,
        records::claims_racing_with_writes,
        records::awkward_keys_and_paging,
        records::extremes,
        records::full_batches,
        records::crossing_batches,
        records::dropped_writes,
        reminders::conditions,
        reminders::awkward_names,
        reminders::selection,
        reminders::races,
        reminders::full_batches,
    ];
}

struct Run<'a> {
    store: &'a dyn Store,
    /// The first is the usual one. The others are like it, or awkward.
    kinds: [String; KINDS],
}

impl<'a> Run<'a> {
    fn new(store: &'a dyn Store) -> Self {
        let stem = format!("conformance-{:016x}-", fastrand::u64(..));
        let longest = "x".repeat(128 - stem.len());
        let kinds = ["a", "A", "a ", "'\"/\\%{,}鍵🔑", &longest].map(|end| format!("{stem}{end}"));
        Self { store, kinds }
    }

    fn grain(&self, key: impl AsRef<[u8]>) -> GrainId {
        GrainId::new(&*self.kinds[0], key.as_ref())
    }

    fn numbered(&self, count: usize) -> Vec<GrainId> {
        // Not in the order of their bytes, so that a store which sorts a batch must sort it back.
        (0..count as u32).map(|number| self.grain(number.reverse_bits().to_be_bytes())).collect()
    }

    fn all_kinds(&self) -> [&str; KINDS] {
        self.kinds.each_ref().map(String::as_str)
    }

    /// A broken store may list other types' data, which must not be removed.
    async fn clean_up(&self) -> Result<(), StoreError> {
        let store = self.store;
        for kind in self.all_kinds() {
            for keys in store.keys(kind, None, 2 * FULL_BATCH).await?.chunks(FULL_BATCH) {
                let grains: Vec<_> = keys.iter().map(|key| GrainId::new(kind, &**key)).collect();
                let records = store.claim(&grains, 0).await?;
                let deletes = grains.into_iter().zip(records).map(|(grain, record)| {
                    Write::new(grain, record.map(|record| record.revision()), None)
                });
                store.write(&deletes.collect::<Vec<_>>()).await?;
            }
        }
        let kinds = self.all_kinds();
        let left = store.next_reminders(&kinds, &all_partitions(), 2 * FULL_BATCH).await?;
        let ours = left.iter().filter(|found| kinds.contains(&found.grain().kind()));
        let removals: Vec<_> =
            ours.map(|found| ReminderChange::remove(found.grain().clone(), found.name())).collect();
        for batch in removals.chunks(FULL_BATCH) {
            store.change_reminders(batch).await?;
        }
        Ok(())
    }
}

fn all_partitions() -> Vec<u16> {
    (0..PARTITIONS).collect()
}

/// Bytes that do not compress, as an index might need them to.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Which racer's change was made.
#[track_caller]
fn only_winner(outcomes: &[bool], race: &str) -> i64 {
    let winners: Vec<_> = (0..).zip(outcomes).filter(|(_, made)| **made).collect();
    assert_eq!(winners.len(), 1, "exactly one must win when {race}");
    winners[0].0
}

trait Must<T> {
    fn must(self) -> T;
}

impl<T> Must<T> for Result<T, StoreError> {
    #[track_caller]
    fn must(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("the store failed a valid call: {error}"),
        }
    }
}
