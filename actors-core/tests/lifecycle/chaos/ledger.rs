//! What became of each message of a random run.
//!
//! An assertion in a turn would only fail the actor, so turns record and the test checks afterwards.

use std::{
    cell::RefCell,
    io::{Write, stderr},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::Duration,
};

use actors_core::prelude::*;
use tokio::runtime::Builder;

thread_local! {
    static ENTRIES: RefCell<Vec<Entry>> = RefCell::default();
    static FAULTS: RefCell<Vec<String>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Origin {
    /// Its sender never learned whether the mailbox took it.
    #[default]
    Unsure,
    Refused,
    Told,
    Asked,
    Item,
    /// A timer's call, which ends with its timer and is no loss.
    Tick,
    Hook,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) to: usize,
    pub(crate) origin: Origin,
    pub(crate) error: Option<AskError>,
    pub(crate) is_answered: bool,
    pub(crate) turns: u32,
    pub(crate) has_written: bool,
    /// The entry whose change the state had when this one wrote.
    pub(crate) written_after: Option<usize>,
    pub(crate) has_failed: bool,
    pub(crate) has_ended: bool,
    pub(crate) is_dropped: bool,
}

pub(crate) fn add(to: usize, origin: Origin) -> usize {
    ENTRIES.with_borrow_mut(|entries| {
        entries.push(Entry { to, origin, ..Entry::default() });
        entries.len() - 1
    })
}

pub(crate) fn entry<T>(id: usize, change: impl FnOnce(&mut Entry) -> T) -> T {
    ENTRIES.with_borrow_mut(|entries| change(&mut entries[id]))
}

/// The ids of the entries that are `wanted`.
pub(crate) fn find(wanted: impl Fn(&Entry) -> bool) -> Vec<usize> {
    ENTRIES.with_borrow(|entries| (0..entries.len()).filter(|id| wanted(&entries[*id])).collect())
}

pub(crate) fn expect(holds: bool, rule: &str) {
    FAULTS.with_borrow_mut(|faults| faults.extend((!holds).then(|| rule.into())));
}

#[track_caller]
pub(crate) fn assert_none(what: &str, is_wrong: impl Fn(&Entry) -> bool) {
    if let Some(&id) = find(is_wrong).first() {
        panic!("{what}: {id} is {:?}", entry(id, |it| it.clone()));
    }
}

/// What holds of any run, once its actors have ended.
pub(crate) fn assert_balanced(dead_letters: u64) {
    assert_eq!(FAULTS.take(), [""; 0]);
    assert_none("outlived its actor", |it| !it.is_dropped);
    assert_none("handled twice", |it| it.turns > 1);
    assert_none("answered without a whole turn", |it| it.is_answered && !it.has_ended);
    assert_none("ran against its error's word", |it| {
        it.turns > 0 && it.error.as_ref().is_some_and(|error| !error.may_have_run())
    });
    let lost = |origins: &[Origin]| find(|it| it.turns == 0 && origins.contains(&it.origin));
    let (sure, unsure) =
        (lost(&[Origin::Told, Origin::Asked, Origin::Item]), lost(&[Origin::Unsure]));
    assert!(
        (sure.len()..=sure.len() + unsure.len()).contains(&(dead_letters as usize)),
        "{dead_letters} dead letters for {sure:?}, and perhaps {unsure:?}"
    );
}

/// What also holds where nothing fails, hangs or is killed.
pub(crate) fn assert_whole() {
    assert_none("a tell was lost", |it| it.origin == Origin::Told && it.turns == 0);
    assert_none("a turn was cut short", |it| it.turns > 0 && !it.has_ended);
    assert_none("an answer was lost", |it| {
        let is_usual =
            |it: &AskError| matches!(it.kind(), ErrorKind::Timeout | ErrorKind::Deadlock);
        it.turns > 0 && !it.error.as_ref().is_none_or(is_usual)
    });
}

/// A task that spins stops a paused clock, and with it every timeout.
fn end_a_spin(beginnings: &Receiver<u64>) {
    let mut seed = 0;
    loop {
        match beginnings.recv_timeout(Duration::from_secs(30)) {
            Ok(next) => seed = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => break,
        }
    }
    // `eprintln!` would be captured, and lost with the process.
    let _unwritable = writeln!(stderr(), "SEEDS={seed}..{} spins", seed + 1);
    std::process::exit(1);
}

/// Runs each seed on a paused clock. `SEEDS=500..90000` names others than the `usual` ones.
pub(crate) fn for_each_seed(usual: Range<u64>, run: impl AsyncFn(u64)) {
    let seeds = std::env::var("SEEDS").map_or(usual, |seeds| {
        let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (began, beginnings) = mpsc::channel();
    std::thread::spawn(move || end_a_spin(&beginnings));
    let fails = |seed: &u64| {
        began.send(*seed).unwrap();
        // Back-offs draw on it.
        fastrand::seed(*seed);
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.unwrap().block_on(run(*seed))));
        ENTRIES.take();
        FAULTS.take();
        outcome.inspect_err(|_| eprintln!("that was SEEDS={seed}..{}", seed + 1)).is_err()
    };
    let failed: Vec<_> = seeds.filter(fails).take(5).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
