//! Benchmarks beside other actor frameworks and locks, run by `scripts/bench`.
//!
//! Each framework has one adapter in `frameworks`, and each workload in `workloads` is written
//! once, generic over the adapter. A `Row` measures its contenders in interleaved rounds and records
//! their figures in the [`Run`], and [`render`] turns whatever was recorded into tables.
//!
//! To add a workload, write a module in `workloads` and call it from [`measure_time`] or
//! [`measure_heap`]. It appears in a table by itself. Its target, if it has one, is a line in
//! `report/targets.rs`.

mod behavior;
mod figure;
mod frameworks;
mod report;
mod resource;
mod row;
mod run;
mod stage;
mod statistics;
mod tally;
mod workloads;

pub use report::render;
pub use run::{Result, Run};
pub use workloads::{
    measure_heap, measure_million, measure_resident, measure_time, print_million_round, serve,
    servers,
};
