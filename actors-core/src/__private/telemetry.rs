//! What the sibling crates count and log through, and what an exporter reads.

pub use crate::{
    __log_limited as log_limited,
    diagnostics::live_actors::{TypeStats, stats_by_type},
    sys::log_limit::LogLimit,
    telemetry::{
        Count, Gauge, Gauges, Measure, Observer, Propagator, TraceParent, add_gauges, add_observer,
        count, count_many, gauges, measure, prepare, set_propagator, turn_counts,
    },
};
