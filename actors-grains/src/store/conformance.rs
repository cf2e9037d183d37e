//! Checks that a [`Store`] keeps the promises that a silo relies on.

mod groups;
mod records;
mod reminders;

use std::{
    fmt::Debug,
    panic::{AssertUnwindSafe, resume_unwind},
};

use actors_core::__private::host::Mutex;
use futures::FutureExt;

use super::{GrainId, PARTITIONS, ReminderChange, Store, StoreError, Write};
use crate::codec::LARGEST_KEY;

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
/// If the store has [`groups`](Store::groups) or [`admin`](Store::admin), those are checked too. No silo or other check may use
/// its data meanwhile, since that would move this one's delayed messages and purge its receipts.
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
        records::listing,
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
    if store.admin().is_some() {
        checks![groups::admin::records_and_reminders];
    }
    if store.admin().is_some() && store.groups().is_some() {
        checks![groups::admin::groups_and_erasing];
    }
    if store.groups().is_some() {
        checks![
            groups::conditions::records_and_fences,
            groups::conditions::fences_are_hidden,
            groups::messages::order,
            groups::messages::large_messages,
            groups::messages::inbox_paging,
            groups::messages::delays,
            groups::receipts::awkward_receipts,
            groups::receipts::expiry,
            groups::receipts::live_receipts,
            groups::rows::ranges,
            groups::rows::awkward_names,
            groups::rows::large_rows,
            groups::rows::changes_and_clearing,
            groups::conditions::wholeness,
            groups::conditions::full_batches,
            groups::conditions::extremes,
            groups::races::crossing_groups,
            groups::races::overlapping_groups,
            groups::races::groups_that_expect_nothing,
            groups::races::groups_and_writes,
            groups::races::groups_and_claims,
            groups::races::fences_and_claims,
            groups::races::racing_receipts,
            groups::races::groups_and_discards,
            groups::races::dropped_groups,
        ];
    }
}

pub(crate) struct Run<'a> {
    store: &'a dyn Store,
    /// What each of the kinds begins with.
    stem: String,
    /// The first is the usual one. The others are like it, or awkward.
    kinds: [String; KINDS],
    touched: Mutex<groups::Touched>,
}

impl<'a> Run<'a> {
    fn new(store: &'a dyn Store) -> Self {
        let stem = format!("conformance-{:016x}-", fastrand::u64(..));
        let longest = "x".repeat(128 - stem.len());
        let kinds = ["a", "A", "a ", "'\"/\\%{,}鍵🔑", &longest].map(|end| format!("{stem}{end}"));
        Self { store, stem, kinds, touched: Mutex::default() }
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
        self.clean_up_groups().await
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

/// In the order of their bytes.
fn awkward_keys() -> Vec<Vec<u8>> {
    let mut keys: Vec<Vec<u8>> = AWKWARD[1..].iter().map(|&text| text.into()).collect();
    keys.extend([vec![0xa0], vec![0xff], vec![0xff, 0], vec![0, 0], noise(LARGEST_KEY)]);
    keys.sort();
    keys
}

/// For four items that each have just under half of [`PAGE_BYTES`](super::PAGE_BYTES).
#[track_caller]
fn assert_page<T: Debug + PartialEq>(page: &[T], all: &[T; 4], method: &str) {
    assert!(
        page == all || page == &all[..3],
        "`{method}` may end a list early only once it has `PAGE_BYTES`, but gave {page:?} of {all:?}"
    );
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
