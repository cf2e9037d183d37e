//! The project's performance targets, and whether a run meets them.

use std::fmt;

use super::{FRAMEWORKS, find, table::line};
use crate::{
    figure::{Cost, Figure},
    frameworks::{Actix, Framework, Kameo, Loop, LoopWithTimeout, Ours, Ractor, Xtra},
    stage::Threads,
};

const EVERY_PEER: &[&str] =
    &[Actix::NAME, Kameo::NAME, Ractor::NAME, Xtra::NAME, Loop::NAME, LoopWithTimeout::NAME];
const UNBATCHED: &[&str] = &["one-transaction"];
const FASTEST: Goal = Goal::Lead { by: 1.0, over: FRAMEWORKS };

/// Each goal holds for each of its workloads, on every runtime that the workload runs on.
const TARGETS: &[(&[&str], Goal)] = &[
    (&["tell", "tell-200"], Goal::Lead { by: 1.5, over: FRAMEWORKS }),
    (&["contention-tell"], Goal::Lead { by: 2.0, over: &["tokio-mutex"] }),
    (&["ask"], Goal::Lead { by: 1.2, over: FRAMEWORKS }),
    (&["ask-200", "spawn"], FASTEST),
    (&["ping-pong", "ring", "fork-join", "bank", "ask-async", "tell-1kb"], FASTEST),
    (&["million-spawn", "million-ask", "million-memory"], FASTEST),
    (
        &["growth-actors", "growth-senders", "growth-queued"],
        Goal::Within { times: 1.2, of: "usual-size" },
    ),
    (
        &["growth-hub", "growth-subscribers", "growth-workers", "growth-reminders"],
        Goal::Within { times: 2.0, of: "usual-size" },
    ),
    (&["growth-state"], Goal::Within { times: 1.2, of: "sync-handler" }),
    (&["growth-stopped"], Goal::AtMost(Cost::Bytes(50.0))),
    // The hundredth is for what is allocated once in many calls, such as room in a queue.
    (&["allocations-tell"], Goal::AtMost(Cost::AllocationsPerOperation(0.01))),
    (&["allocations-ask"], Goal::AtMost(Cost::AllocationsPerOperation(1.01))),
    (&["tell", "tell-200"], Goal::Lead { by: 1.5, over: &[Loop::NAME] }),
    (&["ask", "ask-200"], Goal::Lead { by: 1.0, over: &[LoopWithTimeout::NAME] }),
    (&["heap-fresh", "heap-burst"], Goal::AtMost(Cost::Bytes(600.0))),
    (&["pool"], Goal::Lead { by: 1.7, over: &["one-worker"] }),
    (&["quiet-p99"], Goal::Lead { by: 2.0, over: EVERY_PEER }),
    (&["grain-read"], Goal::Within { times: 2.5, of: "plain-ask" }),
    (&["write-cold-sqlite", "write-warm-sqlite"], Goal::Lead { by: 3.0, over: UNBATCHED }),
    (&["write-cold-postgres", "write-warm-postgres"], Goal::Lead { by: 3.0, over: UNBATCHED }),
    (&["write-hot-sqlite", "write-hot-postgres"], Goal::Lead { by: 20.0, over: UNBATCHED }),
    (&["resident-5000000"], Goal::Within { times: 1.2, of: "tenth-of-the-keys" }),
    (&["remote-ask-200"], Goal::Lead { by: 4.0, over: &["tonic"] }),
    (&["remote-ask"], Goal::Within { times: 1.5, of: "tls-echo" }),
    (&["crash-recovery"], Goal::AtMost(Cost::LatencyNanos(15e9))),
];

/// What is known about why a workload misses a target. It is printed only beside a miss.
fn known_cause(workload: &str, goal: &Goal) -> &'static str {
    let against_frameworks = matches!(goal, Goal::Lead { over: FRAMEWORKS, .. });
    match workload {
        "tell-200" | "growth-senders" => "waking the senders that wait for room",
        "ask" | "ask-200" | "ask-async" | "bank" if against_frameworks => {
            "in part, our asks have a deadline and theirs have none"
        }
        "spawn" | "ping-pong" | "ring" | "fork-join" | "million-spawn" | "million-ask" => {
            "in part, actix stays on one thread even on 2 workers"
        }
        "allocations-tell" => "the mailbox allocates room as it fills",
        "heap-fresh" | "heap-burst" => "an actor takes several allocations",
        _ => "not known",
    }
}

enum Goal {
    /// The best of the peers costs at least `by` times what we do.
    Lead {
        by: f64,
        over: &'static [&'static str],
    },
    /// We cost at most `times` what the peer does.
    Within {
        times: f64,
        of: &'static str,
    },
    AtMost(Cost),
}

impl Goal {
    /// Whether the goal is met, and the figure that decides it. `None` if a peer was not measured.
    fn judge(&self, ours: Cost, peer: impl Fn(&str) -> Option<Cost>) -> Option<(bool, String)> {
        match *self {
            Self::AtMost(limit) => Some((ours.amount() <= limit.amount(), ours.to_string())),
            Self::Within { times, of } => {
                let ratio = ours.amount() / peer(of)?.amount();
                Some((ratio <= times, format!("{ratio:.2} times")))
            }
            Self::Lead { by, over } => {
                let peers: Option<Vec<_>> =
                    over.iter().map(|&name| Some((name, peer(name)?.amount()))).collect();
                let (name, best) = peers?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
                let ratio = best / ours.amount();
                Some((ratio >= by, format!("{ratio:.2}× against {name}")))
            }
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lead { by, over: FRAMEWORKS } => {
                write!(f, "at least {by}× against each framework")
            }
            Self::Lead { by, over } => write!(f, "at least {by}× against {}", over.join(", ")),
            Self::Within { times, of } => write!(f, "at most {times} times the cost of {of}"),
            Self::AtMost(limit) => write!(f, "at most {limit}"),
        }
    }
}

/// One table, with a row for each target whose workload was run on our side. Empty if none was.
pub(super) fn render(figures: &[Figure]) -> String {
    let rows: String = TARGETS
        .iter()
        .flat_map(|(workloads, goal)| workloads.iter().map(move |workload| (workload, goal)))
        .filter_map(|(workload, goal)| row(figures, workload, goal))
        .collect();
    if rows.is_empty() {
        return rows;
    }
    let mut header = vec!["Workload".to_owned(), "Target".to_owned()];
    header.extend(Threads::ALL.map(|threads| threads.to_string()));
    header.push("Why it is missed".to_owned());
    format!("### Targets\n\n{}{}{rows}", line(&header), line(&vec!["---"; header.len()]))
}

/// `None` if our side was not run on any runtime.
fn row(figures: &[Figure], workload: &str, goal: &Goal) -> Option<String> {
    let mut cause = "";
    let verdicts = Threads::ALL.map(|threads| {
        let cost = |contender: &str| find(figures, workload, threads, contender);
        Some(match goal.judge(cost(Ours::NAME)?, cost) {
            Some((true, measured)) => format!("met: {measured}"),
            Some((false, measured)) => {
                cause = known_cause(workload, goal);
                format!("MISSED: {measured}")
            }
            None => "not judged: a peer was not run".to_owned(),
        })
    });
    if verdicts.iter().all(Option::is_none) {
        return None;
    }
    let mut cells = vec![workload.to_owned(), goal.to_string()];
    cells.extend(verdicts.map(Option::unwrap_or_default));
    cells.push(cause.to_owned());
    Some(line(&cells))
}

#[cfg(test)]
mod tests {
    use super::{super::on_one_thread, Cost::*, *};
    use crate::figure::Cell;

    fn verdicts(costs: &[(&str, &str, Cost)]) -> Vec<String> {
        let table = render(&on_one_thread(costs));
        let cells = table.split('|').filter_map(|cell| cell.split_once(':'));
        cells.map(|(verdict, _)| verdict.trim().to_owned()).collect()
    }

    #[test]
    fn a_row_has_a_verdict_for_each_runtime_and_a_cause_only_beside_a_miss() {
        let mut figures = on_one_thread(&[
            ("heap-fresh", "ours", Bytes(590.0)),
            ("heap-burst", "ours", Bytes(500.0)),
        ]);
        let cell = Cell::new("heap-fresh", Threads::Two, "ours");
        figures.push(Figure { cell, cost: Bytes(610.0) });
        assert_eq!(
            render(&figures),
            "### Targets\n\n\
             | Workload | Target | 1-thread | 2-workers | Why it is missed |\n\
             | --- | --- | --- | --- | --- |\n\
             | heap-fresh | at most 600 B | met: 590 B | MISSED: 610 B \
             | an actor takes several allocations |\n\
             | heap-burst | at most 600 B | met: 500 B |  |  |\n"
        );
    }

    #[test]
    fn a_run_without_targets_has_no_table() {
        assert_eq!(render(&on_one_thread(&[("heap-fresh", "actix", Bytes(730.0))])), "");
    }

    #[test]
    fn the_best_peer_decides_a_lead() {
        let mut costs = vec![("tell", "ours", NanosPerOperation(20.0))];
        costs.extend(EVERY_PEER.iter().map(|&peer| ("tell", peer, NanosPerOperation(30.0))));
        assert_eq!(verdicts(&costs), ["met", "met"]);
        costs[2].2 = NanosPerOperation(29.0);
        assert_eq!(verdicts(&costs), ["MISSED", "met"]);
    }

    #[test]
    fn a_lead_is_not_judged_while_a_peer_is_missing() {
        let costs =
            [("tell", "ours", NanosPerOperation(1.0)), ("tell", "xtra", NanosPerOperation(9.0))];
        assert_eq!(verdicts(&costs), ["not judged", "not judged"]);
    }

    #[test]
    fn starving_misses_the_target_even_if_every_peer_starves() {
        let mut costs = vec![("quiet-p99", "ours", Starved)];
        costs.extend(EVERY_PEER.iter().map(|&peer| ("quiet-p99", peer, Starved)));
        assert_eq!(verdicts(&costs), ["MISSED"]);
    }

    #[test]
    fn a_cost_may_exceed_its_base_by_the_stated_factor_and_no_more() {
        let against_100 = |ours| {
            verdicts(&[
                ("grain-read", "ours", NanosPerOperation(ours)),
                ("grain-read", "plain-ask", NanosPerOperation(100.0)),
            ])
        };
        assert_eq!([against_100(250.0), against_100(251.0)], [["met"], ["MISSED"]]);
    }

    #[test]
    fn a_limit_is_met_up_to_and_including_its_value() {
        let costs = [("heap-fresh", "ours", Bytes(600.0)), ("heap-burst", "ours", Bytes(601.0))];
        assert_eq!(verdicts(&costs), ["met", "MISSED"]);
    }
}
