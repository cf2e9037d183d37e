//! What a supervisor and one child, an actor or another supervisor, tell each other about restarts.
//!
//! # Protocol
//!
//! The [`Command`] says what the child is to do, and the [`Phase`] what it is doing. Both are in one
//! [`Watch`], so neither side misses a change.
//!
//! 1. A child whose incarnation ends by itself sets `Hold`, reports a [`ChildExit`], and waits.
//! 2. The supervisor holds and stops the siblings that its strategy restarts too.
//! 3. It releases each with `Run`, in order. Past a restart limit it sets `End` instead.
//!
//! A sibling may exit by itself just as it is held. Each hold and release advances `round`, so the supervisor
//! recognises such a report as old, and restarts nobody twice.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures::future::{Either, select};
use tokio::sync::mpsc;

use super::{child::ChildEntry, restarter::pause};
use crate::{StopReason, sys::watch::Watch};

/// A child's incarnation has ended by itself, and it waits for its supervisor.
pub(super) struct ChildExit {
    pub(super) entry: Weak<ChildEntry>,
    pub(super) unit: usize,
    pub(super) reason: StopReason,
    round: u64,
}

#[derive(Clone)]
enum Command {
    /// Start an incarnation after this delay.
    Run(Duration),
    /// Start none until released.
    Hold,
    /// End for good.
    End(StopReason),
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    Stopped,
    Ended,
}

struct State {
    command: Command,
    phase: Phase,
    /// Counts holds and releases, which tells an exit that has been dealt with from a new one.
    round: u64,
}

pub(super) struct ChildLink {
    state: Watch<State>,
    exits: mpsc::UnboundedSender<ChildExit>,
    entry: Weak<ChildEntry>,
    unit: usize,
}

/// The child's end.
impl ChildLink {
    pub(super) fn new(
        exits: mpsc::UnboundedSender<ChildExit>,
        entry: Weak<ChildEntry>,
        unit: usize,
    ) -> Arc<Self> {
        let state =
            State { command: Command::Run(Duration::ZERO), phase: Phase::Starting, round: 0 };
        Arc::new(Self { state: Watch::new(state), exits, entry, unit })
    }

    pub(super) fn entry(&self) -> Option<Arc<ChildEntry>> {
        self.entry.upgrade()
    }

    pub(super) fn report_started(&self) {
        self.state.modify(|state| state.phase = Phase::Running);
    }

    /// Reports the end of an incarnation, unless the supervisor asked for it.
    pub(super) fn report_exit(&self, reason: &StopReason) {
        self.state.modify(|state| {
            if let Command::Run(_) = state.command {
                state.command = Command::Hold;
                let (entry, reason) = (self.entry.clone(), reason.clone());
                // The supervisor listens until it has stopped every child.
                let _ = self.exits.send(ChildExit {
                    entry,
                    unit: self.unit,
                    reason,
                    round: state.round,
                });
            }
            state.phase = Phase::Stopped;
        });
    }

    pub(super) fn report_ended(&self) {
        self.state.modify(|state| state.phase = Phase::Ended);
    }

    /// Waits until the child may start an incarnation. `Err` if it is to end for good.
    ///
    /// `prepare` runs before the command is read for the last time, so it cannot clear a later signal.
    pub(super) async fn released(&self, prepare: impl Fn()) -> Result<(), StopReason> {
        loop {
            let command = self.state.borrow().command.clone();
            match command {
                Command::End(reason) => return Err(reason),
                Command::Hold => {
                    self.state.modify_if(|state| {
                        matches!(state.command, Command::Hold)
                            && std::mem::replace(&mut state.phase, Phase::Stopped) != Phase::Stopped
                    });
                    self.until(|state| {
                        !matches!(state.command, Command::Hold) || state.phase != Phase::Stopped
                    })
                    .await;
                }
                Command::Run(delay) => {
                    let (paused, held) = (Box::pin(pause(delay)), Box::pin(self.held()));
                    if let Either::Left(_) = select(paused, held).await {
                        prepare();
                        if let Command::Run(_) = self.state.borrow().command {
                            return Ok(());
                        }
                    }
                }
            }
        }
    }

    /// Why the child is to end for good, if it is.
    pub(super) fn ending(&self) -> Option<StopReason> {
        match &self.state.borrow().command {
            Command::End(reason) => Some(reason.clone()),
            Command::Run(_) | Command::Hold => None,
        }
    }

    pub(super) async fn held(&self) {
        self.until(|state| !matches!(state.command, Command::Run(_))).await;
    }

    async fn until(&self, check: impl Fn(&State) -> bool) {
        self.state.wait_for(check).await;
    }
}

/// The supervisor's end.
impl ChildLink {
    /// An exit counts even if the child has ended since, because its siblings may be waiting for it.
    pub(super) fn is_current(&self, exit: &ChildExit) -> bool {
        self.state.borrow().round == exit.round
    }

    pub(super) fn is_held(&self) -> bool {
        matches!(self.state.borrow().command, Command::Hold)
    }

    /// Also deals with an exit that is still unread, since the child now restarts anyway.
    pub(super) fn hold(&self) {
        self.state.modify(|state| {
            state.command = Command::Hold;
            state.round += 1;
        });
    }

    /// Runs `act` if the child has yet to start, and keeps it from reporting a start meanwhile.
    pub(super) fn if_starting(&self, act: impl FnOnce()) {
        let state = self.state.borrow();
        if state.phase == Phase::Starting {
            act();
        }
    }

    pub(super) fn release(&self, delay: Duration) {
        self.state.modify(|state| {
            state.command = Command::Run(delay);
            state.round += 1;
            if state.phase == Phase::Stopped {
                state.phase = Phase::Starting;
            }
        });
    }

    pub(super) fn end(&self, reason: StopReason) {
        self.state.modify(|state| state.command = Command::End(reason));
    }

    pub(super) async fn wait_stopped(&self) {
        self.until(|state| matches!(state.phase, Phase::Stopped | Phase::Ended)).await;
    }

    /// Waits for the outcome of a release. False if the child has exited again.
    pub(super) async fn wait_started(&self) -> bool {
        self.until(|state| state.phase != Phase::Starting).await;
        self.state.borrow().phase != Phase::Stopped
    }
}
