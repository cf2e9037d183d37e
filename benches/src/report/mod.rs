//! A run's figures as Markdown: tables of ratios, then the targets, under a chart.

mod chart;
mod table;
mod targets;

use crate::{
    figure::{Cell, Cost, Figure},
    frameworks::{Actix, Framework, Kameo, Ractor, Xtra},
    run::{Result, Run},
    stage::Threads,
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
        "{image}A ratio is the peer's cost divided by ours, so above 1 we win. \
         Criterion warmed up for {:?} and measured for {:?} a cell.\n\n{}\n{}",
        run.warm_up,
        run.measurement,
        table::render(&figures),
        targets::render(&figures),
    ))
}

fn find(figures: &[Figure], workload: &str, threads: Threads, contender: &str) -> Option<Cost> {
    let cell = Cell::new(workload, threads, contender);
    figures.iter().find(|figure| figure.cell == cell).map(|figure| figure.cost)
}

#[cfg(test)]
fn on_one_thread(costs: &[(&str, &str, Cost)]) -> Vec<Figure> {
    let figure = |&(workload, contender, cost)| Figure {
        cell: Cell::new(workload, Threads::One, contender),
        cost,
    };
    costs.iter().map(figure).collect()
}
