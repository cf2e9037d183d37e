//! The one thread that finds polls which hold their thread for too long.
//!
//! It samples every thread's slot, and measures a poll by the pauses that it took itself between equal
//! samples. So the turn loop reads no clock, and a process that was suspended is not reported.

use std::{
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::Duration,
};

use crate::{
    ActorId, OnBlock,
    cell::{
        ActorCell, TurnId,
        current::{self, SLOTS, Slot, Streak},
        event,
    },
    config::Settings,
    error::catch_panic,
    telemetry::IncidentKind,
};

const TARGET: &str = "actors_core::guard::watchdog";
const SAMPLES_PER_THRESHOLD: u32 = 8;

static PAUSE_MICROS: AtomicU64 = AtomicU64::new(pause_for(Settings::DEFAULT.block_threshold));
/// A thread marks its slot and then reads this, with no fence between, which every poll would pay for. So
/// the watchdog sets it a whole pause before its last sample. By then it sees any thread that missed this.
static ASLEEP: AtomicBool = AtomicBool::new(true);
static THREAD: LazyLock<Option<Thread>> = LazyLock::new(|| {
    let spawned = thread::Builder::new().name("actors-watchdog".into()).spawn(watch);
    let log = |error: &_| tracing::error!(target: TARGET, %error, "no watchdog thread, so blocking goes unreported");
    spawned.inspect_err(log).ok().map(|watchdog| watchdog.thread().clone())
});

const fn pause_for(threshold: Duration) -> u64 {
    (threshold.as_micros() / SAMPLES_PER_THRESHOLD as u128) as u64
}

/// Makes the watchdog sample often enough for an actor with these settings.
#[inline]
pub(crate) fn keep_up_with(settings: &Settings) {
    if settings.block_threshold < Settings::DEFAULT.block_threshold {
        PAUSE_MICROS.fetch_min(pause_for(settings.block_threshold), Relaxed);
    }
}

/// Runs `code` as the actor of `cell`, and wakes the watchdog if it sleeps.
#[inline]
pub(crate) fn run_watched<T>(
    cell: &Arc<ActorCell>,
    blocking: Option<TurnId>,
    code: impl FnOnce() -> T,
) -> T {
    current::run_as(cell, blocking, || {
        if ASLEEP.load(Relaxed)
            && ASLEEP.swap(false, Relaxed)
            && let Some(thread) = &*THREAD
        {
            thread.unpark();
        }
        code()
    })
}

fn watch() {
    let mut pause = Duration::ZERO;
    loop {
        let is_idle = !sample_all(pause);
        if ASLEEP.swap(is_idle, Relaxed) && is_idle {
            while ASLEEP.load(Relaxed) {
                thread::park();
            }
            sample_all(Duration::ZERO);
        }
        pause = Duration::from_micros(PAUSE_MICROS.load(Relaxed));
        thread::sleep(pause);
    }
}

/// Returns whether any thread runs a turn, or did since the last sample.
fn sample_all(paused: Duration) -> bool {
    let slots: Vec<_> = SLOTS.lock().iter().filter_map(Weak::upgrade).collect();
    let mut busy = false;
    for slot in slots {
        // Declared first, so that the actor is not dropped under the lock.
        let cell;
        let block = {
            let mut state = slot.state.lock();
            let changes = slot.changes.load(Relaxed);
            let is_watched = changes % 2 == 1 && state.blocking.is_none() && !state.is_simulated;
            busy |= is_watched || changes != state.streak.changes;
            cell = state.actor.as_ref().filter(|_| is_watched).and_then(Weak::upgrade);
            sample(&mut state.streak, changes, cell.as_ref(), paused)
        };
        if let Some(block) = block {
            // A subscriber that panics must not end the watch.
            let _ = catch_panic("subscriber", || block.report());
        }
    }
    busy
}

/// The polls that have held their thread for more than one sample, and for how long.
pub(super) fn long_polls() -> Vec<(ActorId, TurnId, Duration)> {
    let slots: Vec<_> = SLOTS.lock().iter().filter_map(Weak::upgrade).collect();
    let long_poll = |slot: &Arc<Slot>| {
        let state = slot.state.lock();
        let (actor, Streak { changes, turn_id, lasted, .. }) = (state.actor.clone(), state.streak);
        drop(state);
        let turn_id = turn_id.filter(|_| changes == slot.changes.load(Relaxed))?;
        Some((actor?.upgrade()?.id(), turn_id, lasted))
    };
    slots.iter().filter_map(long_poll).collect()
}

fn sample(
    streak: &mut Streak,
    changes: u64,
    cell: Option<&Arc<ActorCell>>,
    paused: Duration,
) -> Option<Block> {
    let turn_id = cell.map(|cell| cell.turn_id());
    if (streak.changes, streak.turn_id) != (changes, turn_id) {
        *streak = Streak { changes, turn_id, ..Streak::default() };
        return None;
    }
    let (cell, turn_id) = (cell?, turn_id?);
    let settings = cell.settings();
    streak.lasted += paused;
    if streak.reported
        || streak.lasted < settings.block_threshold
        || settings.on_block == OnBlock::Ignore
    {
        return None;
    }
    streak.reported = true;
    cell.count_block(turn_id);
    Some(Block { cell: Arc::clone(cell), turn_id, lasted: streak.lasted })
}

struct Block {
    cell: Arc<ActorCell>,
    turn_id: TurnId,
    lasted: Duration,
}

impl Block {
    fn report(&self) {
        let (handler, lasted) = (self.cell.name_of(self.turn_id), self.lasted);
        let cause = format!("it has held its thread for {lasted:?} or more");
        self.cell.report(IncidentKind::BlockedTurn, handler, &cause);
        event!(
            warn,
            self.cell,
            handler,
            duration = ?lasted,
            "a turn is blocking its thread; await instead, or mark the handler #[blocking]"
        );
    }
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::{Duration, Streak, sample};
    use crate::{Actor, handlers};

    #[derive(Actor)]
    #[actor(crate = crate)]
    struct Plain;

    #[handlers(crate = crate)]
    impl Plain {}

    #[tokio::test]
    async fn a_poll_is_reported_once_it_has_lasted_100_ms() {
        let cell = Plain.spawn().route().cell().unwrap();
        let mut streak = Streak::default();
        let mut reported =
            |micros| sample(&mut streak, 1, Some(&cell), Duration::from_micros(micros)).is_some();
        assert_eq!([0, 99_999, 1, 100_000].map(&mut reported), [false, false, true, false]);
    }
}
