//! What each fault does, whether the injector or the test has caused it.

use std::fmt;

use actors_grains::__private::simulation::{busy_grains, passivate_idle};

use super::{Ending, State};
use crate::history::{Event, Millis, seconds, some_of};

/// What a host opens connections to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Host(usize),
    Store,
    Membership,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "silo {host}"),
            Self::Store => f.write_str("the store"),
            Self::Membership => f.write_str("the membership backend"),
        }
    }
}

fn lasting(span: Millis) -> String {
    if span == Millis::MAX { "until it is healed".into() } else { format!("for {}", seconds(span)) }
}

impl State {
    fn record_fault(&mut self, host: usize, text: impl Into<String>) {
        self.record(host, Event::Fault(text.into()));
    }

    /// Kills the process. Its peers' connections are reset.
    pub(crate) fn crash(&mut self, host: usize, restart_after: Option<Millis>) {
        self.crash_as("crashes", host, restart_after);
    }

    /// As a crash, but its peers hear nothing until it is back.
    pub(crate) fn lose_machine(&mut self, host: usize, span: Millis) {
        self.crash_as("loses its machine", host, Some(span));
        self.cut_between(&[host], &Vec::from_iter(0..self.hosts.len()), span);
    }

    fn crash_as(&mut self, what: &str, host: usize, restart_after: Option<Millis>) {
        if !self.plan_restart(host, restart_after) {
            return;
        }
        self.record_fault(host, what);
        let busy = self.silo(host).map(|(silo, _)| busy_grains(&silo)).unwrap_or_default();
        if !busy.is_empty() {
            let text = format!("the queued messages and uncommitted turns of {}", some_of(busy));
            self.record(host, Event::Loss(text));
        }
        self.end(host, Ending::Crash);
    }

    pub(crate) fn leave(&mut self, host: usize, restart_after: Option<Millis>) {
        if self.plan_restart(host, restart_after) {
            self.process(host).inspect(|process| process.must_leave.cancel());
            self.record_fault(host, "begins to shut down");
        }
    }

    /// `None` keeps the host down, whatever the injector has planned or will. Says whether it has a process.
    fn plan_restart(&mut self, host: usize, after: Option<Millis>) -> bool {
        let it = &mut self.hosts[host];
        it.stays_down |= after.is_none();
        it.process.as_mut().map(|process| process.restart_after = after.unwrap_or(0)).is_some()
    }

    pub(crate) fn pause(&mut self, host: usize, span: Millis) {
        let until = self.now.saturating_add(span);
        let Some(process) = self.process(host) else { return };
        process.paused_until = process.paused_until.max(until);
        self.record_fault(host, format!("is paused {}", lasting(span)));
    }

    pub(crate) fn passivate(&mut self, host: usize) {
        let Some((silo, _)) = self.silo(host) else { return };
        self.record_fault(host, "passivates its idle grains");
        passivate_idle(&silo, &|_| true);
    }

    pub(crate) fn skew(&mut self, host: usize, skew: i64) {
        self.hosts[host].skew = skew;
        let side = if skew < 0 { "behind" } else { "ahead" };
        self.record_fault(
            host,
            format!("has a date that is {} {side}", seconds(skew.unsigned_abs())),
        );
    }

    pub(super) fn is_cut(&self, from: usize, to: Target) -> bool {
        self.cuts.get(&(from, to)).is_some_and(|until| self.now < *until)
    }

    fn cut(&mut self, from: usize, to: Target, span: Millis) {
        let until = self.cuts.entry((from, to)).or_default();
        *until = self.now.saturating_add(span).max(*until);
    }

    fn cut_between(&mut self, side: &[usize], hosts: &[usize], span: Millis) {
        for other in hosts.iter().filter(|host| !side.contains(host)) {
            for one in side {
                self.cut(*one, Target::Host(*other), span);
                self.cut(*other, Target::Host(*one), span);
            }
        }
    }

    /// Cuts these silos off from the others.
    pub(crate) fn partition(&mut self, side: &[usize], span: Millis) {
        self.cut_between(side, &Vec::from_iter(self.silos()), span);
        let others = Vec::from_iter(self.silos().filter(|silo| !side.contains(silo)));
        for silo in side {
            self.record_fault(*silo, format!("is cut off from silos {others:?} {}", lasting(span)));
        }
    }

    pub(crate) fn isolate(&mut self, host: usize, span: Millis) {
        self.cut_between(&[host], &Vec::from_iter(0..self.hosts.len()), span);
        self.cut(host, Target::Store, span);
        self.cut(host, Target::Membership, span);
        self.record_fault(host, format!("is cut off from everything {}", lasting(span)));
    }

    /// Connections in the other direction still work.
    pub(crate) fn block(&mut self, from: usize, to: Target, span: Millis) {
        self.cut(from, to, span);
        self.record_fault(from, format!("cannot reach {to} {}", lasting(span)));
    }

    pub(crate) fn outage(&mut self, database: Target, span: Millis) {
        (0..self.hosts.len()).for_each(|host| self.cut(host, database, span));
        self.record_fault(self.test(), format!("{database} is down {}", lasting(span)));
    }

    pub(super) fn break_connections(&mut self, host: usize) {
        self.reset_connections(host);
        self.record_fault(host, "has its connections reset");
    }

    /// Ends every fault, and starts the silos that are down.
    pub(crate) fn end_faults(&mut self) {
        self.stop_injecting();
        self.cuts.clear();
        self.end_delays();
        self.requests.next_commits.clear();
        self.record(self.test(), Event::Other("faults end".to_owned()));
        for silo in self.silos() {
            (self.hosts[silo].skew, self.hosts[silo].stays_down) = (0, false);
            match self.process(silo) {
                Some(process) => (process.paused_until, process.restart_after) = (0, 0),
                None => self.start(silo),
            }
        }
    }
}
