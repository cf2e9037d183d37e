//! Frames, in both directions.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| actors_cluster::fuzzing::frame(bytes));
