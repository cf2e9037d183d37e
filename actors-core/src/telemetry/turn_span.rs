//! The span and the stopwatch of one turn.

use std::{any::Any, sync::Arc};

use tokio::time::Instant;
use tracing::{Span, debug_span, dispatcher, field::Empty, span};

use super::{
    METRICS, TARGET, TRACES,
    call_chain::{CallChain, InCallChain},
    caller::{Caller, InTurn},
    metadata::{CallMetadata, TraceParent},
    metrics::{Measure, count_turn, measure},
    wants,
};
use crate::{config::ActorType, error::catch_panic, sys::clock};

/// Dropping it ends both.
#[derive(Debug)]
pub(crate) struct TurnSpan {
    span: Span,
    /// Those of an ask. The turn of a tell is no part of its caller's trace.
    caller: Option<Arc<Caller>>,
    parent: Option<Box<dyn TraceParent>>,
    began: Option<Instant>,
    call_chain: Option<CallChain>,
    actor: &'static str,
    handler: &'static str,
}

impl TurnSpan {
    /// `None` if there is nothing to record about this turn.
    #[inline(never)]
    pub(crate) fn begin(
        actor_type: &'static ActorType,
        name: Option<&str>,
        index: usize,
        metadata: Option<CallMetadata>,
        is_ask: bool,
        call_chain: Option<CallChain>,
    ) -> Option<Box<Self>> {
        let (actor, handler) = (actor_type.name, actor_type.handlers[index].name);
        if wants(METRICS) {
            count_turn(actor_type, index);
        }
        let began = metadata.as_ref().and_then(|metadata| metadata.sent).map(|sent| {
            let began = clock::now();
            measure(Measure::QueueTime, actor, handler, (began - sent).as_secs_f64());
            began
        });
        // A subscriber that panics must not take the actor with it.
        let open = || {
            catch_panic("subscriber", || open(actor, name, handler, metadata.as_ref(), is_ask)).ok()
        };
        let span = wants(TRACES).then(open).flatten().unwrap_or_else(Span::none);
        let (caller, parent) = metadata
            .filter(|_| is_ask)
            .map_or((None, None), |metadata| (metadata.caller, metadata.parent));
        let is_traced = !span.is_none() || caller.is_some() || parent.is_some();
        (began.is_some() || is_traced || call_chain.is_some())
            .then(|| Box::new(Self { span, caller, parent, began, call_chain, actor, handler }))
    }

    /// Makes the turn's span the current one, or else its caller's, if there is one.
    #[inline]
    pub(crate) fn enter(this: &Option<Box<Self>>) -> Option<Box<Entered<'_>>> {
        this.as_deref().and_then(Self::enter_spans)
    }

    #[inline(never)]
    fn enter_spans(&self) -> Option<Box<Entered<'_>>> {
        let _call_chain = self.call_chain.as_ref().and_then(InCallChain::new);
        if self.span.is_none()
            && self.caller.is_none()
            && self.parent.is_none()
            && _call_chain.is_none()
        {
            return None;
        }
        let callers = self.caller.as_ref().map_or([None; 2], |caller| caller.spans());
        let [_outer, _caller] = callers.map(|span| span.map(Span::enter));
        let _parent = self.parent.as_ref().map(|parent| parent.attach());
        let _in_turn = self.caller.as_ref().and_then(|caller| InTurn::new(&self.span, caller));
        let _turn = self.span.enter();
        Some(Box::new(Entered {
            turn_span: self,
            _turn,
            _in_turn,
            _parent,
            _caller,
            _outer,
            _call_chain,
        }))
    }

    /// Gives the turn's span the status of an error, if there is one.
    #[cold]
    pub(crate) fn fail(this: &Option<Box<Self>>) {
        if let Some(turn_span) = this {
            turn_span.record_error();
        }
    }

    /// The text of a panic is left out, since it may hold an argument.
    fn record_error(&self) {
        let _ = catch_panic("subscriber", || self.span.record("otel.status_code", "ERROR"));
    }
}

/// The fields are left in this order, innermost first.
pub(crate) struct Entered<'a> {
    turn_span: &'a TurnSpan,
    _turn: span::Entered<'a>,
    _in_turn: Option<InTurn>,
    _parent: Option<Box<dyn Any>>,
    _caller: Option<span::Entered<'a>>,
    _outer: Option<span::Entered<'a>>,
    _call_chain: Option<InCallChain>,
}

impl Drop for Entered<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.turn_span.record_error();
        }
    }
}

fn open(
    actor: &str,
    name: Option<&str>,
    handler: &'static str,
    metadata: Option<&CallMetadata>,
    is_ask: bool,
) -> Span {
    let new = |parent: Option<tracing::Id>| debug_span!(target: TARGET, parent: parent, "turn", actor, handler, name, otel.name = format_args!("{actor}.{handler}"), otel.status_code = Empty);
    let Some(CallMetadata { caller, parent, .. }) = metadata else { return new(None) };
    // A span's id means something only to the subscriber that gave it.
    let local = caller.as_ref().and_then(|caller| {
        caller.span.with_subscriber(|(caller, subscriber)| {
            let span = dispatcher::with_default(subscriber, || new(is_ask.then(|| caller.clone())));
            span.follows_from((!is_ask).then(|| caller.clone()));
            span
        })
    });
    let span = local.unwrap_or_else(|| new(None));
    if let Some(parent) = parent {
        parent.set_as_parent(&span, is_ask);
    }
    span
}

impl Drop for TurnSpan {
    fn drop(&mut self) {
        if let Some(began) = self.began {
            measure(
                Measure::TurnTime,
                self.actor,
                self.handler,
                (clock::now() - began).as_secs_f64(),
            );
        }
    }
}
