//! The trace context of a call.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| actors_otel::fuzzing::trace_context(text));
