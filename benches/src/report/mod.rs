//! A run's figures as Markdown: tables of ratios, then the targets, under a chart.

mod chart;
mod table;
mod targets;

use crate::{
    figure::{Cell, Figure},
    frameworks::{Actix, Framework, Kameo, Ractor, Xtra},
    run::{Result, Run},
    stage::Threads,
    statistics::Quartiles,
};

const FRAMEWORKS: &[&str] = &[Actix::NAME, Kameo::NAME, Ractor::NAME, Xtra::NAME];
const CHART: &str = "benchmarks.svg";

/// Renders what `run` has recorded, and saves the chart that the text links to in the run's folder.
///
/// # Errors
///
/// If it has recorded nothing, its figures cannot be read, or the chart cannot be saved.
pub fn render(run: &Run) -> Result<String> {
    let figures = run.figures()?;
    let mut image = String::new();
    if let Some(chart) = chart::render(&figures)? {
        run.save(CHART, &chart)?;
        image = format!("![Our ratio to the best other framework in each workload]({CHART})\n\n");
    }
    Ok(format!(
        "{image}Under `ours` is our median cost. Under a peer is the median of its cost divided by \
         ours in the same round, so above 1 we win.\n\
         `±` is half the interquartile range. Most rows have {} rounds of about {:?} for each \
         contender.\n\n{}\n{}",
        run.rounds,
        run.round_time,
        table::render(&figures),
        targets::render(&figures),
    ))
}

fn find<'a>(
    figures: &'a [Figure],
    workload: &str,
    threads: Threads,
    contender: &str,
) -> Option<&'a Figure> {
    let cell = Cell::new(workload, threads, contender);
    figures.iter().find(|figure| figure.cell == cell)
}

/// The peer with the lowest ratio to `ours`, of those that use the row's runtime.
fn best_peer<'a>(
    ours: &Figure,
    peers: impl IntoIterator<Item = &'a Figure>,
) -> Option<(&'a str, Quartiles)> {
    let peers = peers.into_iter().filter(|peer| peer.uses_its_runtime());
    let ratios = peers.map(|peer| (peer.cell.contender.as_str(), peer.ratio_to(ours)));
    ratios.min_by(|a, b| a.1.median.total_cmp(&b.1.median))
}

#[cfg(test)]
mod fixtures {
    use super::*;
    use crate::figure::Cost;

    pub(super) fn on_one_thread(costs: &[(&str, &str, Cost)]) -> Vec<Figure> {
        let figure = |&(workload, contender, cost)| Figure {
            cell: Cell::new(workload, Threads::One, contender),
            ran_on: Threads::One,
            rounds: vec![cost],
        };
        costs.iter().map(figure).collect()
    }

    /// Three rounds on two workers, in which only actix beats us, from one thread.
    pub(super) fn ring() -> Vec<Figure> {
        let figure = |contender, ran_on, nanos: [f64; 3]| Figure {
            cell: Cell::new("ring", Threads::Two, contender),
            ran_on,
            rounds: nanos.map(Cost::NanosPerOperation).into(),
        };
        vec![
            figure("ours", Threads::Two, [10.0, 20.0, 40.0]),
            figure("actix", Threads::One, [5.0, 10.0, 20.0]),
            figure("kameo", Threads::Two, [30.0, 60.0, 120.0]),
            figure("ractor", Threads::Two, [40.0, 80.0, 160.0]),
            figure("xtra", Threads::Two, [20.0, 44.0, 72.0]),
        ]
    }
}
