//! One measured result and the cell of the table that it belongs in.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    stage::Threads,
    statistics::{Quartiles, percentile_by},
};

/// Names a measurement. A filter is matched against its `Display` form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell {
    pub(crate) workload: String,
    pub(crate) threads: Threads,
    pub(crate) contender: String,
}

impl Cell {
    pub(crate) fn new(workload: &str, threads: Threads, contender: &str) -> Self {
        Self { workload: workload.into(), threads, contender: contender.into() }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.workload, self.threads, self.contender)
    }
}

/// A cost: in every unit, less is better.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cost {
    NanosPerOperation(f64),
    LatencyNanos(f64),
    Bytes(f64),
    AllocationsPerOperation(f64),
    RowsPerOperation(f64),
    /// No reply came for as long as the workload was willing to wait.
    Starved,
    /// The workload was skipped, because it would have passed the run's memory cap.
    TooLarge,
}

impl Cost {
    pub(crate) fn time_each(time: Duration, operations: u64) -> Self {
        Self::NanosPerOperation(time.as_nanos() as f64 / operations as f64)
    }

    pub(crate) fn amount(self) -> f64 {
        match self {
            Self::NanosPerOperation(amount)
            | Self::LatencyNanos(amount)
            | Self::Bytes(amount)
            | Self::RowsPerOperation(amount)
            | Self::AllocationsPerOperation(amount) => amount,
            Self::Starved | Self::TooLarge => f64::INFINITY,
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NanosPerOperation(nanos) if nanos >= 1e4 => {
                write!(f, "{:.1} µs ({:.0}/s)", nanos / 1e3, 1e9 / nanos)
            }
            Self::NanosPerOperation(nanos) => write!(f, "{nanos:.1} ns ({:.2} M/s)", 1e3 / nanos),
            Self::LatencyNanos(nanos) if nanos >= 1e9 => write!(f, "{:.1} s", nanos / 1e9),
            Self::LatencyNanos(nanos) if nanos >= 1e6 => write!(f, "{:.1} ms", nanos / 1e6),
            Self::LatencyNanos(nanos) if nanos >= 1e3 => write!(f, "{:.1} µs", nanos / 1e3),
            Self::LatencyNanos(nanos) => write!(f, "{nanos:.0} ns"),
            Self::Bytes(bytes) if bytes >= 1e6 => write!(f, "{:.1} MB", bytes / 1e6),
            Self::Bytes(bytes) => write!(f, "{bytes:.0} B"),
            Self::AllocationsPerOperation(count) => write!(f, "{count:.3} allocations"),
            Self::RowsPerOperation(count) => write!(f, "{count:.1} rows"),
            Self::TooLarge => f.write_str("skipped: over the memory cap"),
            Self::Starved => f.write_str("starved"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Figure {
    pub(crate) cell: Cell,
    pub(crate) ran_on: Threads,
    /// In the order of the row's rounds, and never empty.
    pub(crate) rounds: Vec<Cost>,
}

impl Figure {
    pub(crate) fn median(&self) -> Cost {
        percentile_by(&mut self.rounds.clone(), 50, |a, b| a.amount().total_cmp(&b.amount()))
    }

    /// Of this cost divided by that of `base` in the same round.
    pub(crate) fn ratio_to(&self, base: &Self) -> Quartiles {
        Quartiles::of(self.rounds.iter().zip(&base.rounds).map(|(a, b)| a.amount() / b.amount()))
    }

    /// False for a one-thread figure in a row for two workers, which is shown but not judged.
    pub(crate) fn uses_its_runtime(&self) -> bool {
        self.ran_on == self.cell.threads
    }
}

/// The median and the spread.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quartiles = Quartiles::of(self.rounds.iter().map(|cost| cost.amount()));
        f.write_str(&quartiles.with_spread(self.median()))
    }
}
