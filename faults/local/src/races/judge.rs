//! Compares what the callers of one race were told with what the actor saw.

use actors_core::{AskError, ErrorKind, Stats};
use anyhow::Result;

use super::{
    racers::{CallId, Event},
    round::Race,
};
use crate::verdict::must;

#[derive(Debug)]
pub(super) struct Attempt {
    pub(super) id: CallId,
    /// `None` for a tell that was accepted.
    pub(super) outcome: Result<Option<CallId>, AskError>,
    pub(super) in_first_poll: bool,
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) attempts: Vec<Attempt>,
    pub(super) events: Vec<Event>,
    /// An actor's last counters.
    pub(super) stats: Option<Stats>,
    /// The calls in a grain's committed state.
    pub(super) stored: Option<Vec<CallId>>,
}

/// Whether all, some or none of the calls ran before the first state ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finish {
    CallsWon,
    Split,
    CallsLost,
}

impl Race {
    fn drops_the_queue(self) -> bool {
        matches!(self, Self::Kill | Self::KillInRestart | Self::PoolKill)
    }

    /// Whether a turn that has begun may be dropped at an await, or undone.
    fn cuts_turns(self) -> bool {
        !matches!(self, Self::Stop | Self::PoolStop | Self::Passivation | Self::IdlePassivation)
    }

    fn may_give(self, error: &AskError) -> bool {
        let restarts = matches!(
            self,
            Self::Restart | Self::SiblingRestart | Self::StopInRestart | Self::KillInRestart
        );
        let stops = matches!(self, Self::Stop | Self::PoolStop | Self::StopInRestart);
        match (error.kind(), error.may_have_run()) {
            (ErrorKind::Full, false) => true,
            (ErrorKind::Stopped, false) => stops || self.drops_the_queue(),
            (ErrorKind::Stopped, true) => self.drops_the_queue(),
            (ErrorKind::Dropped, true) => restarts,
            (ErrorKind::Aborted, true) => matches!(self, Self::GrainKill | Self::GrainPanic),
            _ => false,
        }
    }
}

impl Record {
    pub(super) fn judge(&self, race: Race) -> Result<Finish> {
        self.check_states(race)?;
        self.attempts.iter().try_for_each(|attempt| self.check_call(race, attempt))?;
        self.check_counters(race)?;

        let first_state = self.events.iter().take_while(|event| **event != Event::Dropped);
        Ok(match first_state.filter(|event| matches!(event, Event::Ran(_))).count() {
            0 => Finish::CallsLost,
            early if early == self.attempts.len() => Finish::CallsWon,
            _ => Finish::Split,
        })
    }

    fn count(&self, event: Event) -> usize {
        self.events.iter().filter(|it| **it == event).count()
    }

    fn check_states(&self, race: Race) -> Result<()> {
        let most = if matches!(race, Race::PoolStop | Race::PoolKill) { 2 } else { 1 };
        let mut alive = 0;
        for event in &self.events {
            match event {
                Event::Built => alive += 1,
                Event::Dropped => alive -= 1,
                Event::Ran(id) => {
                    must!(self.attempts.iter().any(|it| it.id == *id), "call {id} ran late");
                }
                Event::Quit => {}
            }
            must!(alive <= most, "{alive} states were alive at once");
        }
        must!(alive == 0, "a state outlived its stop");
        Ok(())
    }

    fn check_call(&self, race: Race, Attempt { id, outcome, .. }: &Attempt) -> Result<()> {
        let runs = self.count(Event::Ran(*id));
        must!(runs <= 1, "call {id} ran {runs} times");
        match outcome {
            Ok(Some(answer)) => {
                must!(answer == id && runs == 1, "call {id} got an answer that is not its own");
            }
            Ok(None) => {
                must!(runs == 1 || race.drops_the_queue(), "tell {id} was lost");
            }
            Err(error) => {
                must!(error.kind() != ErrorKind::Timeout, "call {id} hung");
                must!(runs == 0 || error.may_have_run(), "call {id} ran, and was told otherwise");
                must!(race.may_give(error), "call {id} failed without cause");
            }
        }
        if let Some(stored) = &self.stored {
            let copies = stored.iter().filter(|it| *it == id).count();
            let is_due = matches!(outcome, Ok(Some(_))) || (runs == 1 && !race.cuts_turns());
            must!((is_due.into()..=runs).contains(&copies), "call {id} is stored {copies} times");
        }
        Ok(())
    }

    /// Whatever was accepted is counted, as a turn or as a dead letter.
    fn check_counters(&self, race: Race) -> Result<()> {
        let Some(stats) = &self.stats else { return Ok(()) };
        let (handled, dead) = (stats.handled() as usize, stats.dead_letters() as usize);
        let quits = self.count(Event::Quit);
        let (mut ran, mut accepted, mut unsure) = (quits, quits, 0);
        for Attempt { id, outcome, .. } in &self.attempts {
            ran += self.count(Event::Ran(*id));
            match outcome {
                // It does not say whether the call had been queued.
                Err(error) if !error.may_have_run() => {
                    unsure += usize::from(error.kind() == ErrorKind::Stopped);
                }
                _ => accepted += 1,
            }
        }
        must!(handled >= ran, "{ran} turns ran");
        must!(dead == 0 || race.drops_the_queue(), "queued calls were dropped");
        must!(stats.mailbox_depth() == 0, "calls are still queued");
        let counted = handled + dead;
        must!((accepted..=accepted + unsure).contains(&counted), "{accepted} calls were accepted");
        Ok(())
    }
}
