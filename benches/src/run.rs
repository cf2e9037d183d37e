//! One run of the benchmarks: its settings, and the folder where its figures collect.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use regex::bytes::{Regex, RegexBuilder};
use tempfile::TempDir;

use crate::figure::{Cell, Cost, Figure};

/// The outcome of a step whose error is only ever printed.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SAMPLES: usize = 10;

/// The settings and the results of one run, which spans several programs.
#[derive(Debug)]
pub struct Run {
    folder: PathBuf,
    filter: Regex,
    pub(crate) warm_up: Duration,
    pub(crate) measurement: Duration,
}

impl Run {
    /// Reads `BENCH_DIR`, `BENCH_FILTER`, `BENCH_WARM_UP_MS` and `BENCH_MEASURE_MS`.
    fn from_env() -> Result<Self> {
        let filter = RegexBuilder::new(&setting("BENCH_FILTER")?).unicode(false).build();
        Ok(Self {
            folder: setting("BENCH_DIR")?.into(),
            filter: filter.map_err(|error| format!("bad filter: {error}"))?,
            warm_up: millis("BENCH_WARM_UP_MS")?,
            measurement: millis("BENCH_MEASURE_MS")?,
        })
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
    pub(crate) fn record(&self, cell: Cell, cost: Cost) -> Result {
        eprintln!("{cell}: {cost}");
        let mut file = File::options().create(true).append(true).open(self.figures_path())?;
        Ok(writeln!(file, "{}", serde_json::to_string(&Figure { cell, cost })?)?)
    }

    /// Has criterion sample `routine`, and records the median cost of one operation.
    ///
    /// `routine` runs the given number of iterations, each of `operations`, and times itself.
    pub(crate) fn sample(
        &self,
        cell: Cell,
        operations: u64,
        mut routine: impl FnMut(u64) -> Duration,
    ) -> Result {
        if !self.wants(&cell) {
            return Ok(());
        }
        let output = self.folder.join("criterion");
        let mut criterion = Criterion::default()
            .output_directory(&output)
            .without_plots()
            .sample_size(SAMPLES)
            .nresamples(2_000)
            .warm_up_time(self.warm_up)
            .measurement_time(self.measurement);
        criterion
            .benchmark_group(&cell.workload)
            .sampling_mode(SamplingMode::Flat)
            .throughput(Throughput::Elements(operations))
            .bench_function(BenchmarkId::new(cell.threads.to_string(), &cell.contender), |b| {
                b.iter_custom(&mut routine);
            });

        let estimates = fs::read(output.join(cell.to_string()).join("new/estimates.json"))?;
        let estimates: serde_json::Value = serde_json::from_slice(&estimates)?;
        let median =
            estimates["median"]["point_estimate"].as_f64().ok_or("criterion saved no median")?;
        self.record(cell, Cost::NanosPerOperation(median / operations as f64))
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

fn millis(name: &str) -> Result<Duration> {
    match setting(name)?.parse() {
        Ok(millis @ 1..) => Ok(Duration::from_millis(millis)),
        _ => Err(format!("{name} must be a whole number of milliseconds, at least 1").into()),
    }
}
