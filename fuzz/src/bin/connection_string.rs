//! PostgreSQL's URLs and `key=value` pairs.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| actors_grains::fuzzing::connection_string(text));
