//! A supervisor's task. It reads its children's exits and restarts them, and in the end it stops them.
//!
//! For each exit it asks the child's policy for a delay. Under `OneForOne` it releases the child with that
//! delay. Otherwise it stops the affected children, last first, waits, and starts them again in order. An
//! exit past a restart limit fails the supervisor itself, and that failure goes to its [`Escalation`].

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::mpsc;

use super::{
    child::{ChildEntry, RestartUnit},
    link::{ChildExit, ChildLink},
    report::StopReport,
    restarter::pause,
    shared::{DesiredState, SupervisorShared, exited, passed_its_limit, run_until},
};
use crate::{
    Failure, StopReason, Strategy,
    cell::{ActorCell, ExitRequest},
    sys::clock,
};

/// Where a failure past the limit goes.
pub(super) enum Escalation {
    Nowhere,
    Actor(Weak<ActorCell>),
    Supervisor(Arc<ChildLink>),
}

pub(super) struct SupervisorTask {
    pub(super) shared: Arc<SupervisorShared>,
    pub(super) exits: mpsc::UnboundedReceiver<ChildExit>,
    pub(super) escalation: Escalation,
    pub(super) report: StopReport,
}

impl SupervisorTask {
    pub(super) async fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        let failure =
            run_until(shared.requested(DesiredState::Stop), self.supervise()).await.flatten();
        shared.request(DesiredState::Stop);
        let later = self.stop_children().await;
        self.report.failure = failure.clone().or(later).or(self.report.failure.take());
        if let (Escalation::Actor(parent), Some(failure)) = (&self.escalation, failure)
            && let Some(parent) = parent.upgrade()
        {
            parent.request_exit(ExitRequest::Fail(failure));
        }
    }

    /// Gives the first failure past a limit, if there is one meanwhile.
    ///
    /// A child may need earlier ones in order to finish, so those are restarted until their turn.
    async fn stop_children(&mut self) -> Option<Failure> {
        let Self { shared, exits, escalation, report } = self;
        let entries = shared.entries();
        report.dead_letters = shared.table.lock().dead_letters;
        let mut failure = None;
        if let Escalation::Supervisor(link) = escalation
            && let Some(reason) = link.ending()
        {
            for unit in units(&entries) {
                unit.link.end(reason.clone());
            }
            shared.stop_all(&entries, report).await;
            return Some(passed_its_limit("a supervisor".to_owned(), reason));
        }
        let mut restart_exited = |exit| failure = failure.take().or(shared.restart_alone(&exit));
        std::iter::from_fn(|| exits.try_recv().ok()).for_each(&mut restart_exited);
        for unit in units(&entries).filter(|unit| unit.link.is_held()) {
            unit.link.release(unit.policy.lock().shortest);
        }
        let restart = async {
            while let Some(exit) = exits.recv().await {
                restart_exited(exit);
            }
        };
        run_until(restart, shared.stop_all(&entries, report)).await;
        failure
    }

    /// Returns when the supervisor ends for good: by a failure, or on the word of the one above.
    async fn supervise(&mut self) -> Option<Failure> {
        let Escalation::Supervisor(link) = &self.escalation else {
            return Some(self.restart_within_limits().await);
        };
        let (link, mut stopped) = (Arc::clone(link), Vec::new());
        loop {
            let run = async {
                if let Err(failure) = self.restart(stopped, Duration::ZERO).await {
                    return failure;
                }
                link.report_started();
                self.restart_within_limits().await
            };
            let failure = run_until(link.held(), run).await;
            self.stop_for_restart(&self.shared.entries()).await;
            link.report_exit(&failure.map_or(StopReason::Restarting, StopReason::Failed));
            link.released(|| ()).await.ok()?;
            if let Some(limit) = &mut self.shared.table.lock().limit {
                limit.reset();
            }
            stopped = self.shared.entries();
            for unit in units(&stopped) {
                unit.policy.lock().reset();
            }
        }
    }

    async fn restart_within_limits(&mut self) -> Failure {
        loop {
            let restart = async {
                let (entry, delay) = self.next_joint_restart().await?;
                let affected = self.shared.affected(&entry, &[]);
                self.stop_for_restart(&affected).await;
                self.restart(affected, delay).await
            };
            if let Err(failure) = restart.await {
                return failure;
            }
        }
    }

    /// Handles exits until one needs siblings restarted. Gives that child and its delay.
    async fn next_joint_restart(&mut self) -> Result<(Arc<ChildEntry>, Duration), Failure> {
        loop {
            let exit = self.exits.recv().await.expect("the tree holds a sender");
            let Some(entry) = exited(&exit) else { continue };
            if self.shared.is_group() {
                self.shared.restart_member(&entry, &exit);
                continue;
            }
            let link = &entry.units[exit.unit].link;
            match self.shared.restart_delay(&entry, &exit) {
                Err(failure) => {
                    // A supervisor above may yet restart this one, and with it the child.
                    if !matches!(self.escalation, Escalation::Supervisor(_)) {
                        link.end(exit.reason);
                    }
                    return Err(failure);
                }
                // The child waits by itself, so that it holds up no other.
                Ok(delay) if self.shared.strategy() == Strategy::OneForOne => {
                    link.release(delay);
                    self.shared.forget_if_ended(&entry);
                }
                Ok(delay) => return Ok((entry, delay)),
            }
        }
    }

    async fn stop_for_restart(&self, entries: &[Arc<ChildEntry>]) {
        let shared = &self.shared;
        shared.for_each(entries, |entry| entry.stop_for_restart(shared.stop_deadline())).await;
    }

    /// Starts `affected` in order, after `delay`. It goes on reading exits, because a start may be
    /// waiting for the child that exited.
    async fn restart(
        &mut self,
        mut affected: Vec<Arc<ChildEntry>>,
        mut delay: Duration,
    ) -> Result<(), Failure> {
        if self.shared.is_group() {
            // Members come and go, so no later sibling can depend on their start.
            affected.iter().for_each(|member| member.release());
            return Ok(());
        }
        let is_one_for_one = self.shared.strategy() == Strategy::OneForOne;
        while !affected.is_empty() {
            let (since, mut up) = (clock::now(), 0);
            let starts = async {
                pause(delay).await;
                // After a failed start, its exit is on its way, and restarts those after it too.
                while up < affected.len() && (affected[up].restart().await || is_one_for_one) {
                    up += 1;
                }
            };
            let Some(next) = run_until(starts, self.next_joint_restart()).await else { break };
            let (entry, its_delay) = next?;
            delay = delay.saturating_sub(clock::now() - since).max(its_delay);
            affected = self.shared.affected(&entry, &affected[up..]);
            self.stop_for_restart(&affected).await;
        }
        Ok(())
    }
}

impl Drop for SupervisorTask {
    /// Also when the runtime shuts down.
    fn drop(&mut self) {
        self.shared.request(DesiredState::Stop);
        let entries = std::mem::take(&mut self.shared.table.lock().entries);
        drop(entries);
        if let Escalation::Supervisor(link) = &self.escalation {
            link.report_ended();
        }
        self.shared.report.set(Some(std::mem::take(&mut self.report)));
        if let Escalation::Supervisor(link) = &self.escalation
            && let Some(entry) = link.entry()
        {
            entry.forget_if_ended();
        }
    }
}

fn units(entries: &[Arc<ChildEntry>]) -> impl Iterator<Item = &RestartUnit> {
    entries.iter().flat_map(|entry| &entry.units)
}
