//! Traces and metrics. While nobody is interested, they cost a message one load of [`INTEREST`].

mod call_chain;
mod caller;
mod incident;
mod metadata;
mod metrics;
mod turn_span;

use std::sync::{
    Once,
    atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
};

use tracing_core::{Callsite, Interest, Level, LevelFilter, Metadata, metadata::Kind};

pub use self::{
    call_chain::CallChain,
    incident::{Incident, IncidentKind, report},
    metadata::{Propagator, TraceParent, set_propagator},
    metrics::{
        Count, Gauge, Gauges, Measure, Observer, add_gauges, add_observer, count, count_many,
        gauges, measure, turn_counts,
    },
};
pub(crate) use self::{
    call_chain::current_call_chain, metadata::CallMetadata, turn_span::TurnSpan,
};
use crate::sys::simulation;

/// The target of turns' spans.
const TARGET: &str = "actors_core::turn";

/// A subscriber wants the spans of turns.
const TRACES: u8 = 1;
const METRICS: u8 = 2;
/// There is a subscriber, so an ask looks for a current span. Tells and turns need not care.
const SUBSCRIBER: u8 = 4;
/// An ask has found one, so turns look for their caller's span.
const CALLERS: u8 = 8;
/// Somebody may take a survey, so a turn that awaits notes when it first did.
const SURVEYS: u8 = 16;

static INTEREST: AtomicU8 = AtomicU8::new(0);

/// In a simulation it is always on, so that a subscriber of another test changes nothing.
#[inline]
pub(crate) fn is_on() -> bool {
    wants(TRACES | METRICS | CALLERS) || simulation::is_active()
}

/// From now on, surveys can tell how long a turn has been waiting.
pub fn expect_surveys() {
    INTEREST.fetch_or(SURVEYS, Relaxed);
}

#[inline]
pub(crate) fn expects_surveys() -> bool {
    wants(SURVEYS)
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
        // The first call comes with the registration, and each later one with a new subscriber or filter.
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        if IS_REGISTERED.swap(true, Relaxed) || LevelFilter::current() != LevelFilter::OFF {
            INTEREST.fetch_or(SUBSCRIBER, Relaxed);
        }
        if interest.is_never() {
            INTEREST.fetch_and(!TRACES, Relaxed);
        } else {
            INTEREST.fetch_or(TRACES, Relaxed);
        };
    }

    fn metadata(&self) -> &Metadata<'_> {
        static METADATA: Metadata<'static> = tracing_core::metadata! {
            name: "turn",
            target: TARGET,
            level: Level::DEBUG,
            fields: &["actor", "handler", "name", "otel.name", "otel.status_code"],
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
