//! The metrics and the logs that a silo reports. Every event has the target `actors_grains`.

pub(crate) use actors_core::__private::telemetry::{Count, Measure, count, count_many, measure};
use actors_core::__private::{
    host::CallError,
    telemetry::{IncidentKind, report},
};
use actors_core::ErrorKind;

/// Tells a dashboard of a failure that is no handler's, so that `place` says where it was.
pub(crate) fn report_failure(
    actor: &'static str,
    place: &'static str,
    key: impl Fn() -> Option<String>,
    cause: &dyn std::fmt::Display,
) {
    report(IncidentKind::Failure, actor, place, &|| (key(), cause.to_string()));
}

/// For [`report_failure`]. A decoder's error may quote a grain's contents, which a dashboard may have to hide.
pub(crate) fn without_contents(
    kind: ErrorKind,
    error: &dyn std::fmt::Display,
) -> &dyn std::fmt::Display {
    if kind == ErrorKind::Codec {
        &"what it has stored cannot be decoded; the log says why"
    } else {
        error
    }
}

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

/// Logs an operator's change. No rate limit applies, so that the record of them is complete.
pub(crate) fn log_change(grain: &str, key: &str, action: &str, error: Option<&CallError>) {
    let error = error.map(ToString::to_string);
    tracing::warn!(target: "actors_grains", grain, key, action, error, "admin change");
}
