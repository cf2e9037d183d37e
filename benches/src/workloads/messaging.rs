//! `tell`, `tell-200`, `ask` and `ask-200`: one or 200 callers add to one counter actor.
//!
//! Each caller is a spawned task that awaits one call after another. Every criterion sample has a
//! new runtime and a new actor, started before the clock. The clock runs from spawning the callers
//! until the actor has answered with the full count, so a message that is merely queued earns
//! nothing. The figure is the median of ten samples.

use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::{
    figure::Cell,
    frameworks::{Framework, Workload},
    resource::{Asked, Resource, Told},
    run::{Result, Run},
    stage::Threads,
};

const CALLS_PER_ITERATION: u64 = 200;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Tell,
    Ask,
}

pub(super) struct Messaging<'a> {
    pub(super) run: &'a Run,
    pub(super) form: Form,
    /// Divides [`CALLS_PER_ITERATION`].
    pub(super) callers: u64,
    pub(super) threads: Threads,
}

impl Workload for Messaging<'_> {
    fn measure<F: Framework>(&self) -> Result {
        let Self { run, form, callers, threads } = *self;
        let (verb, time): (_, fn(_, _, _) -> _) = match form {
            Form::Tell => ("tell", time_calls::<Told<F>>),
            Form::Ask => ("ask", time_calls::<Asked<F>>),
        };
        let name = if callers == 1 { verb.to_owned() } else { format!("{verb}-{callers}") };
        run.sample(Cell::new(&name, threads, F::NAME), CALLS_PER_ITERATION, |iterations| {
            time(threads, callers, iterations * CALLS_PER_ITERATION / callers)
        })
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resource::StdMutex;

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
    fn every_adapter_delivers_each_message_once() {
        struct PastTheBound;

        impl Workload for PastTheBound {
            fn measure<F: Framework>(&self) -> Result {
                for threads in Threads::ALL {
                    time_calls::<Told<F>>(threads, 3, 1_000);
                    time_calls::<Asked<F>>(threads, 3, 20);
                }
                Ok(())
            }
        }

        PastTheBound.measure_every_framework().unwrap();
    }
}
