//! A message whose turn does something at random, and keeps its entry in the ledger up to date.

use std::{pin::pin, task::Poll, time::Duration};

use actors_core::prelude::*;
use fastrand::Rng;
use futures::{StreamExt, poll, stream};
use tokio::time::sleep;

use super::ledger::{self, Origin};

pub(crate) const ACTORS: usize = 3;

pub(crate) type Outcome = Result<(), &'static str>;

pub(crate) trait Player: Actor {
    fn peer(cx: &Context<Self>, index: usize) -> Self::Handle;
    /// Calls the handler of the job's mode.
    fn call(handle: &Self::Handle, job: Job) -> Call<Self, Outcome>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Async,
    Interleaved,
    Reentrant,
    Sync,
    KeptReply,
}

/// Those that can wait come first.
const MODES: [Mode; 5] =
    [Mode::Async, Mode::Interleaved, Mode::Reentrant, Mode::Sync, Mode::KeptReply];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deed {
    Nothing,
    Call,
    /// Tells a job that does the same, for ever.
    Relay,
    After,
    Every,
    Attach,
    Stop,
    Panic,
    Fail,
    ReturnErr,
}

impl Deed {
    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Panic | Self::Fail | Self::ReturnErr)
    }

    /// Work makes only work with less fuel, so feeds start no feeds.
    fn fuel(self) -> u8 {
        match self {
            Self::Relay => 3,
            Self::After | Self::Every | Self::Attach => 2,
            Self::Call => 1,
            _ => 0,
        }
    }
}

/// Makes the jobs of one run.
#[derive(Clone)]
pub(crate) struct Dice {
    pub(crate) rng: Rng,
    /// Each is as likely as it is frequent here.
    deeds: std::sync::Arc<[Deed]>,
    fuel: u8,
}

impl Dice {
    /// Leaves some deeds out, as one that is in every run would hide what the others do.
    pub(crate) fn new(seed: u64, may_fail: bool) -> Self {
        use Deed::*;
        let mut rng = Rng::with_seed(seed);
        let weights = [(Call, 10), (Relay, 1), (After, 3), (Every, 3), (Attach, 3), (Stop, 1)];
        let failures = [(Panic, 2), (Fail, 1), (ReturnErr, 2)].into_iter().filter(|_| may_fail);
        let chosen = weights.into_iter().chain(failures).filter(|_| rng.u8(..3) > 0);
        let deeds = chosen.chain([(Nothing, 16)]).flat_map(|(deed, weight)| vec![deed; weight]);
        Self { deeds: deeds.collect(), rng, fuel: 3 }
    }

    pub(crate) fn has(&self, deed: Deed) -> bool {
        self.deeds.contains(&deed)
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self { rng: self.rng.fork(), ..self.clone() }
    }

    pub(crate) fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.rng.u64(..=most))
    }

    pub(crate) fn job(&mut self, to: usize, origin: Origin) -> Job {
        let deed = self.deeds[self.rng.usize(..self.deeds.len())];
        let is_barred = deed.fuel() > self.fuel
            || (origin == Origin::Hook && matches!(deed, Deed::Stop | Deed::Relay));
        self.job_that(if is_barred { Deed::Nothing } else { deed }, to, origin)
    }

    fn job_that(&mut self, deed: Deed, to: usize, origin: Origin) -> Job {
        // Endless work that took no time would stop the clock.
        let mode = MODES[self.rng.usize(..if deed == Deed::Relay { 3 } else { MODES.len() })];
        let fuel = if deed.fuel() == 2 { 1 } else { self.fuel.saturating_sub(1) };
        Job { id: ledger::add(to, origin), to, mode, deed, dice: Self { fuel, ..self.fork() } }
    }

    /// Asks or tells a new job.
    pub(crate) async fn send<A: Player>(&mut self, to: usize, handle: &A::Handle) {
        let job = self.job(to, Origin::Unsure);
        match self.rng.u8(..6) {
            0 => job.try_tell::<A>(handle),
            1 | 2 => job.tell::<A>(handle).await,
            3 => job.ask::<A>(handle, self.millis(5)).await,
            _ => job.ask::<A>(handle, Duration::from_millis(100)).await,
        }
    }
}

pub(crate) struct Job {
    pub(crate) id: usize,
    to: usize,
    pub(crate) mode: Mode,
    pub(crate) deed: Deed,
    pub(crate) dice: Dice,
}

impl Drop for Job {
    fn drop(&mut self) {
        ledger::entry(self.id, |it| it.is_dropped = true);
    }
}

fn note_tell(id: usize, outcome: Result<(), TellError>) {
    let origin = if outcome.is_ok() { Origin::Told } else { Origin::Refused };
    ledger::entry(id, |it| (it.origin, it.error) = (origin, outcome.err().map(Into::into)));
}

impl Job {
    fn try_tell<A: Player>(self, handle: &A::Handle) {
        note_tell(self.id, A::call(handle, self).try_tell());
    }

    async fn tell<A: Player>(self, handle: &A::Handle) {
        note_tell(self.id, A::call(handle, self).tell().await);
    }

    async fn ask<A: Player>(self, handle: &A::Handle, timeout: Duration) {
        let (id, mut ask) = (self.id, pin!(A::call(handle, self).timeout(timeout)));
        let (error, is_at_once) = match poll!(ask.as_mut()) {
            Poll::Ready(outcome) => (outcome.err(), true),
            Poll::Pending => (ask.await.err(), false),
        };
        let origin = match error.as_ref().filter(|it| !it.may_have_run()).map(AskError::kind) {
            None => Origin::Asked,
            Some(ErrorKind::Timeout) => Origin::Refused,
            Some(ErrorKind::Stopped | ErrorKind::Full) if is_at_once => Origin::Refused,
            Some(ErrorKind::Full | ErrorKind::Dropped) => Origin::Asked,
            // It may have been waiting for room.
            Some(_) => Origin::Unsure,
        };
        ledger::entry(id, |it| {
            (it.origin, it.is_answered, it.error) = (origin, error.is_none(), error)
        });
    }

    /// The first thing that a handler does.
    pub(crate) fn begin(&self) {
        ledger::entry(self.id, |it| it.turns += 1);
    }

    pub(crate) async fn pause(&mut self) {
        match self.dice.rng.u8(..4) {
            0 if self.deed != Deed::Relay => {}
            1 if self.deed != Deed::Relay => tokio::task::yield_now().await,
            _ => sleep(Duration::from_millis(1) + self.dice.millis(6)).await,
        }
    }

    /// The rest of a turn that can wait.
    pub(crate) async fn finish<A: Player>(mut self, cx: &Context<A>) -> Outcome {
        self.pause().await;
        let to = self.dice.rng.usize(..ACTORS);
        match self.deed {
            Deed::Call => self.dice.send::<A>(to, &A::peer(cx, to)).await,
            Deed::Relay => {
                let next = self.dice.job_that(Deed::Relay, to, Origin::Unsure);
                next.tell::<A>(&A::peer(cx, to)).await;
            }
            _ => return self.finish_now(cx),
        }
        ledger::entry(self.id, |it| it.has_ended = true);
        Ok(())
    }

    /// The rest of a sync turn.
    pub(crate) fn finish_now<A: Player>(mut self, cx: &Context<A>) -> Outcome {
        let (me, mut dice) = (self.to, self.dice.fork());
        ledger::entry(self.id, |it| (it.has_ended, it.has_failed) = (true, self.deed.is_failure()));
        match self.deed {
            Deed::Nothing | Deed::Relay => {}
            Deed::Call => {
                let to = dice.rng.usize(..ACTORS);
                dice.job(to, Origin::Unsure).try_tell::<A>(&A::peer(cx, to));
            }
            Deed::After => {
                cx.after(dice.millis(8), move |it| A::call(it, dice.job(me, Origin::Tick)));
            }
            Deed::Every => every(cx, me, dice),
            Deed::Attach => attach(cx, me, dice),
            Deed::Stop => cx.stop(),
            Deed::Panic => std::panic::resume_unwind(Box::new("boom")),
            Deed::Fail => cx.fail("boom"),
            Deed::ReturnErr => return Err("boom"),
        }
        Ok(())
    }
}

fn every<A: Player>(cx: &Context<A>, me: usize, mut dice: Dice) {
    let mut last = None;
    cx.every(Duration::from_millis(2) + dice.millis(20), move |handle| {
        let job = dice.job(me, Origin::Tick);
        let has_ended = last.replace(job.id).is_none_or(|id| ledger::entry(id, |it| it.is_dropped));
        ledger::expect(has_ended, "one timer has one tick running");
        A::call(handle, job)
    });
}

fn attach<A: Player>(cx: &Context<A>, me: usize, mut dice: Dice) {
    let gap = if dice.rng.bool() { Duration::ZERO } else { dice.millis(15) };
    let length = if gap.is_zero() || dice.rng.bool() { dice.rng.usize(..12) } else { usize::MAX };
    let items = stream::repeat(()).take(length).then(move |()| async move {
        if !gap.is_zero() {
            sleep(gap).await;
        }
    });
    cx.attach(items, move |handle, _| A::call(handle, dice.job(me, Origin::Item)));
}
