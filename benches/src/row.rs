//! Measures the contenders of one row in interleaved rounds.
//!
//! The speed of a shared machine drifts within seconds. Short runs side by side meet nearly the same
//! machine, so their ratio is much steadier than either time.

use std::time::{Duration, Instant};

use crate::{
    figure::{Cell, Cost, Figure},
    run::{Result, Run},
    stage::Threads,
};

/// A contender that has taken this long in all is left out of the remaining rounds.
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// A workload on one runtime. A contender that the run's filter leaves out is never called.
pub(crate) struct Row<'a> {
    run: &'a Run,
    names: Vec<&'a str>,
    threads: Threads,
    rounds: usize,
    on_one_thread: Option<&'a str>,
    contenders: Vec<Contender<'a>>,
}

struct Contender<'a> {
    /// One for each of the row's names.
    figures: Vec<Figure>,
    round: Box<dyn FnMut() -> Result<Vec<Cost>> + 'a>,
    spent: Duration,
}

impl<'a> Row<'a> {
    pub(crate) fn new(run: &'a Run, name: &'a str, threads: Threads) -> Self {
        Self::several(run, &[name], threads)
    }

    /// For a workload that gives several figures at once. See [`Self::add_several`].
    pub(crate) fn several(run: &'a Run, names: &[&'a str], threads: Threads) -> Self {
        let (names, rounds) = (names.to_vec(), run.rounds);
        Self { run, names, threads, rounds, on_one_thread: None, contenders: Vec::new() }
    }

    /// For a workload that cannot be made short, or whose figure does not vary.
    pub(crate) fn max_rounds(self, rounds: usize) -> Self {
        Self { rounds: self.rounds.min(rounds), ..self }
    }

    /// Runs `contender` on one thread whatever the row's runtime, and has its figure say so.
    pub(crate) fn on_one_thread(self, contender: &'a str) -> Self {
        Self { on_one_thread: Some(contender), ..self }
    }

    pub(crate) fn wants(&self, contender: &str) -> bool {
        self.names.iter().any(|name| self.run.wants(&Cell::new(name, self.threads, contender)))
    }

    /// Adds a contender whose rounds are sized to last about the run's `round_time`, after a warm-up.
    ///
    /// `routine` runs the given number of iterations, each of `operations`, and times itself.
    pub(crate) fn add_timed(
        &mut self,
        contender: &str,
        operations: u64,
        mut routine: impl FnMut(Threads, u64) -> Duration + 'a,
    ) {
        let (round_time, mut iterations, mut is_warm) = (self.run.round_time, 1, false);
        self.add(contender, move |threads| {
            loop {
                let elapsed = routine(threads, iterations);
                let cost = Cost::time_each(elapsed, iterations * operations);
                // A run much shorter than a round predicts little, so it grows tenfold at most.
                let scale = round_time.div_duration_f64(elapsed).min(10.0);
                iterations = (iterations as f64 * scale).round().max(1.0) as u64;
                if is_warm {
                    return cost;
                }
                is_warm = elapsed >= round_time / 2;
            }
        });
    }

    /// Adds a contender that sets the size of a round itself.
    pub(crate) fn add(&mut self, contender: &str, mut round: impl FnMut(Threads) -> Cost + 'a) {
        self.add_several(contender, move |threads| Ok(vec![round(threads)]));
    }

    /// `round` gives a cost for each of the row's names.
    pub(crate) fn add_several(
        &mut self,
        contender: &str,
        mut round: impl FnMut(Threads) -> Result<Vec<Cost>> + 'a,
    ) {
        if !self.wants(contender) {
            return;
        }
        let ran_on =
            if self.on_one_thread == Some(contender) { Threads::One } else { self.threads };
        let cells = self.names.iter().map(|name| Cell::new(name, self.threads, contender));
        self.contenders.push(Contender {
            figures: cells.map(|cell| Figure { cell, ran_on, rounds: Vec::new() }).collect(),
            round: Box::new(move || round(ran_on)),
            spent: Duration::ZERO,
        });
    }

    /// Runs every contender once in each round, starting one further along each time, and records them.
    pub(crate) fn measure(mut self) -> Result {
        let count = self.contenders.len();
        for round in 0..self.rounds {
            for place in 0..count {
                self.contenders[(round + place) % count].run_round()?;
            }
        }
        let figures = self.contenders.into_iter().flat_map(|contender| contender.figures);
        figures.filter(|it| self.run.wants(&it.cell)).try_for_each(|it| self.run.record(&it))
    }
}

impl Contender<'_> {
    fn run_round(&mut self) -> Result {
        if self.spent < TIME_LIMIT {
            let start = Instant::now();
            for (figure, cost) in self.figures.iter_mut().zip((self.round)()?) {
                figure.rounds.push(cost);
            }
            self.spent += start.elapsed();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn the_selected_contenders_alternate_in_a_rotating_order() {
        let ((run, _folder), order) = (Run::in_temporary_folder("/[abc]$"), RefCell::new(vec![]));
        let mut row = Row::new(&run, "row", Threads::One);
        for contender in ["a", "b", "c", "d"] {
            let order = &order;
            row.add(contender, move |_| {
                order.borrow_mut().push(contender);
                Cost::Bytes(order.borrow().len() as f64)
            });
        }
        row.measure().unwrap();
        assert_eq!(order.borrow().concat(), "abcbcacab");
        assert_eq!(run.figures().unwrap()[0].rounds, [1.0, 6.0, 8.0].map(Cost::Bytes));
    }

    #[test]
    fn timed_rounds_fill_the_round_time_and_the_warm_up_is_not_recorded() {
        let ((run, _folder), mut sizes) = (Run::in_temporary_folder(""), Vec::new());
        let mut row = Row::new(&run, "row", Threads::One);
        row.add_timed("a", 10, |_, iterations| {
            sizes.push(iterations);
            Duration::from_micros(iterations * if sizes.len() == 1 { 500 } else { 50 })
        });
        row.measure().unwrap();
        assert_eq!(sizes, [1, 10, 100, 200, 200, 200]);
        assert_eq!(run.figures().unwrap()[0].rounds, [Cost::NanosPerOperation(5_000.0); 3]);
    }

    #[test]
    fn a_contender_on_one_thread_runs_there_and_its_figure_says_so() {
        let (run, _folder) = Run::in_temporary_folder("");
        let mut row = Row::new(&run, "row", Threads::Two).on_one_thread("b");
        for (contender, expected) in [("a", Threads::Two), ("b", Threads::One)] {
            row.add(contender, move |threads| {
                assert_eq!(threads, expected);
                Cost::Starved
            });
        }
        row.measure().unwrap();
        let figures = run.figures().unwrap();
        assert_eq!(Vec::from_iter(figures.iter().map(Figure::uses_its_runtime)), [true, false]);
    }
}
