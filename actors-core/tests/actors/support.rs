//! The actor and the probes that most tests share.

pub(crate) mod capture;

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_core::prelude::*;
use tokio::runtime::{Builder, Runtime};
pub(crate) use tokio_util::sync::CancellationToken as Gate;

pub(crate) const POLICIES: [Overflow; 4] =
    [Overflow::Wait, Overflow::Reject, Overflow::DropOldest, Overflow::DropNewest];

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A paused clock moves only once every task is idle.
pub(crate) async fn settle() {
    tokio::time::sleep(ms(1)).await;
}

pub(crate) async fn within<F: Future>(millis: u64, future: F) -> F::Output {
    tokio::time::timeout(ms(millis), future).await.expect("the wait ends in time")
}

pub(crate) fn threaded_runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

/// The error's kind, and whether the handler may have run.
#[track_caller]
pub(crate) fn fault<T: Debug>(outcome: Result<T, impl Into<AskError>>) -> (ErrorKind, bool) {
    let error: AskError = outcome.unwrap_err().into();
    (error.kind(), error.may_have_run())
}

/// Mailbox depth, handled turns and dead letters.
pub(crate) fn counts<A>(actor: &ActorRef<A>) -> (usize, u64, u64) {
    let stats = actor.stats().unwrap();
    (stats.mailbox_depth(), stats.handled(), stats.dead_letters())
}

/// A list that outlives the actor that writes it.
#[derive(Clone, Debug)]
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone> Log<T> {
    pub(crate) fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Logs "dropped" when it is.
pub(crate) struct Witness(pub(crate) Log<String>);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.push("dropped".into());
    }
}

#[derive(Actor, Default)]
pub(crate) struct Recorder(pub(crate) Log<u32>);

#[handlers]
impl Recorder {
    pub(crate) fn push(&mut self, n: u32) -> u32 {
        self.0.push(n);
        n
    }

    pub(crate) async fn push_after(&mut self, delay: Duration, n: u32) -> u32 {
        tokio::time::sleep(delay).await;
        self.push(n)
    }

    #[skip_abandoned]
    pub(crate) fn push_if_wanted(&mut self, n: u32) -> u32 {
        self.push(n)
    }

    pub(crate) async fn hold(&mut self, entered: Gate, gate: Gate) {
        entered.cancel();
        gate.cancelled().await;
    }

    pub(crate) fn explode(&mut self) {
        panic!("boom");
    }
}

pub(crate) fn recorder(options: Options) -> (RecorderHandle, Log<u32>) {
    let log = Log::default();
    (Recorder(log.clone()).spawn_with(options), log)
}

/// A recorder with an empty mailbox, in a turn that lasts until the gate is cancelled.
pub(crate) async fn stuck(options: Options) -> (RecorderHandle, Log<u32>, Gate) {
    let (actor, log) = recorder(options);
    let (entered, gate) = (Gate::new(), Gate::new());
    actor.hold(entered.clone(), gate.clone()).try_tell().unwrap();
    entered.cancelled().await;
    (actor, log, gate)
}

/// A stuck recorder whose one place is taken by `push(0)`.
pub(crate) async fn full() -> (RecorderHandle, Log<u32>, Gate) {
    let (actor, log, gate) = stuck(Options::new().mailbox(1)).await;
    actor.push(0).try_tell().unwrap();
    (actor, log, gate)
}

/// What a hook of [`Hooked`] does after it has logged its name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Act {
    #[default]
    Succeed,
    Fail,
    Panic,
}

impl Act {
    pub(crate) fn perform(self, text: &str) -> std::io::Result<()> {
        match self {
            Self::Succeed => Ok(()),
            Self::Fail => Err(std::io::Error::other(text)),
            Self::Panic => panic!("{text}"),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Plan {
    pub(crate) start: Act,
    pub(crate) stop: Act,
    /// `None` makes `#[on_error]` panic.
    pub(crate) directive: Option<Directive>,
}

/// Declares `Hooked`, whose handler and hooks all run in one mode.
macro_rules! hooked {
    ($(#[$marker:ident])? [$($asyncness:tt)?] $($pause:expr)?) => {
        #[derive(Actor)]
        struct Hooked(Plan, Witness);

        #[handlers]
        impl Hooked {
            #[on_start]
            $(#[$marker])?
            $($asyncness)? fn start(&mut self) -> std::io::Result<()> {
                $($pause;)?
                self.1.0.push("start".into());
                self.0.start.perform("no config")
            }

            $(#[$marker])?
            $($asyncness)? fn work(&mut self, act: Act) -> std::io::Result<()> {
                $($pause;)?
                self.1.0.push("work".into());
                act.perform("bad work")
            }

            #[on_error]
            $(#[$marker])?
            $($asyncness)? fn failed(&mut self, failure: &Failure) -> Directive {
                $($pause;)?
                self.1.0.push(format!("error: {failure}"));
                self.0.directive.expect("no directive")
            }

            #[on_stop]
            $(#[$marker])?
            $($asyncness)? fn finish(&mut self, reason: &StopReason) -> std::io::Result<()> {
                $($pause;)?
                self.1.0.push(format!("stop: {reason}"));
                self.0.stop.perform("flush failed")
            }
        }

        fn hooked(plan: Plan) -> (HookedHandle, Log<String>) {
            let log = Log::default();
            (Hooked(plan, Witness(log.clone())).spawn(), log)
        }
    };
}

/// Repeats tests of `Hooked` for sync, async and blocking code.
macro_rules! in_each_mode {
    ($($test:item)*) => {
        mod in_sync_code { use super::*; hooked!([]); $($test)* }
        mod in_async_code { use super::*; hooked!([async] tokio::task::yield_now().await); $($test)* }
        mod in_blocking_code { use super::*; hooked!(#[blocking] []); $($test)* }
    };
}
pub(crate) use {hooked, in_each_mode};
