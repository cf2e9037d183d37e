//! Traces and metrics. While nobody is interested, they cost a message one load of [`INTEREST`].

mod log_limit;
mod metrics;
mod origin;
mod watch;

use std::sync::{
    Once,
    atomic::{AtomicU8, Ordering::Relaxed},
};

use tracing_core::{Callsite, Interest, Level, Metadata, metadata::Kind};

pub use self::{
    log_limit::LogLimit,
    metrics::{
        Count, Gauge, Gauges, Measure, Observer, add_gauges, add_observer, count, count_many,
        gauges, measure, tallies,
    },
    origin::{Propagator, set_propagator},
};
pub(crate) use self::{origin::Origin, watch::Watch};

/// The target of turns' spans.
const TARGET: &str = "actors_core::turn";

const TRACES: u8 = 1;
const METRICS: u8 = 2;

static INTEREST: AtomicU8 = AtomicU8::new(0);

#[inline]
pub(crate) fn is_on() -> bool {
    INTEREST.load(Relaxed) != 0
}

#[inline]
fn wants(what: u8) -> bool {
    INTEREST.load(Relaxed) & what != 0
}

/// Stands in for the span of a turn, so that `tracing` says whenever its interest in that changes.
struct Probe;

static PROBE: Probe = Probe;

impl Callsite for Probe {
    fn set_interest(&self, interest: Interest) {
        match interest.is_never() {
            true => INTEREST.fetch_and(!TRACES, Relaxed),
            false => INTEREST.fetch_or(TRACES, Relaxed),
        };
    }

    fn metadata(&self) -> &Metadata<'_> {
        static METADATA: Metadata<'static> = tracing_core::metadata! {
            name: "turn",
            target: TARGET,
            level: Level::DEBUG,
            fields: &["actor", "handler", "name", "otel.name"],
            callsite: &PROBE,
            kind: Kind::SPAN,
        };
        &METADATA
    }
}

/// Call before any call can be made.
#[inline]
pub fn prepare() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| tracing_core::callsite::register(&PROBE));
}
