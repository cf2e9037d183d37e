//! Describing a simulation, and running its seeds.

use std::{
    env, fmt,
    ops::RangeInclusive,
    rc::Rc,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use actors_cluster::Cluster;
use actors_grains::{MemoryStore, SiloBuilder, Store};
use tokio::runtime::{Builder, Handle};

use crate::{
    Faults, Run,
    history::millis,
    process::{Steps, monitored},
    report::report,
    scheduler::{Setup, run_seed},
};

const MOST_SILOS: usize = 100;
/// How often, in real time, a step that has not ended is looked at.
const PROBE_INTERVAL: Duration = Duration::from_secs(3);

/// A simulated cluster, and the faults that it suffers. [`check`](Self::check) runs a test on it, once for each seed.
///
/// The [crate's page](crate) has an example.
#[must_use = "a simulation runs nothing until `check` is called"]
pub struct Sim<'a> {
    seeds: u64,
    setup: Setup<'a>,
}

impl<'a> Sim<'a> {
    /// A simulation with 100 seeds, no silos yet, and no faults.
    pub fn new() -> Self {
        let setup = Setup {
            silos: Vec::new(),
            cluster: Rc::new(|cluster| cluster),
            open_store: Box::new(|_| Arc::new(MemoryStore::new())),
            faults: Faults::none(),
            time_limit: millis(Duration::from_secs(3600)),
            allows_panics: false,
        };
        Self { seeds: 100, setup }
    }

    /// Sets how many runs there are. Their seeds count up from 0.
    ///
    /// The environment variable `ACTORS_SEED` overrides this, with one seed (`17`) or a range (`0..100000`).
    pub fn seeds(self, count: u64) -> Self {
        Self { seeds: count, ..self }
    }

    /// Adds silos. `configure` registers their grain types, and is called each time that one of them starts.
    ///
    /// Call this again for silos with other types or settings. The simulation gives each its store and its cluster.
    ///
    /// # Panics
    ///
    /// If that makes more than 100 silos.
    #[track_caller]
    pub fn silos(
        mut self,
        count: usize,
        configure: impl Fn(SiloBuilder) -> SiloBuilder + 'a,
    ) -> Self {
        let total = self.setup.silos.len().saturating_add(count);
        assert!(total <= MOST_SILOS, "a simulation has at most {MOST_SILOS} silos, not {total}");
        self.setup.silos.resize(total, Rc::new(configure));
        self
    }

    /// Sets the faults that happen by chance, from the start of the test until it calls [`Run::heal`].
    pub fn faults(mut self, faults: Faults) -> Self {
        self.setup.faults = faults;
        self
    }

    /// Sets the cluster's timings or placement, for every silo and for the test. Addresses and TLS are ignored.
    pub fn cluster(mut self, configure: impl Fn(Cluster) -> Cluster + 'a) -> Self {
        self.setup.cluster = Rc::new(configure);
        self
    }

    /// Puts another store in the place of a [`MemoryStore`]. `open` is called for each run, and must give an empty
    /// one, or one with the same contents each time.
    ///
    /// The store works in real time, on one call at a time, so it need not be one that silos can share.
    pub fn store<S: Store>(mut self, open: impl AsyncFn() -> S + 'a) -> Self {
        self.setup.open_store = Box::new(move |runtime| Arc::new(runtime.block_on(open())));
        self
    }

    /// Sets the simulated time after which a run fails, as one that hangs. The default is one hour.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.setup.time_limit = millis(limit);
        self
    }

    /// Lets the silos' handlers and tasks panic, and be dealt with as in production. Only the history shows it.
    ///
    /// By default any panic fails the run, so that an `assert!` in a handler is not taken for a failed call.
    pub fn allow_panics(mut self) -> Self {
        self.setup.allows_panics = true;
        self
    }

    /// Runs `test` once for each seed, each time on a new cluster with an empty store.
    ///
    /// # Panics
    ///
    /// At the first seed that fails, with that seed and the last turns, commits and faults. The seed is first run
    /// once more, to see whether it repeats.
    ///
    /// Also if there are no silos or seeds, or if this is called in a Tokio runtime: use a plain `#[test]`.
    #[track_caller]
    pub fn check(self, mut test: impl AsyncFnMut(Run)) {
        assert!(
            Handle::try_current().is_err(),
            "a simulation makes its own runtimes, so call `check` from a `#[test]`, not a `#[tokio::test]`"
        );
        assert!(!self.setup.silos.is_empty(), "a simulation needs a silo: add `.silos(3, ..)`");
        assert!(self.seeds > 0, "a simulation needs at least one seed");
        let chosen = env::var_os("ACTORS_SEED").unwrap_or_default();
        let chosen = match parse_seeds(&chosen.to_string_lossy()) {
            Ok(chosen) => chosen,
            Err(error) => panic!("ACTORS_SEED={chosen:?} {error}"),
        };
        let is_replay = chosen.as_ref().is_some_and(|seeds| seeds.start() == seeds.end());
        let io =
            Builder::new_current_thread().enable_all().build().expect("a runtime can be built");
        let steps = Arc::<Steps>::default();
        let failure = monitored(&steps, PROBE_INTERVAL, || {
            chosen.unwrap_or(0..=self.seeds - 1).find_map(|seed| {
                steps.seed.store(seed, SeqCst);
                let mut run =
                    |again| run_seed(&self.setup, (&io, &steps), (seed, again), &mut test);
                let first = Some(run(false)).filter(|first| first.failure.is_some())?;
                Some(report(seed, &first, &run(true), is_replay))
            })
        });
        if let Some(report) = failure {
            panic!("{report}");
        }
    }
}

/// `None` if the text is blank.
fn parse_seeds(text: &str) -> Result<Option<RangeInclusive<u64>>, &'static str> {
    let number = |text: &str| {
        let number = text.trim().replace('_', "").parse::<u64>();
        number.map_err(|_| "is neither a seed, such as 17, nor a range, such as 0..500")
    };
    let (first, last) = match (text.split_once("..="), text.split_once("..")) {
        _ if text.trim().is_empty() => return Ok(None),
        (Some((first, last)), _) => (number(first)?, Some(number(last)?)),
        (_, Some((first, end))) => (number(first)?, number(end)?.checked_sub(1)),
        _ => (number(text)?, Some(number(text)?)),
    };
    let last = last.filter(|last| first <= *last).ok_or("is an empty range")?;
    Ok(Some(first..=last))
}

impl Default for Sim<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Sim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Sim");
        out.field("seeds", &self.seeds).field("silos", &self.setup.silos.len());
        out.field("faults", &self.setup.faults).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::parse_seeds;

    #[test]
    fn seeds_are_read_as_people_type_them() {
        let good = [("17", 17..=17), (" 0..1_000 ", 0..=999), ("3 ..= 5", 3..=5), ("4..5", 4..=4)];
        for (text, seeds) in good {
            assert_eq!(parse_seeds(text), Ok(Some(seeds)));
        }
        assert_eq!(parse_seeds(" "), Ok(None));
        for text in ["seed 17", "-1", "1..", "18446744073709551616"] {
            assert!(parse_seeds(text).unwrap_err().contains("such as 17"), "{text}");
        }
        for text in ["0..0", "5..3"] {
            assert_eq!(parse_seeds(text), Err("is an empty range"));
        }
    }
}
