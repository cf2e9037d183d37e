//! One run of the benchmarks: its settings, and the folder where its figures collect.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use regex::bytes::{Regex, RegexBuilder};
use tempfile::TempDir;

use crate::figure::{Cell, Cost, Figure};

/// The outcome of a step whose error is only ever printed.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The settings and the results of one run, which spans several programs.
#[derive(Debug)]
pub struct Run {
    folder: PathBuf,
    filter: Regex,
    pub(crate) rounds: usize,
    pub(crate) round_time: Duration,
}

impl Run {
    /// Reads `BENCH_DIR`, `BENCH_FILTER`, `BENCH_ROUNDS` and `BENCH_ROUND_MS`.
    fn from_env() -> Result<Self> {
        let filter = RegexBuilder::new(&setting("BENCH_FILTER")?).unicode(false).build();
        Ok(Self {
            folder: setting("BENCH_DIR")?.into(),
            filter: filter.map_err(|error| format!("bad filter: {error}"))?,
            rounds: positive("BENCH_ROUNDS")?.into(),
            round_time: Duration::from_millis(positive("BENCH_ROUND_MS")?.into()),
        })
    }

    /// Three rounds of 10 ms.
    #[cfg(test)]
    pub(crate) fn in_temporary_folder(filter: &str) -> (Self, TempDir) {
        let folder = TempDir::new().unwrap();
        let filter = RegexBuilder::new(filter).unicode(false).build().unwrap();
        let round_time = Duration::from_millis(10);
        (Self { folder: folder.path().into(), filter, rounds: 3, round_time }, folder)
    }

    pub(crate) fn wants(&self, cell: &Cell) -> bool {
        self.filter.is_match(cell.to_string().as_bytes())
    }

    /// A folder that is removed when it is dropped. The system's temporary one may be in memory.
    pub(crate) fn scratch_folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.folder)?)
    }

    /// Saves a file beside the report.
    pub(crate) fn save(&self, name: &str, text: &str) -> Result {
        Ok(fs::write(self.folder.join(name), text)?)
    }

    /// Saves the figure at once, so that a run that is cut short keeps what it has measured.
    pub(crate) fn record(&self, figure: &Figure) -> Result {
        eprintln!("{}: {figure}", figure.cell);
        let mut file = File::options().create(true).append(true).open(self.figures_path())?;
        Ok(writeln!(file, "{}", serde_json::to_string(figure)?)?)
    }

    /// Records a figure that is measured once and not beside another.
    pub(crate) fn record_once(&self, cell: Cell, cost: Cost) -> Result {
        self.record(&Figure { ran_on: cell.threads, cell, rounds: vec![cost] })
    }

    pub(crate) fn figures(&self) -> Result<Vec<Figure>> {
        if !self.figures_path().try_exists()? {
            let filter = &self.filter;
            return Err(format!(
                "nothing was measured; the filter `{filter}` must match a name such as \
                 `tell-200/2-workers/kameo`"
            )
            .into());
        }
        let lines = fs::read_to_string(self.figures_path())?;
        lines.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// Runs a program's `main` on the settings in the environment, and prints its error.
    pub fn main(program: impl FnOnce(&Self) -> Result) -> ExitCode {
        match Self::from_env().and_then(|run| program(&run)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            }
        }
    }

    fn figures_path(&self) -> PathBuf {
        self.folder.join("figures.jsonl")
    }
}

pub(crate) fn setting(name: &str) -> Result<String> {
    env::var(name).map_err(|error| format!("{name}: {error}; scripts/bench sets it").into())
}

fn positive(name: &str) -> Result<u16> {
    match setting(name)?.parse() {
        Ok(number @ 1..) => Ok(number),
        _ => Err(format!("{name} must be a whole number from 1 to {}", u16::MAX).into()),
    }
}
