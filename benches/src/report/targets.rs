//! The project's performance targets, and whether a run meets them.

use std::fmt;

use super::{FRAMEWORKS, best_peer, find, table::line};
use crate::{
    figure::{Cost, Figure},
    frameworks::{Actix, Framework, Kameo, Loop, LoopWithTimeout, Ours, Ractor, Xtra},
    stage::Threads,
};

const EVERY_PEER: &[&str] =
    &[Actix::NAME, Kameo::NAME, Ractor::NAME, Xtra::NAME, Loop::NAME, LoopWithTimeout::NAME];
const UNBATCHED: &[&str] = &["one-transaction"];
const PLAIN_SQL: &[&str] = &["sql-transaction"];
const ONE: &[Threads] = &[Threads::One];
const TWO: &[Threads] = &[Threads::Two];
const BOTH: &[Threads] = &Threads::ALL;

/// Against the best other framework.
const fn lead(by: f64) -> Goal {
    Goal::Lead { by, over: FRAMEWORKS }
}

/// Each goal holds for each of its workloads, on those of its runtimes that the workload runs on.
const TARGETS: &[(&[&str], &[Threads], Goal)] = &[
    (&["tell"], ONE, lead(1.3)),
    (&["tell"], TWO, lead(4.0)),
    (&["tell-200"], ONE, lead(2.0)),
    (&["tell-200"], TWO, lead(3.0)),
    (&["ask"], ONE, lead(0.85)),
    (&["ask"], TWO, lead(1.0)),
    (&["ask-200"], ONE, lead(0.7)),
    (&["ask-200"], TWO, lead(1.05)),
    (&["caller-runs-ask"], ONE, lead(3.0)),
    (&["caller-runs-ask"], TWO, lead(5.0)),
    (&["caller-runs-ask-200"], ONE, lead(2.5)),
    (&["caller-runs-ask-200"], TWO, lead(1.05)),
    (&["caller-runs-spawn"], ONE, lead(1.5)),
    (&["caller-runs-spawn"], TWO, lead(2.0)),
    (&["caller-runs-uncontended"], BOTH, Goal::Within { times: 2.0, of: "tokio-mutex" }),
    (&["caller-runs-contention"], ONE, Goal::Lead { by: 1.0, over: &["tokio-mutex"] }),
    (&["contention-tell"], BOTH, Goal::Lead { by: 2.0, over: &["tokio-mutex"] }),
    (
        &["spawn", "ping-pong", "ring", "fork-join", "bank", "ask-async", "tell-1kb"],
        BOTH,
        lead(1.0),
    ),
    (&["million-spawn", "million-ask", "million-memory"], BOTH, lead(1.0)),
    (&["growth-senders"], BOTH, Goal::Within { times: 1.3, of: "usual-size" }),
    (&["growth-actors", "growth-queued"], BOTH, Goal::Within { times: 1.2, of: "usual-size" }),
    (
        &["growth-hub", "growth-subscribers", "growth-workers", "growth-reminders"],
        BOTH,
        Goal::Within { times: 2.0, of: "usual-size" },
    ),
    (&["growth-state"], BOTH, Goal::Within { times: 1.2, of: "sync-handler" }),
    (&["growth-stopped"], BOTH, Goal::AtMost(Cost::Bytes(50.0))),
    // The hundredth is for what is allocated once in many calls, such as room in a queue.
    (&["allocations-tell"], BOTH, Goal::AtMost(Cost::AllocationsPerOperation(0.01))),
    (&["allocations-ask"], BOTH, Goal::AtMost(Cost::AllocationsPerOperation(1.01))),
    (&["tell", "tell-200"], BOTH, Goal::Lead { by: 1.5, over: &[Loop::NAME] }),
    (&["ask", "ask-200"], BOTH, Goal::Lead { by: 1.0, over: &[LoopWithTimeout::NAME] }),
    (&["heap-fresh-8b", "heap-fresh-16b", "heap-fresh-64b", "heap-fresh-256b"], BOTH, lead(1.0)),
    (&["heap-fresh-8b"], BOTH, Goal::AtMost(Cost::Bytes(500.0))),
    (&["heap-burst"], BOTH, Goal::AtMost(Cost::Bytes(600.0))),
    (&["pool"], TWO, Goal::Lead { by: 1.7, over: &["one-worker"] }),
    (&["quiet-p99"], ONE, Goal::Lead { by: 2.0, over: EVERY_PEER }),
    (&["quiet-p99"], ONE, Goal::AtMost(Cost::LatencyNanos(4.2e6))),
    (&["grain-read"], BOTH, Goal::Within { times: 2.5, of: "plain-ask" }),
    (&["write-cold-sqlite", "write-warm-sqlite"], TWO, Goal::Lead { by: 3.0, over: UNBATCHED }),
    (&["write-cold-postgres", "write-warm-postgres"], TWO, Goal::Lead { by: 3.0, over: UNBATCHED }),
    (&["write-hot-sqlite", "write-hot-postgres"], TWO, Goal::Lead { by: 20.0, over: UNBATCHED }),
    (&["write-one-sqlite"], BOTH, Goal::Within { times: 1.3, of: "bare-sqlite" }),
    (&["transfer-spread-sqlite"], TWO, Goal::Lead { by: 3.0, over: PLAIN_SQL }),
    (&["transfer-spread-postgres"], TWO, Goal::Lead { by: 1.0, over: PLAIN_SQL }),
    (
        &[
            "transfer-hot-payer-sqlite",
            "transfer-hot-payee-sqlite",
            "transfer-hot-payer-postgres",
            "transfer-hot-payee-postgres",
        ],
        TWO,
        Goal::Lead { by: 5.0, over: PLAIN_SQL },
    ),
    (&["transaction-spread-sqlite"], TWO, Goal::Lead { by: 2.5, over: PLAIN_SQL }),
    (&["transaction-spread-postgres"], TWO, Goal::Lead { by: 0.8, over: PLAIN_SQL }),
    (
        &["transaction-hot-sqlite", "transaction-hot-postgres"],
        TWO,
        Goal::Lead { by: 1.0, over: PLAIN_SQL },
    ),
    (&["once-sqlite", "once-postgres"], TWO, Goal::Within { times: 1.5, of: "plain-write" }),
    (
        &["table-append-sqlite", "table-append-postgres"],
        TWO,
        Goal::Within { times: 1.5, of: "empty-table" },
    ),
    (
        &["table-activate-sqlite", "table-activate-postgres", "table-memory"],
        TWO,
        Goal::Within { times: 1.2, of: "empty-table" },
    ),
    (&["resident-5000000"], TWO, Goal::Within { times: 1.2, of: "tenth-of-the-keys" }),
    (&["remote-ask-200"], BOTH, Goal::Lead { by: 4.0, over: &["tonic"] }),
    (&["remote-ask"], BOTH, Goal::Within { times: 1.5, of: "tls-echo" }),
    (&["crash-recovery"], TWO, Goal::AtMost(Cost::LatencyNanos(15e9))),
];

/// What is known about why these workloads miss a target. It is printed only beside a miss.
const CAUSES: &[(&[&str], &str)] = &[
    (
        &["ask", "ask-200", "ask-async", "bank"],
        "our asks have a deadline, which is a sixth of a plain ask's cost, and theirs have none",
    ),
    (
        &["tell", "tell-200", "contention-tell"],
        "each tell counts a handle up and down, and claims its place: three atomic writes",
    ),
    (&["growth-subscribers"], "probably the cache, which holds only the smaller size"),
    (
        &["write-one-sqlite"],
        "the commit runs on another thread so that it blocks no worker, and each write goes there and back",
    ),
    (
        &["once-sqlite", "once-postgres"],
        "a receipt is a second row in the commit, with a random place in one index and an entry in another",
    ),
    (&["allocations-tell"], "the mailbox allocates room as it fills"),
];

fn known_cause(workload: &str) -> &'static str {
    let known = CAUSES.iter().find(|(workloads, _)| workloads.contains(&workload));
    known.map_or("not known", |(_, cause)| cause)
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
    fn judge<'a>(
        &self,
        ours: &Figure,
        peer: impl Fn(&str) -> Option<&'a Figure>,
    ) -> Option<(bool, String)> {
        match *self {
            Self::AtMost(limit) => {
                Some((ours.median().amount() <= limit.amount(), ours.to_string()))
            }
            Self::Within { times, of } => {
                let ratio = ours.ratio_to(peer(of)?);
                let shown = ratio.with_spread(format_args!("{:.2} times", ratio.median));
                Some((ratio.median <= times, shown))
            }
            Self::Lead { by, over } => {
                let peers: Option<Vec<_>> = over.iter().map(|name| peer(name)).collect();
                let (name, ratio) = best_peer(ours, peers?)?;
                Some((ratio.median >= by, format!("{ratio} against {name}")))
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
        .flat_map(|(workloads, runtimes, goal)| {
            workloads.iter().filter_map(move |workload| row(figures, workload, runtimes, goal))
        })
        .collect();
    if rows.is_empty() {
        return rows;
    }
    let mut header = vec!["Workload".to_owned(), "Target".to_owned()];
    header.extend(Threads::ALL.map(|threads| threads.to_string()));
    header.push("Why it is missed".to_owned());
    format!("### Targets\n\n{}{}{rows}", line(&header), line(&vec!["---"; header.len()]))
}

/// `None` if our side was not run on any of `runtimes`.
fn row(figures: &[Figure], workload: &str, runtimes: &[Threads], goal: &Goal) -> Option<String> {
    let mut cause = "";
    let verdicts = Threads::ALL.map(|threads| {
        let figure = |contender: &str| find(figures, workload, threads, contender);
        let ours = figure(Ours::NAME).filter(|_| runtimes.contains(&threads))?;
        Some(match goal.judge(ours, figure) {
            Some((true, measured)) => format!("met: {measured}"),
            Some((false, measured)) => {
                cause = known_cause(workload);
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
    use super::{super::fixtures::*, Cost::*, *};
    use crate::figure::Cell;

    fn verdicts(costs: &[(&str, &str, Cost)]) -> Vec<String> {
        let table = render(&on_one_thread(costs));
        let runtime_cells = table.lines().flat_map(|row| row.split('|').skip(3).take(2));
        let cells = runtime_cells.filter_map(|cell| cell.split_once(':'));
        cells.map(|(verdict, _)| verdict.trim().to_owned()).collect()
    }

    #[test]
    fn a_row_has_a_verdict_for_each_runtime_and_a_cause_only_beside_a_miss() {
        let mut figures = on_one_thread(&[
            ("growth-stopped", "ours", Bytes(40.0)),
            ("heap-burst", "ours", Bytes(500.0)),
        ]);
        let cell = Cell::new("growth-stopped", Threads::Two, "ours");
        figures.push(Figure { cell, ran_on: Threads::Two, rounds: vec![Bytes(60.0)] });
        assert_eq!(
            render(&figures),
            format!(
                "### Targets\n\n\
                 | Workload | Target | 1-thread | 2-workers | Why it is missed |\n\
                 | --- | --- | --- | --- | --- |\n\
                 | growth-stopped | at most 50 B | met: 40 B | MISSED: 60 B | {} |\n\
                 | heap-burst | at most 600 B | met: 500 B |  |  |\n",
                known_cause("growth-stopped")
            )
        );
    }

    #[test]
    fn a_lead_on_two_workers_is_not_judged_against_a_one_thread_figure() {
        let table = render(&ring());
        assert!(table.contains("| met: 2.00× ±10% against xtra |"), "{table}");
    }

    #[test]
    fn a_run_without_targets_has_no_table() {
        assert_eq!(render(&on_one_thread(&[("heap-burst", "actix", Bytes(730.0))])), "");
    }

    #[test]
    fn the_best_peer_decides_a_lead() {
        let mut costs = vec![("tell", "ours", NanosPerOperation(20.0))];
        costs.extend(EVERY_PEER.iter().map(|&peer| ("tell", peer, NanosPerOperation(30.0))));
        assert_eq!(verdicts(&costs), ["met", "met"]);
        costs[2].2 = NanosPerOperation(25.0);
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
        assert_eq!(verdicts(&costs), ["MISSED", "MISSED"]);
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
        let costs = [("growth-stopped", "ours", Bytes(50.0)), ("heap-burst", "ours", Bytes(601.0))];
        assert_eq!(verdicts(&costs), ["met", "MISSED"]);
    }
}
