//! A span's context as text: W3C's `traceparent`, then a space and `tracestate` if there is one.

use std::any::Any;

use actors_core::__private::telemetry::{Propagator, TraceParent};
use opentelemetry::{
    Context, SpanId, TraceFlags, TraceId,
    trace::{SpanContext, TraceContextExt},
};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// A longer `tracestate` is left out, so that the rest stays within a frame's 1024 bytes for it.
const MAX_STATE_BYTES: usize = 960;

pub(crate) struct TraceContext;

impl Propagator for TraceContext {
    fn describe(&self, span: &Span) -> Option<String> {
        Some(span.context().span().span_context()).filter(|context| context.is_valid()).map(write)
    }

    fn parse(&self, context: &str) -> Option<Box<dyn TraceParent>> {
        Some(Box::new(Parent(Context::new().with_remote_span_context(parse(context)?))))
    }

    fn outer_context(&self, span: &Span) -> Option<Box<dyn TraceParent>> {
        // The layer makes the context of each span that it sees the current one.
        let is_hidden = Context::map_current(is_valid) && !is_valid(&span.context());
        is_hidden.then(|| Box::new(Parent(Context::current())) as _)
    }
}

fn is_valid(context: &Context) -> bool {
    context.span().span_context().is_valid()
}

#[derive(Debug)]
struct Parent(Context);

impl TraceParent for Parent {
    fn describe(&self) -> String {
        write(self.0.span().span_context())
    }

    fn set_as_parent(&self, span: &Span, as_child: bool) {
        if as_child {
            // It fails if the span does not go to OpenTelemetry, and then needs no parent.
            let _ = span.set_parent(self.0.clone());
        } else {
            span.add_link(self.0.span().span_context().clone());
        }
    }

    fn attach(&self) -> Box<dyn Any> {
        Box::new(self.0.clone().attach())
    }
}

pub(crate) fn write(context: &SpanContext) -> String {
    let (trace, span, flags) = (context.trace_id(), context.span_id(), context.trace_flags());
    let (parent, state) =
        (format!("00-{trace}-{span}-{flags:02x}"), context.trace_state().header());
    if (1..=MAX_STATE_BYTES).contains(&state.len()) { format!("{parent} {state}") } else { parent }
}

pub(crate) fn parse(text: &str) -> Option<SpanContext> {
    let (parent, state) = text.split_once(' ').unwrap_or((text, ""));
    let mut fields = parent.split('-');
    let mut hex = |digits| {
        let is_hex =
            |field: &&str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let field = fields.next().filter(|field| field.len() == digits).filter(is_hex)?;
        u128::from_str_radix(field, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    // Only a later version may have more fields.
    if version == 0xff || (version == 0 && fields.next().is_some()) {
        return None;
    }
    let (trace, span) = (TraceId::from(trace), SpanId::from(span as u64));
    let (flags, state) = (TraceFlags::new(flags as u8), state.parse().unwrap_or_default());
    Some(SpanContext::new(trace, span, flags, true, state)).filter(SpanContext::is_valid)
}

#[cfg(test)]
mod tests {
    use super::{parse, write};

    const PARENT: &str = "00-000102030405060708090a0b0c0d0e0f-00000000000000a1-01";

    fn echo(text: &str) -> Option<String> {
        parse(text).as_ref().map(write)
    }

    #[test]
    fn a_context_survives_the_trip() {
        for text in [PARENT, &PARENT.replace("1-01", "1-00"), &format!("{PARENT} a=1,b=x y")] {
            assert_eq!(echo(text).as_deref(), Some(text));
        }
        assert!(parse(PARENT).is_some_and(|context| context.is_remote() && context.is_sampled()));
    }

    #[test]
    fn a_bad_or_long_state_or_a_later_version_keeps_the_parent() {
        let long = ["a", "b", "c", "d"].map(|key| format!("{key}={}", "x".repeat(250))).join(",");
        let later = format!("01{}-more", &PARENT[2..]);
        for text in [format!("{PARENT} nonsense"), format!("{PARENT} {long}"), later] {
            assert_eq!(echo(&text).as_deref(), Some(PARENT));
        }
    }

    #[test]
    fn a_state_of_960_bytes_is_the_longest_to_travel() {
        let full = ["a", "b", "c", "d"].map(|key| format!("{key}={}", "x".repeat(237))).join(",");
        let [fits, over] = [960, 961].map(|length| format!("{PARENT} {full:x<length$}"));
        assert_eq!([echo(&fits).unwrap(), echo(&over).unwrap()], [&fits, PARENT]);
    }

    #[test]
    fn a_bad_parent_is_ignored() {
        let edits = [("00-", "ff-"), ("a1", "00"), ("a1", "A1"), ("a1", "é"), ("-00", "-+0")];
        let edited = edits.map(|(from, to)| PARENT.replacen(from, to, 1));
        let cut = (0..PARENT.len()).map(|end| PARENT[..end].to_owned());
        for text in cut.chain(edited).chain([format!("{PARENT}-more")]) {
            assert_eq!(parse(&text), None, "{text}");
        }
    }
}
