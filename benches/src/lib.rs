//! Benchmarks beside other actor frameworks and locks.
