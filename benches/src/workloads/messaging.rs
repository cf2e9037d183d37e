//! `tell`, `tell-200`, `ask` and `ask-200`: one or 200 callers add to one counter actor.
//!
//! Each caller is a spawned task that awaits one call after another. Every round has a new runtime
//! and a new actor, started before the clock. The clock runs from spawning the callers until the
//! actor has answered with the full count, so a message that is merely queued earns nothing.
//!
//! In `tell-from-main` and `ask-from-main` the one caller is the future given to `block_on`, as the
//! body of an async `main` is. On two workers it is on another thread than the actor, in every
//! framework: actix's actor is then on a second arbiter.

use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::{
    frameworks::{Framework, Workload},
    resource::{Asked, Resource, Told},
    row::Row,
    stage::Threads,
};

const CALLS_PER_ITERATION: u64 = 200;

/// Each with its number of callers, which divides [`CALLS_PER_ITERATION`].
#[derive(Clone, Copy)]
pub(super) enum Messaging {
    Tell(u64),
    Ask(u64),
}

impl Workload for Messaging {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        match self {
            Self::Tell(callers) => add_calls::<Told<F>>(row, F::NAME, callers),
            Self::Ask(callers) => add_calls::<Asked<F>>(row, F::NAME, callers),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum FromMain {
    Tell,
    Ask,
}

impl Workload for FromMain {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        let time = match self {
            Self::Tell => time_calls_from_main::<Told<F>>,
            Self::Ask => time_calls_from_main::<Asked<F>>,
        };
        row.add_timed(F::NAME, 1, time);
    }
}

/// Adds a contender that is timed by [`time_calls`]. `callers` divides [`CALLS_PER_ITERATION`].
pub(super) fn add_calls<R: Resource>(row: &mut Row<'_>, contender: &str, callers: u64) {
    row.add_timed(contender, CALLS_PER_ITERATION, move |threads, iterations| {
        time_calls::<R>(threads, callers, iterations * CALLS_PER_ITERATION / callers)
    });
}

/// Times `callers` tasks that each add one to a new resource `calls_each` times.
pub(super) fn time_calls<R: Resource>(threads: Threads, callers: u64, calls_each: u64) -> Duration {
    R::STAGE.run(threads, |tasks| async move {
        let resource = R::create().await;
        resource.expect_total(0).await;

        let start = Instant::now();
        join_all((0..callers).map(|_| {
            let resource = resource.clone();
            tasks.spawn(async move {
                for _ in 0..calls_each {
                    resource.add(1).await;
                }
            })
        }))
        .await;
        resource.expect_total(callers * calls_each).await;
        start.elapsed()
    })
}

fn time_calls_from_main<R: Resource>(threads: Threads, calls: u64) -> Duration {
    R::STAGE.block_on(threads, |tasks| async move {
        let resource = tasks.spawn(R::create()).await;
        resource.expect_total(0).await;

        let start = Instant::now();
        for _ in 0..calls {
            resource.add(1).await;
        }
        resource.expect_total(calls).await;
        start.elapsed()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        frameworks::{CallerRuns, Ours},
        resource::StdMutex,
        run::Run,
    };

    /// Counts each addition `TIMES` times.
    #[derive(Clone)]
    struct Miscounting<const TIMES: u64>(StdMutex);

    impl<const TIMES: u64> Resource for Miscounting<TIMES> {
        async fn create() -> Self {
            Self(StdMutex::default())
        }

        async fn add(&self, amount: u64) {
            self.0.add(amount * TIMES).await;
        }

        async fn total(&self) -> u64 {
            self.0.total().await
        }
    }

    #[test]
    #[should_panic(expected = "lost or repeated")]
    fn lost_messages_fail_the_workload() {
        time_calls::<Miscounting<0>>(Threads::One, 2, 5);
    }

    #[test]
    #[should_panic(expected = "lost or repeated")]
    fn repeated_messages_fail_the_workload() {
        time_calls::<Miscounting<2>>(Threads::One, 2, 5);
    }

    #[test]
    #[should_panic(expected = "lost or repeated")]
    fn lost_messages_from_main_fail_the_workload() {
        time_calls_from_main::<Miscounting<0>>(Threads::One, 5);
    }

    #[test]
    fn every_adapter_delivers_each_message_once() {
        #[derive(Clone, Copy)]
        struct PastTheBound;

        impl Workload for PastTheBound {
            fn add<F: Framework>(self, _: &mut Row<'_>) {
                for threads in Threads::ALL {
                    time_calls::<Told<F>>(threads, 3, 1_000);
                    time_calls::<Asked<F>>(threads, 3, 20);
                    time_calls_from_main::<Told<F>>(threads, 3_000);
                    time_calls_from_main::<Asked<F>>(threads, 20);
                }
            }
        }

        let (run, _folder) = Run::in_temporary_folder("");
        let mut row = Row::new(&run, "past-the-bound", Threads::One);
        PastTheBound.add::<CallerRuns>(&mut row);
        PastTheBound.measure::<Ours>(row).unwrap();
    }
}
