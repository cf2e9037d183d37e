//! The metrics and the logs that a silo reports. Every event has the target `actors_grains`.

pub(crate) use actors_core::__private::telemetry::{Count, Measure, count, count_many, measure};

/// Logs with the fields `grain` and `key`, under a rate limit for each grain type.
macro_rules! log_grain {
    ($level:ident, $grain:expr, $key:expr, $($rest:tt)*) => {
        actors_core::__private::telemetry::log_limited!(
            $level, "actors_grains", $grain, grain = $grain, key = $key, $($rest)*
        )
    };
}

/// Logs an event that is about no grain in particular, under a rate limit.
macro_rules! log_silo {
    ($level:ident, $($rest:tt)*) => {
        actors_core::__private::telemetry::log_limited!($level, "actors_grains", "", $($rest)*)
    };
}

pub(crate) use {log_grain, log_silo};
