//! The threads that a workload runs on.

use std::fmt;

use actix::{Arbiter, ArbiterHandle, System};
use serde::{Deserialize, Serialize};
use tokio::{
    runtime::{Builder, Runtime},
    sync::oneshot,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Threads {
    One,
    Two,
}

impl Threads {
    pub(crate) const ALL: [Self; 2] = [Self::One, Self::Two];

    pub(crate) fn named(name: &str) -> Result<Self, &'static str> {
        Self::ALL.into_iter().find(|it| it.to_string() == name).ok_or("there is no such runtime")
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::One => "1-thread",
            Self::Two => "2-workers",
        })
    }
}

/// The kind of runtime that a contender needs.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// A current-thread runtime, or a multi-thread runtime with two workers.
    Tokio,
    /// An actix actor is pinned to an arbiter, which is one thread. On one thread everything shares
    /// the system's arbiter. On two, the actor under test stays there and the callers get a second
    /// arbiter, so every message crosses threads. Tokio may keep a lone caller and its actor on one
    /// worker; actix's figure for that placement is its one-thread figure.
    Actix,
}

impl Stage {
    /// Runs `workload` as a task on a new runtime, which is then shut down with all its actors.
    pub(crate) fn run<W>(self, threads: Threads, workload: impl FnOnce(Callers) -> W) -> W::Output
    where
        W: Future<Output: Send> + Send + 'static,
    {
        match self {
            Self::Tokio => OpenRuntime::new(threads).run(workload),
            Self::Actix => self
                .block_on(threads, |callers| actix::spawn(workload(callers)))
                .expect("the workload failed"),
        }
    }

    /// As [`Self::run`], but `workload` is polled where the body of an async `main` is.
    pub(crate) fn block_on<W: Future>(
        self,
        threads: Threads,
        workload: impl FnOnce(Callers) -> W,
    ) -> W::Output {
        match self {
            Self::Tokio => {
                OpenRuntime::new(threads).0.block_on(async { workload(Callers::Tokio).await })
            }
            Self::Actix => System::new().block_on(async {
                let second = (threads == Threads::Two).then(Arbiter::new);
                let callers = second.as_ref().map_or_else(Arbiter::current, Arbiter::handle);
                let outcome = workload(Callers::Actix(callers)).await;
                if let Some(second) = second {
                    second.stop();
                    second.join().expect("the arbiter stops");
                }
                outcome
            }),
        }
    }
}

/// A Tokio runtime that keeps connections and stores open from one round to the next.
pub(crate) struct OpenRuntime(Runtime);

impl OpenRuntime {
    pub(crate) fn new(threads: Threads) -> Self {
        let runtime = match threads {
            Threads::One => Builder::new_current_thread().enable_all().build(),
            Threads::Two => Builder::new_multi_thread().worker_threads(2).enable_all().build(),
        };
        Self(runtime.expect("the runtime starts"))
    }

    /// Runs `workload` as a task.
    pub(crate) fn run<W>(&self, workload: impl FnOnce(Callers) -> W) -> W::Output
    where
        W: Future<Output: Send> + Send + 'static,
    {
        self.0.block_on(self.0.spawn(workload(Callers::Tokio))).expect("the workload failed")
    }
}

/// Where a workload's callers run.
pub(crate) enum Callers {
    Tokio,
    Actix(ArbiterHandle),
}

impl Callers {
    /// Starts `caller` as a task of its own, and returns a future for its result.
    pub(crate) fn spawn<C>(&self, caller: C) -> impl Future<Output = C::Output> + use<C>
    where
        C: Future<Output: Send> + Send + 'static,
    {
        let (finished, result) = oneshot::channel();
        let task = async move { drop(finished.send(caller.await)) };
        match self {
            Self::Tokio => drop(tokio::spawn(task)),
            Self::Actix(arbiter) => assert!(arbiter.spawn(task), "the arbiter has stopped"),
        }
        async { result.await.expect("a caller failed") }
    }
}
