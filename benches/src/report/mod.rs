//! A run's figures as Markdown: tables of ratios, then the targets.

mod table;
mod targets;

use crate::{
    figure::{Cell, Cost, Figure},
    run::{Result, Run},
    stage::Threads,
};

/// Renders what `run` has recorded.
///
/// # Errors
///
/// If it has recorded nothing, or its figures cannot be read.
pub fn render(run: &Run) -> Result<String> {
    let figures = run.figures()?;
    Ok(format!(
        "A ratio is the peer's cost divided by ours, so above 1 we win. \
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
