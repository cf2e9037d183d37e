//! OpenTelemetry metrics and trace context for actors, grains and clusters.
//!
//! Call [`install`] once at startup, with a meter from your OpenTelemetry SDK. This example exports to
//! Prometheus:
//!
//! ```
//! use actors_core::prelude::*;
//! use opentelemetry::metrics::MeterProvider;
//! use opentelemetry_sdk::metrics::SdkMeterProvider;
//!
//! #[derive(Actor)]
//! struct Bell;
//!
//! #[handlers]
//! impl Bell {
//!     fn ring(&self) {}
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = prometheus::Registry::new();
//! let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone()).build()?;
//! let provider = SdkMeterProvider::builder().with_reader(exporter).build();
//! actors_otel::install(&provider.meter("actors"));
//!
//! Bell.spawn().ring().await?;
//!
//! // The body of a response to `GET /metrics`.
//! let page = prometheus::TextEncoder::new().encode_to_string(&registry.gather())?;
//! assert!(page.contains(r#"actors_messages_total{actors_handler="ring",actors_type="Bell""#));
//! # Ok(()) }
//! ```
//!
//! The metrics cover every actor in the process, every *grain* (an actor that is started on demand, by
//! key) and every *silo* (the host of grains).
//!
//! Spans need no setup here: the runtime makes them with `tracing`, and a `tracing-opentelemetry` layer
//! exports them. This crate adds the W3C trace context to calls between silos, so that one trace can
//! span several machines.
//!
//! The page `observing`, in [the manual](actors_core#the-manual), lists every metric and span.

mod events;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod readings;
mod trace_context;

use actors_core::__private::telemetry::{add_observer, set_propagator};
use opentelemetry::metrics::Meter;

const TYPE: &str = "actors.type";
const HANDLER: &str = "actors.handler";
const CLUSTER: &str = "actors.cluster.name";

/// Reports the metrics of every actor, grain and silo in this process to `meter`. It also makes calls
/// between silos carry their W3C trace context.
///
/// Call it once, before the actors start. What happened earlier is not counted, and a second call with the
/// same meter counts events twice. It needs no Tokio runtime, and cannot be undone.
///
/// Keep the meter's provider alive, since dropping its last clone ends the export.
///
/// The only attributes are an actor's type, a handler's name and a cluster's name. So the number of series
/// does not grow with the number of actors.
///
/// The [crate's front page](crate) has an example.
pub fn install(meter: &Meter) {
    readings::register(meter);
    add_observer(events::Events::new(meter));
    set_propagator(trace_context::TraceContext);
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/observing.md")]
mod manual {}
