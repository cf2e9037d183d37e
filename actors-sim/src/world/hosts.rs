//! The machines. Each runs one process after another, which the scheduler starts and drops to match what is here.

use std::time::{Duration, SystemTime};

use actors_grains::Silo;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::State;
use crate::history::{Event, Millis};

#[derive(Default)]
pub(crate) struct Host {
    /// How many processes it has started.
    pub(crate) starts: u64,
    pub(crate) process: Option<Running>,
    /// The test has ended its process, and so only the test starts another.
    pub(super) stays_down: bool,
    /// Something has arrived since its last step.
    pub(crate) has_input: bool,
    /// How many milliseconds its date is ahead.
    pub(crate) skew: i64,
}

pub(crate) struct Running {
    pub(crate) clock: Clock,
    pub(crate) paused_until: Millis,
    /// `Some` once it has joined the cluster.
    pub(crate) silo: Option<(Silo, Handle)>,
    pub(crate) must_leave: CancellationToken,
    pub(crate) ended: CancellationToken,
    /// How long after its end the next is started.
    pub(crate) restart_after: Millis,
}

/// A process's own time, which counts from its start.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    started: Millis,
    /// Its milliseconds in a true second.
    rate: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// What it has sent still arrives.
    Exit,
    /// What it has sent may be lost.
    Crash,
}

impl Clock {
    pub(crate) fn reading_at(self, time: Millis) -> Millis {
        (time - self.started) * self.rate / 1000
    }

    /// The first time at which it reads this much.
    pub(crate) fn time_of(self, reading: Millis) -> Millis {
        self.started + (reading * 1000).div_ceil(self.rate)
    }
}

impl State {
    /// Starts a process, unless the host has one.
    pub(crate) fn start(&mut self, host: usize) {
        if self.hosts[host].process.is_some() {
            return;
        }
        let rate = if host == self.test() { 1000 } else { self.draw_clock_rate() };
        let (clock, (must_leave, ended)) = (Clock { started: self.now, rate }, Default::default());
        let it = &mut self.hosts[host];
        it.process = Some(Running {
            clock,
            paused_until: 0,
            silo: None,
            must_leave,
            ended,
            restart_after: 0,
        });
        (it.starts, it.has_input, it.stays_down) = (it.starts + 1, true, false);
        let drift = (rate != 1000).then(|| format!(", with timers that count {rate} ms a second"));
        self.record(host, Event::Other(format!("starts{}", drift.unwrap_or_default())));
    }

    /// Cuts the process off from everything. Nothing that it does while it is dropped has any effect.
    pub(crate) fn end(&mut self, host: usize, ending: Ending) {
        let Some(process) = self.hosts[host].process.take() else { return };
        self.running.take_if(|running| *running == host);
        self.close_sockets(host, ending);
        process.ended.cancel();
        let starts = self.hosts[host].starts;
        self.after(process.restart_after, move |state| {
            if state.hosts[host].starts == starts && !state.hosts[host].stays_down {
                state.start(host);
            }
        });
    }

    pub(crate) fn process(&mut self, host: usize) -> Option<&mut Running> {
        self.hosts[host].process.as_mut()
    }

    pub(crate) fn silo(&self, host: usize) -> Option<(Silo, Handle)> {
        self.hosts[host].process.as_ref()?.silo.clone()
    }

    /// The date as the running process sees it.
    pub(crate) fn local_date(&self) -> SystemTime {
        let skew = self.running.map_or(0, |host| self.hosts[host].skew);
        let by = Duration::from_millis(skew.unsigned_abs());
        if skew < 0 { self.date() - by } else { self.date() + by }
    }
}
