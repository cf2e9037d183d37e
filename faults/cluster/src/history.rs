//! The calls that have ended. Every silo appends to one file, with times from one clock.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::Path,
    time::Duration,
};

use actors_cluster::prelude::*;
use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::{builds::Build, register::Answer, verdict::Result};

const FILE: &str = "history";

/// Unlike an `Instant`, this means the same in every process.
pub(crate) fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has this clock").into()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) caller: usize,
    /// The caller's.
    pub(crate) build: Build,
    pub(crate) key: u32,
    /// No two writes to a key have the same value.
    pub(crate) write: Option<u64>,
    pub(crate) began: Duration,
    pub(crate) ended: Duration,
    pub(crate) outcome: std::result::Result<Answer, Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) may_have_run: bool,
    pub(crate) is_stopped: bool,
    pub(crate) text: String,
}

impl Call {
    pub(crate) fn answer(&self) -> Option<Answer> {
        self.outcome.as_ref().ok().copied()
    }
}

impl From<AskError> for Failure {
    fn from(error: AskError) -> Self {
        let is_stopped = error.kind() == ErrorKind::Stopped;
        Self { may_have_run: error.may_have_run(), is_stopped, text: error.to_string() }
    }
}

/// A silo's end of the file.
pub(crate) struct Recorder(File);

impl Recorder {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        Ok(Self(File::options().append(true).open(folder.join(FILE))?))
    }

    pub(crate) fn record(&self, call: &Call) -> Result {
        // One write, so that the lines of two processes do not mix.
        Ok((&self.0).write_all((serde_json::to_string(call)? + "\n").as_bytes())?)
    }
}

/// The run's end of the file.
pub(crate) struct History {
    file: BufReader<File>,
    unfinished_line: Vec<u8>,
    calls: Vec<Call>,
}

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    time: Duration,
    /// How many calls were known by then, and need not be looked at again.
    recorded: usize,
}

impl Moment {
    pub(crate) fn elapsed(self) -> Duration {
        now() - self.time
    }
}

impl History {
    pub(crate) fn create(folder: &Path) -> Result<Self> {
        let file = BufReader::new(File::create_new(folder.join(FILE))?);
        Ok(Self { file, unfinished_line: Vec::new(), calls: Vec::new() })
    }

    pub(crate) fn moment(&self) -> Moment {
        Moment { time: now(), recorded: self.calls.len() }
    }

    /// The calls that began after `moment` and have ended by now.
    pub(crate) fn since(&mut self, moment: Moment) -> Result<Vec<&Call>> {
        self.catch_up()?;
        let later = &self.calls[moment.recorded..];
        Ok(later.iter().filter(|call| call.began >= moment.time).collect())
    }

    pub(crate) fn into_calls(mut self) -> Result<Vec<Call>> {
        self.catch_up()?;
        Ok(self.calls)
    }

    fn catch_up(&mut self) -> Result {
        let line = &mut self.unfinished_line;
        while self.file.read_until(b'\n', line)? > 0 && line.ends_with(b"\n") {
            self.calls.push(serde_json::from_slice(line)?);
            line.clear();
        }
        Ok(())
    }
}
