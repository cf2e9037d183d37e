//! The span and the stopwatch of one turn.

use tokio::time::Instant;
use tracing::{Span, debug_span, dispatcher, span::Entered};

use super::{
    METRICS, Measure, Origin, TARGET, TRACES, measure, metrics::tally, origin::PROPAGATOR, wants,
};
use crate::{failure::contain, vitals::Vitals};

/// Dropping it ends both.
#[derive(Debug)]
pub(crate) struct Watch {
    span: Span,
    began: Option<Instant>,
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
        (began.is_some() || !span.is_none()).then(|| Box::new(Self { span, began, actor, handler }))
    }

    /// Makes the turn's span the current one, if it has a watch.
    #[inline]
    pub(crate) fn enter(this: &Option<Box<Self>>) -> Option<Entered<'_>> {
        this.as_ref().map(|watch| watch.span.enter())
    }
}

fn open(vitals: &Vitals, handler: &'static str, origin: Option<&Origin>, is_ask: bool) -> Span {
    let (actor, name) = (vitals.type_name(), vitals.name());
    let new = |parent: Option<tracing::Id>| debug_span!(target: TARGET, parent: parent, "turn", actor, handler, name, otel.name = format_args!("{actor}.{handler}"));
    let Some(Origin { span: caller, remote, .. }) = origin else { return new(None) };
    // A span's id means something only to the subscriber that gave it.
    let local = caller.with_subscriber(|(caller, subscriber)| {
        let span = dispatcher::with_default(subscriber, || new(is_ask.then(|| caller.clone())));
        span.follows_from((!is_ask).then(|| caller.clone()));
        span
    });
    let span = local.unwrap_or_else(|| new(None));
    if let Some((propagator, remote)) = PROPAGATOR.get().zip(remote.as_ref()) {
        propagator.adopt(&span, remote, is_ask);
    }
    span
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(began) = self.began {
            measure(Measure::TurnTime, self.actor, self.handler, began.elapsed().as_secs_f64());
        }
    }
}
