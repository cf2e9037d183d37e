//! Logging an event about one grain.

/// Logs with the fields `grain` and `key`, under a rate limit for each grain type.
macro_rules! log_grain {
    ($level:ident, $grain:expr, $key:expr, $($rest:tt)*) => {
        actors_core::__private::telemetry::log_limited!(
            $level, "actors_grains", $grain, grain = $grain, key = $key, $($rest)*
        )
    };
}

pub(crate) use log_grain;
