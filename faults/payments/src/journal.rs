//! What callers did and were told. Every process of a run appends to one file, which outlasts their kills.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use actors_grains::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{
    error::{Error, Result, broken},
    order::{Answer, Order},
    uncertain_store::Fate,
};

const FILE: &str = "journal";
/// Far more than any wait needs. It only turns a hang into a violation.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    Called(Order),
    Answered { id: u64, answer: Answer },
    Failed { id: u64, failure: Failure },
    Discarding { account: u64 },
    Discarded { account: u64, message: String, was_there: bool },
    Injected(Fate),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) may_have_run: bool,
    /// Whether a fault can explain it.
    pub(crate) is_transient: bool,
    pub(crate) text: String,
}

impl From<&AskError> for Failure {
    fn from(error: &AskError) -> Self {
        use ErrorKind::{Codec, Deadlock, Panicked, Unsupported};
        let is_transient = !matches!(error.kind(), Codec | Deadlock | Panicked | Unsupported);
        Self { may_have_run: error.may_have_run(), is_transient, text: error.to_string() }
    }
}

/// A process's end of the file.
#[derive(Clone, Debug)]
pub struct Journal(Arc<File>);

impl Journal {
    /// Opens the file that [`History::create`] has made.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Arc::new(File::options().append(true).open(folder.join(FILE))?)))
    }

    pub(crate) fn record(&self, event: &Event) {
        let event = serde_json::to_string(event).expect("an event has an encoding");
        // One write, so that processes do not mix their lines. The first break ends one that a kill cut.
        let line = format!("\n{event}\n");
        (&*self.0).write_all(line.as_bytes()).expect("the journal has room");
    }
}

/// The run's end of the file.
#[derive(Debug)]
pub struct History {
    file: BufReader<File>,
    unfinished_line: Vec<u8>,
    events: Vec<Event>,
    answers: usize,
    pub(crate) journal: Journal,
}

impl History {
    /// Starts an empty journal in `folder`.
    pub fn create(folder: &Path) -> Result<Self> {
        let file = BufReader::new(File::create_new(folder.join(FILE))?);
        let (unfinished_line, events, answers) = Default::default();
        Ok(Self { file, unfinished_line, events, answers, journal: Journal::open(folder)? })
    }

    /// Waits until so many more calls have been answered.
    pub async fn await_answers(&mut self, more: usize) -> Result {
        self.events()?;
        let (mut known, mut progress, wanted) = (self.answers, Instant::now(), self.answers + more);
        while self.answers < wanted {
            sleep(Duration::from_millis(5)).await;
            self.events()?;
            if self.answers > known {
                (known, progress) = (self.answers, Instant::now());
            } else if progress.elapsed() > PATIENCE {
                let last = self.events.iter().rfind(|event| matches!(event, Event::Failed { .. }));
                return Err(broken(format!("no answer for {PATIENCE:?}; last failure: {last:?}")));
            }
        }
        Ok(())
    }

    /// Counts the calls that have failed with `cause` in their error.
    pub fn failures(&mut self, cause: &str) -> Result<usize> {
        let has_cause = |event: &&Event| match event {
            Event::Failed { failure, .. } => failure.text.contains(cause),
            _ => false,
        };
        Ok(self.events()?.iter().filter(has_cause).count())
    }

    pub(crate) fn events(&mut self) -> Result<&[Event]> {
        let line = &mut self.unfinished_line;
        while self.file.read_until(b'\n', line)? > 0 && line.ends_with(b"\n") {
            match serde_json::from_slice(line.trim_ascii_end()) {
                Ok(event) => {
                    self.answers += usize::from(matches!(event, Event::Answered { .. }));
                    self.events.push(event);
                }
                Err(error) if error.is_eof() => {}
                Err(error) => return Err(Error::Run(format!("the journal: {error}"))),
            }
            line.clear();
        }
        Ok(&self.events)
    }
}
