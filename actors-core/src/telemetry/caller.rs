//! The span that a call was made in, which the call's turn enters too.
//!
//! Each layer of a subscriber has its own filter, so some may see a turn's span while others do not.
//! With the caller's span entered around it, the handler's own spans nest in the right place for both.

use std::{cell::RefCell, sync::Arc};

use tracing::{Id, Span, dispatcher};

thread_local! {
    /// The span of the turn that this thread is in, and the caller around that.
    static TURN: RefCell<Option<(Id, Arc<Caller>)>> = const { RefCell::new(None) };
}

#[derive(Debug)]
pub(super) struct Caller {
    pub(super) span: Span,
    /// If `span` is a turn's own, the nearest caller that is not.
    outer: Option<Arc<Self>>,
}

impl Caller {
    pub(super) fn of(span: Span) -> Option<Arc<Self>> {
        let id = span.id()?;
        let around = |turn: &RefCell<Option<(Id, Arc<Self>)>>| {
            let (_, caller) = turn.borrow().clone().filter(|(turn, _)| *turn == id)?;
            Some(caller.outer.clone().unwrap_or(caller))
        };
        Some(Arc::new(Self { span, outer: TURN.try_with(around).ok().flatten() }))
    }

    /// Outermost first.
    pub(super) fn spans(&self) -> [Option<&Span>; 2] {
        [self.outer.as_ref().map(|outer| &outer.span), Some(&self.span)]
    }
}

impl Drop for Caller {
    /// A span that closes lets go of its parent through the thread's subscriber, which may be another.
    fn drop(&mut self) {
        let span = std::mem::replace(&mut self.span, Span::none());
        if let Some(subscriber) = span.with_subscriber(|(_, subscriber)| subscriber.clone()) {
            dispatcher::with_default(&subscriber, || drop(span));
        }
    }
}

/// While it lives, calls made from the turn's span pass its caller on.
pub(super) struct InTurn(Option<(Id, Arc<Caller>)>);

impl InTurn {
    pub(super) fn new(turn: &Span, caller: &Arc<Caller>) -> Option<Self> {
        let this = Some((turn.id()?, Arc::clone(caller)));
        TURN.try_with(|turn| Self(turn.replace(this))).ok()
    }
}

impl Drop for InTurn {
    fn drop(&mut self) {
        let _ended = TURN.try_with(|turn| turn.replace(self.0.take()));
    }
}
