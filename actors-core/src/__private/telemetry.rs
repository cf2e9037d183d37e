//! What the sibling crates count and log through, and what an exporter reads.

pub use crate::{
    __log_limited as log_limited,
    diagnostics::{
        live_actors::{TypeStats, stats_by_type},
        survey::{Branch, Node, Sample, Sampling, Survey, WINDOW},
    },
    sys::log_limit::LogLimit,
    telemetry::{
        Count, Gauge, Gauges, Incident, IncidentKind, Measure, Observer, Propagator, TraceParent,
        add_gauges, add_observer, count, count_many, expect_surveys, gauges, measure, prepare,
        report, set_propagator, turn_counts,
    },
};
