//! OpenTelemetry for actors, grains and clusters. [`install`] is all there is to call.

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

/// Reports the metrics of every actor, grain and silo in this process to `meter`, and makes calls
/// between silos carry their W3C trace context.
///
/// Call it once, before the actors start: what happened earlier is not counted, and a second call
/// with the same meter counts events twice. It needs no runtime, and cannot be undone. Keep the
/// meter's provider, since dropping its last clone ends the export.
///
/// The attributes are an actor's type, a handler and a cluster's name, so the number of series does
/// not grow with the number of actors.
///
/// ```
/// use actors_core::prelude::*;
/// use opentelemetry::metrics::MeterProvider;
/// use opentelemetry_sdk::metrics::SdkMeterProvider;
///
/// #[derive(Actor)]
/// struct Bell;
///
/// #[handlers]
/// impl Bell {
///     fn ring(&self) {}
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let registry = prometheus::Registry::new();
/// let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone()).build()?;
/// let provider = SdkMeterProvider::builder().with_reader(exporter).build();
/// actors_otel::install(&provider.meter("actors"));
///
/// Bell.spawn().ring().await?;
///
/// // The body of a response to `GET /metrics`.
/// let page = prometheus::TextEncoder::new().encode_to_string(&registry.gather())?;
/// assert!(page.contains(r#"actors_messages_total{actors_handler="ring",actors_type="Bell""#));
/// # Ok(()) }
/// ```
pub fn install(meter: &Meter) {
    readings::register(meter);
    add_observer(events::Events::new(meter));
    set_propagator(trace_context::TraceContext);
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/observing.md")]
mod manual {}
