//! `quiet-p99`: a quiet actor shares one thread with an actor whose backlog never ends.
//!
//! Each turn of the busy actor spins for 50 µs. A feeder on another thread keeps about 800 messages
//! in its mailbox, so the backlog depends neither on a bound nor on the busy actor giving way.
//!
//! On the shared thread, 500 tasks each wake on a timer, 2 ms apart, and ask the quiet actor once.
//! `quiet-p99` runs from the moment a task was due until it has its reply, as a request from
//! outside would see it. It includes up to 1 ms of timer rounding. `quiet-reply-p99` is the part
//! from making the call to the reply, which leaves out how late the runtime noticed the timer.
//!
//! If a task still has no reply two seconds after the last one was due, the feeder stops so that
//! the run can end, and the framework is recorded as starved. That holds for both rows, because its
//! tasks may not have woken to make their calls until the backlog was gone.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::{runtime, task::spawn_blocking, time::sleep_until};

use crate::{
    behavior::{Behavior, Counter},
    figure::Cost,
    frameworks::{Framework, Ours, Workload},
    resource::settle,
    row::Row,
    run::{Result, Run},
    stage::{Callers, Threads},
    statistics::percentile,
};

const TURN: Duration = Duration::from_micros(50);
const BACKLOG: u64 = 800;
const PROBES: u32 = 500;
const PROBE_INTERVAL: Duration = Duration::from_millis(2);
/// Lets the backlog build before the first probe.
const LEAD: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(2);
const ROUNDS: usize = 3;

pub(super) fn measure(run: &Run) -> Result {
    let row = Row::several(run, &["quiet-p99", "quiet-reply-p99"], Threads::One);
    Quiet.measure::<Ours>(row.max_rounds(ROUNDS))
}

#[derive(Clone, Copy)]
struct Quiet;

impl Workload for Quiet {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        row.add_several(F::NAME, |threads| Ok(F::STAGE.run(threads, probe_beside_backlog::<F>)));
    }
}

/// Counts that the feeder watches. They publish no other data, so `Relaxed` is enough.
#[derive(Default)]
struct Progress {
    busy_turns: AtomicU64,
    answered_probes: AtomicU64,
}

/// Spins for as many turns as the message says, and replies with the turns so far.
struct Busy(Arc<Progress>);

impl Behavior for Busy {
    type Message = u32;

    fn handle(&mut self, turns: u32) -> u64 {
        let end = Instant::now() + TURN * turns;
        while Instant::now() < end {}
        self.0.busy_turns.fetch_add(turns.into(), Relaxed) + u64::from(turns)
    }
}

async fn probe_beside_backlog<F: Framework>(tasks: Callers) -> Vec<Cost> {
    let progress = Arc::new(Progress::default());
    let busy = F::spawn(Busy(progress.clone())).await;
    let quiet = F::spawn(Counter::default()).await;

    let first_due = Instant::now() + LEAD;
    let probes = join_all((0..PROBES).map(|index| {
        let (quiet, progress) = (quiet.clone(), progress.clone());
        let due = first_due + PROBE_INTERVAL * index;
        tasks.spawn(async move {
            sleep_until(due.into()).await;
            let called = Instant::now();
            F::ask::<Counter>(&quiet, 1).await;
            progress.answered_probes.fetch_add(1, Relaxed);
            (due.elapsed(), called.elapsed())
        })
    }));
    // Tasks start in order, so once this one has run, every probe is waiting on its timer.
    tasks.spawn(async {}).await;

    let give_up = first_due + PROBE_INTERVAL * PROBES + PATIENCE;
    let fed = busy.clone();
    let feeder = spawn_blocking(move || feed::<F>(&fed, &progress, give_up));

    let (since_due, since_call): (Vec<_>, Vec<_>) = probes.await.into_iter().unzip();
    let Fed { turns, gave_up } = feeder.await.expect("the feeder failed");
    settle(|| F::ask::<Busy>(&busy, 0), turns).await;
    settle(|| F::ask::<Counter>(&quiet, 0), PROBES.into()).await;

    if gave_up {
        return vec![Cost::Starved; 2];
    }
    let p99 = |waits: Vec<Duration>| Cost::LatencyNanos(percentile(waits, 99).as_nanos() as f64);
    vec![p99(since_due), p99(since_call)]
}

struct Fed {
    turns: u64,
    gave_up: bool,
}

fn feed<F: Framework>(busy: &F::Handle<Busy>, progress: &Progress, give_up: Instant) -> Fed {
    let runtime = runtime::Handle::current();
    let mut turns = 0;
    while progress.answered_probes.load(Relaxed) < PROBES.into() {
        if Instant::now() >= give_up {
            return Fed { turns, gave_up: true };
        }
        let handled = progress.busy_turns.load(Relaxed);
        if turns > 0 && handled == turns {
            eprintln!("warning: the backlog ran dry, which flatters {}; rerun when idle", F::NAME);
        }
        while turns < handled + BACKLOG {
            runtime.block_on(F::tell::<Busy>(busy, 1));
            turns += 1;
        }
        thread::sleep(Duration::from_millis(1));
    }
    Fed { turns, gave_up: false }
}
