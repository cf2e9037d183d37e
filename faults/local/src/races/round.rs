//! One race: a few callers, and a rival that ends the state at about the same moment.

use std::{hint::spin_loop, pin::pin, time::Duration};

use actors_core::Supervised;
use actors_grains::prelude::*;
use anyhow::{Context as _, Result};
use fastrand::Rng;
use futures::future::{poll_immediate, try_join_all};
use tokio::{task::yield_now, time::sleep};

use super::{
    judge::{Attempt, Finish, Record},
    racers::{Board, CallId, Racer, Sprinter, Subject},
};
use crate::verdict::broken;

pub(super) const IDLE_TIMEOUT: Duration = Duration::from_millis(1);
const MOST_CALLERS: u64 = 4;

/// What the calls run against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Race {
    Stop,
    Kill,
    Restart,
    StopInRestart,
    KillInRestart,
    SiblingRestart,
    PoolStop,
    PoolKill,
    Passivation,
    IdlePassivation,
    GrainKill,
    GrainPanic,
}

/// Who may run a sync turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    OwnTask,
    CallerRuns,
}

/// Pools and grains always use their own tasks.
#[rustfmt::skip]
pub(super) const RACES: [(Mode, &[Race]); 2] = {
    use Race::*;
    [
        (Mode::OwnTask, &[
            Stop, Kill, Restart, StopInRestart, KillInRestart, SiblingRestart, PoolStop, PoolKill,
            Passivation, IdlePassivation, GrainKill, GrainPanic,
        ]),
        (Mode::CallerRuns, &[Stop, Kill, Restart, StopInRestart, KillInRestart, SiblingRestart]),
    ]
};

/// Runs one race after another.
pub(super) struct Lane {
    pub(super) key: usize,
    pub(super) board: Board,
    pub(super) silo: Silo,
    /// Its grains passivate after [`IDLE_TIMEOUT`].
    pub(super) restless_silo: Silo,
    pub(super) rng: Rng,
    /// How many asks have run their own turn.
    pub(super) first_poll_answers: usize,
}

impl Lane {
    pub(super) async fn race(&mut self, mode: Mode, race: Race, number: u64) -> Result<Finish> {
        let first_id = number * MOST_CALLERS;
        let options = Options::new().mailbox(self.rng.usize(1..=4));
        let options = if mode == Mode::CallerRuns { options.caller_runs() } else { options };
        let record = match race {
            Race::Passivation | Race::IdlePassivation | Race::GrainKill | Race::GrainPanic => {
                self.at_grain(race, first_id).await
            }
            _ if self.rng.bool() => self.at_actor::<Sprinter>(race, options, first_id).await,
            _ => self.at_actor::<Racer>(race, options, first_id).await,
        }?;
        self.first_poll_answers += record.attempts.iter().filter(|it| it.in_first_poll).count();
        record.judge(race).with_context(|| format!("{record:?}"))
    }

    async fn at_actor<A: Subject>(
        &mut self,
        race: Race,
        options: Options,
        first_id: CallId,
    ) -> Result<Record> {
        let board = self.board.clone();
        let factory = move || A::new(&board);
        let root = (race == Race::SiblingRestart).then(|| Supervisor::new(Strategy::OneForAll));
        let actor = match (race, &root) {
            (_, Some(root)) => root.child(at_once(A::supervise(factory)).options(options)).await?,
            (Race::Stop | Race::Kill, _) => factory().spawn_with(options),
            (Race::PoolStop | Race::PoolKill, _) => A::pool(2, factory).options(options).spawn(),
            _ => at_once(A::supervise(factory)).options(options).spawn(),
        };
        let victim = match &root {
            Some(root) => root.child(at_once(A::supervise(|| A::new(&Board::default())))).await?,
            None => actor.clone(),
        };
        if self.rng.bool() {
            actor.started().await.map_err(broken)?;
        }

        let attempts = self.contest::<A>(race, &actor, victim, first_id).await?;
        if let Some(root) = root {
            root.stop().await;
        }
        actor.stop().await;
        Ok(Record { attempts, events: self.board.take(), stats: actor.stats(), stored: None })
    }

    async fn at_grain(&mut self, race: Race, first_id: CallId) -> Result<Record> {
        let is_idle = race == Race::IdlePassivation;
        let silo = if is_idle { self.restless_silo.clone() } else { self.silo.clone() };
        let grain = silo.grain::<Racer>(self.key);
        grain.forget().await.map_err(broken)?;
        if is_idle {
            sleep(IDLE_TIMEOUT * self.rng.u32(..4)).await;
        }

        let attempts = self.contest::<Racer>(race, &grain, grain.clone(), first_id).await?;
        grain.ping().await.map_err(broken)?;
        grain.stop().await;
        let stored = silo.peek::<Racer>(self.key).await.map_err(broken)?;
        Ok(Record { attempts, events: self.board.take(), stats: None, stored })
    }

    async fn contest<A: Subject>(
        &mut self,
        race: Race,
        actor: &A::Handle,
        victim: A::Handle,
        first_id: CallId,
    ) -> Result<Vec<Attempt>> {
        let rival = tokio::spawn(disrupt::<A>(race, victim, self.rng.fork()));
        let callers = (first_id..first_id + self.rng.u64(1..=MOST_CALLERS)).map(|id| {
            let call = A::any_call(actor, id, &mut self.rng);
            tokio::spawn(attempt(call, id, self.rng.fork()))
        });
        let attempts = try_join_all(callers).await?;
        rival.await??;
        Ok(attempts)
    }
}

fn at_once<A: Actor>(actor: Supervised<A>) -> Supervised<A> {
    actor.backoff(Duration::ZERO, Duration::ZERO)
}

/// Yields shuffle the tasks of one thread, and spins shift them against those of another.
async fn dawdle(rng: &mut Rng, most_yields: u8) {
    for _ in 0..rng.u8(..=most_yields) {
        yield_now().await;
    }
    (0..rng.u32(..200)).for_each(|_| spin_loop());
}

async fn attempt<A: Actor>(call: Call<A, CallId>, id: CallId, mut rng: Rng) -> Attempt {
    dawdle(&mut rng, 3).await;
    let mut in_first_poll = false;
    let outcome = match rng.u8(..5) {
        0 => call.try_tell().map(|()| None).map_err(AskError::from),
        1 => call.tell().await.map(|()| None).map_err(AskError::from),
        _ => {
            let mut ask = pin!(call);
            match poll_immediate(&mut ask).await {
                Some(outcome) => outcome.inspect(|_| in_first_poll = true),
                None => ask.await,
            }
            .map(Some)
        }
    };
    Attempt { id, outcome, in_first_poll }
}

async fn disrupt<A: Subject>(race: Race, victim: A::Handle, mut rng: Rng) -> Result<()> {
    dawdle(&mut rng, 4).await;
    let by_itself = matches!(race, Race::Stop | Race::Passivation) && rng.bool();
    match race {
        _ if by_itself => A::quit_call(&victim, false).await.map_err(broken)?,
        Race::Stop | Race::PoolStop | Race::Passivation => victim.stop().await,
        Race::Kill | Race::PoolKill | Race::GrainKill => victim.kill().await,
        Race::Restart | Race::SiblingRestart | Race::GrainPanic => {
            match A::quit_call(&victim, true).await {
                Err(error) if error.kind() == ErrorKind::Panicked => {}
                other => return Err(broken(format!("a panic gave {other:?}")).into()),
            }
        }
        Race::StopInRestart | Race::KillInRestart => {
            A::quit_call(&victim, true).await.err().ok_or(broken("a panic was answered"))?;
            dawdle(&mut rng, 1).await;
            if race == Race::StopInRestart { victim.stop().await } else { victim.kill().await }
        }
        Race::IdlePassivation => {}
    }
    Ok(())
}
