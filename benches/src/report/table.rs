//! The tables: one for each set of contenders, with a row for each workload and runtime.

use super::find;
use crate::{
    figure::Figure,
    frameworks::{Framework, Ours},
    stage::Threads,
};

const ONE_THREAD_NOTE: &str =
    "\n† A one-thread figure, which the chart and the targets for two workers leave out.\n";

pub(super) fn render(figures: &[Figure]) -> String {
    let mut groups: Vec<(Vec<&str>, Vec<&str>)> = Vec::new();
    for workload in distinct(figures.iter().map(|figure| figure.cell.workload.as_str())) {
        let peers = peers_in(figures, workload);
        match groups.iter_mut().find(|(others, _)| *others == peers) {
            Some((_, workloads)) => workloads.push(workload),
            None => groups.push((peers, vec![workload])),
        }
    }
    let tables = groups.iter().map(|(peers, workloads)| table(figures, workloads, peers));
    tables.collect::<Vec<_>>().join("\n")
}

/// In one order for the whole run, so that equal sets are equal lists.
fn peers_in<'a>(figures: &'a [Figure], workload: &str) -> Vec<&'a str> {
    let took_part =
        |name| Threads::ALL.iter().any(|&on| find(figures, workload, on, name).is_some());
    let mut peers = distinct(figures.iter().map(|figure| figure.cell.contender.as_str()));
    peers.retain(|&name| name != Ours::NAME && took_part(name));
    peers
}

fn table(figures: &[Figure], workloads: &[&str], peers: &[&str]) -> String {
    let mut table = line(&[&["Workload", "Runtime", Ours::NAME], peers].concat());
    table += &line(&[vec!["---"; 2], vec!["---:"; 1 + peers.len()]].concat());
    for &workload in workloads {
        for threads in Threads::ALL {
            let ours = find(figures, workload, threads, Ours::NAME);
            let theirs: Vec<_> =
                peers.iter().map(|peer| find(figures, workload, threads, peer)).collect();
            if ours.is_none() && theirs.iter().all(Option::is_none) {
                continue;
            }
            let mut row = vec![workload.to_owned(), threads.to_string(), compare(None, ours)];
            row.extend(theirs.into_iter().map(|peer| compare(ours, peer)));
            table += &line(&row);
        }
    }
    if table.contains('†') {
        table += ONE_THREAD_NOTE;
    }
    table
}

/// `figure` as a ratio to `base`, or in its own unit where there is no ratio to take.
fn compare(base: Option<&Figure>, figure: Option<&Figure>) -> String {
    let Some(figure) = figure else { return String::new() };
    let has_amount = |figure: &Figure| figure.median().amount().is_finite();
    let mark = if figure.uses_its_runtime() { "" } else { " †" };
    match base {
        Some(base) if has_amount(base) && has_amount(figure) => {
            format!("{}{mark}", figure.ratio_to(base))
        }
        _ => format!("{figure}{mark}"),
    }
}

pub(super) fn line(cells: &[impl std::borrow::Borrow<str>]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// The names in the order of their first appearance.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(&name) {
            seen.push(name);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::{super::fixtures::*, ONE_THREAD_NOTE, render};
    use crate::figure::Cost::*;

    #[test]
    fn ratios_are_taken_within_a_round_and_a_one_thread_figure_is_marked() {
        let table = render(&ring());
        let row = "| ring | 2-workers | 20.0 ns (50.00 M/s) ±75% \
                   | 0.50× ±0% † | 3.00× ±0% | 4.00× ±0% | 2.00× ±10% |\n";
        assert!(table.ends_with(&format!("{row}{ONE_THREAD_NOTE}")), "{table}");
    }

    #[test]
    fn workloads_with_the_same_peers_share_a_table_of_ratios_to_ours() {
        let figures = on_one_thread(&[
            ("tell", "ours", NanosPerOperation(20.0)),
            ("tell", "actix", NanosPerOperation(50.0)),
            ("tell", "xtra", NanosPerOperation(10.0)),
            ("heap-fresh", "actix", Bytes(730.0)),
            ("quiet-p99", "ours", LatencyNanos(2e6)),
            ("quiet-p99", "xtra", Starved),
            ("quiet-p99", "actix", LatencyNanos(4e6)),
        ]);
        assert_eq!(
            render(&figures),
            "| Workload | Runtime | ours | actix | xtra |\n\
             | --- | --- | ---: | ---: | ---: |\n\
             | tell | 1-thread | 20.0 ns (50.00 M/s) | 2.50× | 0.50× |\n\
             | quiet-p99 | 1-thread | 2.0 ms | 2.00× | starved |\n\
             \n\
             | Workload | Runtime | ours | actix |\n\
             | --- | --- | ---: | ---: |\n\
             | heap-fresh | 1-thread |  | 730 B |\n"
        );
    }
}
