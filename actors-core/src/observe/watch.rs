//! The span and the stopwatch of one turn.

use std::{any::Any, sync::Arc};

use tokio::time::Instant;
use tracing::{Span, debug_span, dispatcher, field::Empty, span};

use super::{
    Cause, METRICS, Measure, Origin, TARGET, TRACES, TraceParent,
    caller::{Caller, InTurn},
    cause::InCause,
    measure,
    metrics::tally,
    wants,
};
use crate::{failure::contain, vitals::Vitals};

/// Dropping it ends both.
#[derive(Debug)]
pub(crate) struct Watch {
    span: Span,
    /// Those of an ask. The turn of a tell is no part of its caller's trace.
    caller: Option<Arc<Caller>>,
    parent: Option<Box<dyn TraceParent>>,
    began: Option<Instant>,
    cause: Option<Cause>,
    actor: &'static str,
    handler: &'static str,
}

impl Watch {
    /// `None` if nobody looks at this turn.
    #[inline(never)]
    pub(crate) fn begin(
        vitals: &Vitals,
        index: usize,
        origin: Option<Box<Origin>>,
        is_ask: bool,
        cause: Option<Cause>,
    ) -> Option<Box<Self>> {
        let kind = vitals.kind();
        let (actor, handler) = (kind.name, kind.handlers[index].name);
        if wants(METRICS) {
            tally(kind, index);
        }
        let began = origin.as_ref().and_then(|origin| origin.sent).map(|sent| {
            let began = Instant::now();
            measure(Measure::QueueTime, actor, handler, (began - sent).as_secs_f64());
            began
        });
        // A subscriber that panics must not take the actor with it.
        let open =
            || contain("subscriber", || open(vitals, handler, origin.as_deref(), is_ask)).ok();
        let span = wants(TRACES).then(open).flatten().unwrap_or_else(Span::none);
        let (caller, parent) =
            origin.filter(|_| is_ask).map_or((None, None), |it| (it.caller, it.parent));
        let is_traced = !span.is_none() || caller.is_some() || parent.is_some();
        (began.is_some() || is_traced || cause.is_some())
            .then(|| Box::new(Self { span, caller, parent, began, cause, actor, handler }))
    }

    /// Makes the turn's span the current one, or else its caller's, if it has a watch.
    #[inline]
    pub(crate) fn enter(this: &Option<Box<Self>>) -> Option<Box<Entered<'_>>> {
        this.as_deref().and_then(Self::enter_spans)
    }

    #[inline(never)]
    fn enter_spans(&self) -> Option<Box<Entered<'_>>> {
        let _cause = self.cause.as_ref().and_then(InCause::new);
        if self.span.is_none() && self.caller.is_none() && self.parent.is_none() && _cause.is_none()
        {
            return None;
        }
        let callers = self.caller.as_ref().map_or([None; 2], |caller| caller.spans());
        let [_outer, _caller] = callers.map(|span| span.map(Span::enter));
        let _parent = self.parent.as_ref().map(|parent| parent.attach());
        let _in_turn = self.caller.as_ref().and_then(|caller| InTurn::new(&self.span, caller));
        let _turn = self.span.enter();
        Some(Box::new(Entered { watch: self, _turn, _in_turn, _parent, _caller, _outer, _cause }))
    }

    /// Gives the turn's span the status of an error, if it has a watch.
    #[cold]
    pub(crate) fn fail(this: &Option<Box<Self>>) {
        this.iter().for_each(|watch| watch.record_error());
    }

    /// The text of a panic is left out, since it may hold an argument.
    fn record_error(&self) {
        let _ = contain("subscriber", || self.span.record("otel.status_code", "ERROR"));
    }
}

/// The fields are left in this order, innermost first.
pub(crate) struct Entered<'a> {
    watch: &'a Watch,
    _turn: span::Entered<'a>,
    _in_turn: Option<InTurn>,
    _parent: Option<Box<dyn Any>>,
    _caller: Option<span::Entered<'a>>,
    _outer: Option<span::Entered<'a>>,
    _cause: Option<InCause>,
}

impl Drop for Entered<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.watch.record_error();
        }
    }
}

fn open(vitals: &Vitals, handler: &'static str, origin: Option<&Origin>, is_ask: bool) -> Span {
    let (actor, name) = (vitals.type_name(), vitals.name());
    let new = |parent: Option<tracing::Id>| debug_span!(target: TARGET, parent: parent, "turn", actor, handler, name, otel.name = format_args!("{actor}.{handler}"), otel.status_code = Empty);
    let Some(Origin { caller, parent, .. }) = origin else { return new(None) };
    // A span's id means something only to the subscriber that gave it.
    let local = caller.as_ref().and_then(|caller| {
        caller.span.with_subscriber(|(caller, subscriber)| {
            let span = dispatcher::with_default(subscriber, || new(is_ask.then(|| caller.clone())));
            span.follows_from((!is_ask).then(|| caller.clone()));
            span
        })
    });
    let span = local.unwrap_or_else(|| new(None));
    parent.iter().for_each(|parent| parent.adopt(&span, is_ask));
    span
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(began) = self.began {
            measure(Measure::TurnTime, self.actor, self.handler, began.elapsed().as_secs_f64());
        }
    }
}
