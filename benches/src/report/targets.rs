//! The project's performance targets, and whether a run meets them.

use std::fmt;

use super::{FRAMEWORKS, find};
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
    (&["far-ask-200"], Goal::Lead { by: 4.0, over: &["tonic"] }),
    (&["far-ask"], Goal::Within { times: 1.5, of: "tls-echo" }),
    (&["crash-recovery"], Goal::AtMost(Cost::LatencyNanos(15e9))),
];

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
                Some((ratio <= times, format!("{ratio:.2} times the cost of {of}")))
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
            Self::Lead { by, over: [peer] } => write!(f, "at least {by}× against {peer}"),
            Self::Lead { by, over } => write!(f, "at least {by}× against {}", over.join(", ")),
            Self::Within { times, of } => write!(f, "at most {times} times the cost of {of}"),
            Self::AtMost(limit) => write!(f, "at most {limit}"),
        }
    }
}

/// Lists the targets of every workload that was run on our side.
pub(super) fn render(figures: &[Figure]) -> String {
    let mut list = String::new();
    for (workloads, goal) in TARGETS {
        for workload in *workloads {
            for threads in Threads::ALL {
                let cost = |contender: &str| find(figures, workload, threads, contender);
                let Some(ours) = cost(Ours::NAME) else { continue };
                let (verdict, evidence) = match goal.judge(ours, cost) {
                    Some((true, evidence)) => ("met", evidence),
                    Some((false, evidence)) => ("MISSED", evidence),
                    None => ("not judged", "a peer was not run".to_owned()),
                };
                list += &format!("- {verdict}: {workload}, {threads}: {evidence} (goal: {goal})\n");
            }
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use super::{super::on_one_thread, Cost::*, *};

    fn verdicts(costs: &[(&str, &str, Cost)]) -> Vec<String> {
        let list = render(&on_one_thread(costs));
        list.lines().map(|line| line[2..line.find(':').unwrap()].to_owned()).collect()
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
