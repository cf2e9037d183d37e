//! The page that Prometheus scrapes.

use std::error::Error;

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    routing::{MethodRouter, get},
};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};

/// Call it before any actor starts. The export lasts as long as the provider.
pub(crate) fn install() -> Result<(SdkMeterProvider, MethodRouter), Box<dyn Error>> {
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone()).build()?;
    let provider = SdkMeterProvider::builder().with_reader(exporter).build();
    actors_otel::install(&provider.meter("actors"));
    let page = || async move {
        match TextEncoder::new().encode_to_string(&registry.gather()) {
            Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
            Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
        }
    };
    Ok((provider, get(page)))
}
