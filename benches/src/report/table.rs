//! The tables: one for each set of contenders, with a row for each workload and runtime.

use super::find;
use crate::{
    figure::{Cost, Figure},
    frameworks::{Framework, Ours},
    stage::Threads,
};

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
    table
}

/// `cost` as a ratio to `base`, or in its own unit where there is no ratio to take.
fn compare(base: Option<Cost>, cost: Option<Cost>) -> String {
    match (base, cost) {
        (_, None) => String::new(),
        (None | Some(Cost::Starved | Cost::TooLarge), Some(cost))
        | (_, Some(cost @ (Cost::Starved | Cost::TooLarge))) => cost.to_string(),
        (Some(base), Some(cost)) => match cost.amount() / base.amount() {
            ratio @ ..0.01 => format!("{ratio:.4}×"),
            ratio => format!("{ratio:.2}×"),
        },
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
    use super::{super::on_one_thread, Cost::*, render};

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
