//! Metrics as Prometheus reads them, and spans as an exporter gets them. The tests share one
//! installation, so each has actor types or a cluster of its own.

mod actors;
mod alerts;
mod cluster;
mod grains;
mod messages;
mod support;
mod transactions;
