use std::{
    sync::{LazyLock, Mutex},
    time::Duration,
};

use actors_cluster::{Membership, placement::PreferLocal, prelude::*};
use opentelemetry::{metrics::MeterProvider, trace::TracerProvider};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    metrics::SdkMeterProvider,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use prometheus::{Registry, TextEncoder};
use tracing_subscriber::prelude::*;

static METRICS: LazyLock<(Registry, SdkMeterProvider)> = LazyLock::new(|| {
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let provider = SdkMeterProvider::builder().with_reader(exporter.build().unwrap()).build();
    actors_otel::install(&provider.meter("actors"));

    let tracer = SdkTracerProvider::builder().with_simple_exporter(Keeper).build().tracer("test");
    tracing_subscriber::registry().with(tracing_opentelemetry::layer().with_tracer(tracer)).init();
    (registry, provider)
});

/// Held by each test that has a store, since the metrics of commits have no labels.
pub(crate) static COMMITS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

static SPANS: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());

#[derive(Debug)]
struct Keeper;

impl SpanExporter for Keeper {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        SPANS.lock().unwrap().extend(batch);
        Ok(())
    }
}

pub(crate) fn install() {
    LazyLock::force(&METRICS);
}

pub(crate) fn page() -> String {
    TextEncoder::new().encode_to_string(&METRICS.0.gather()).unwrap()
}

/// The samples on the page that have all these label values.
pub(crate) fn samples(labels: &[&str]) -> Vec<(String, f64)> {
    let has_labels =
        |line: &&str| labels.iter().all(|label| line.contains(&format!("=\"{label}\"")));
    let page = page();
    let lines = page.lines().filter(|line| !line.starts_with('#')).filter(has_labels);
    let samples = lines.map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

/// The value of the one series of `name` with these label values.
pub(crate) fn read(name: &str, labels: &[&str]) -> Option<f64> {
    let mut samples = samples(labels);
    samples.retain(|(series, _)| series.split('{').next() == Some(name));
    assert!(samples.len() <= 1, "{samples:?}");
    samples.pop().map(|(_, value)| value)
}

pub(crate) async fn ended_span(name: &str) -> SpanData {
    let find = || SPANS.lock().unwrap().iter().find(|span| span.name == name).cloned();
    until(name, || find().is_some()).await;
    find().unwrap()
}

/// The spans that have ended directly under this one, in that order.
pub(crate) fn children(parent: &SpanData) -> Vec<SpanData> {
    let is_child = |span: &&SpanData| span.parent_span_id == parent.span_context.span_id();
    SPANS.lock().unwrap().iter().filter(is_child).cloned().collect()
}

pub(crate) async fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    for _ in 0..1000 {
        if has_happened() {
            return;
        }
        tokio::time::sleep(ms(20)).await;
    }
    panic!("waited in vain for {what}:\n{}", page());
}

pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A grain starts on the silo that first calls it.
pub(crate) fn cluster(name: &str, membership: impl Membership) -> Cluster {
    let cluster = Cluster::new(name, membership).listen(([127, 0, 0, 1], 0)).plaintext();
    cluster.timings(Timings::new(ms(100), ms(40_000), ms(50_000))).placement(PreferLocal)
}
