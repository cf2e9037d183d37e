//! The view that a membership backend holds.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| actors_cluster::fuzzing::view(bytes));
