//! The decoder, for the target in `fuzz/`.

use crate::trace_context::{parse, write};

/// Panics if a trace context that was read cannot be passed on.
pub fn trace_context(text: &str) {
    let Some(read) = parse(text) else { return };
    let written = write(&read);
    let again = parse(&written).unwrap();
    assert!(written.len() <= 1024);
    assert_eq!(
        (again.trace_id(), again.span_id(), again.trace_flags()),
        (read.trace_id(), read.span_id(), read.trace_flags())
    );
}
