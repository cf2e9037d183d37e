//! What stands behind a handle. One handle type serves any route: an actor, a pool or a grain.

use std::{fmt, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::{runtime::Handle, time::Instant};

use crate::{
    Actor, ActorId, ErrorKind, StartError, Stats, StopReason,
    answer::ReplyTo,
    call::deadline::Limit,
    deadlock::is_callback,
    dispatch::Handler,
    error::Fault,
    failure::discard,
    guard::seat,
    mailbox::{Door, Mailbox, Patience, Sent},
    overload::{Arrival, Overloaded, QueueState, Shedders},
    setback::Setback,
    vitals::Vitals,
};

/// A message and where its answer goes.
pub struct Envelope<A: Actor> {
    /// The handler's arguments.
    pub message: A::Message,
    /// The asker, if there is one.
    pub reply: ReplyTo,
}

impl<A: Actor> Envelope<A> {
    /// The handler that it is for.
    #[inline]
    pub fn handler(&self) -> &'static Handler {
        &A::HANDLERS[A::handler_index(&self.message)]
    }

    /// Ends an accepted message that will not be handled.
    #[cold]
    pub(crate) fn into_dead_letter(self, vitals: &Vitals, fault: Fault) {
        vitals.count_dead_letter(self.handler().name, &self.reply, fault.kind());
        discard(self.message);
        self.reply.fail(fault);
    }
}

impl<A: Actor> fmt::Debug for Envelope<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Envelope").field(&self.handler().name).field(&self.reply).finish()
    }
}

/// The methods of [`ActorRef`](crate::ActorRef), and sending.
#[allow(missing_docs)]
pub trait Route<A>: Send + Sync {
    fn send(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
        limit: &Limit,
    ) -> Result<(), Box<Setback>>
    where
        A: Actor;
    /// The deadline of calls that name none.
    fn timeout(&self) -> Option<Duration>;
    /// The clock for callers that are outside any runtime.
    fn runtime(&self) -> Option<&Handle>;
    fn id(&self) -> ActorId;
    fn type_name(&self) -> &'static str;
    fn name(&self) -> Option<Arc<str>>;
    fn stats(&self) -> Option<Stats>;
    /// The actor that a call would reach now, if it is in this process.
    fn vitals(&self) -> Option<Arc<Vitals>>;
    /// Whether calls can still be accepted.
    fn is_open(&self) -> bool {
        self.vitals().is_some_and(|vitals| !vitals.door().is_closed())
    }
    /// What tells two routes apart if their ids are hashes.
    fn key(&self) -> &[u8] {
        &[]
    }
    /// For a weak handle to keep, if no handle keeps this actor alive.
    fn lasting(&self) -> Option<Arc<dyn Route<A>>> {
        None
    }
    fn started(&self) -> BoxFuture<'static, Result<(), StartError>>;
    fn stop(&self) -> BoxFuture<'static, ()>;
    fn kill(&self) -> BoxFuture<'static, ()>;
    fn stopped(&self) -> BoxFuture<'static, StopReason>;
}

/// The route to a mailbox in this process. All strong handles share one, and its end is a stop.
pub(crate) struct Local<A: Actor> {
    /// `None` in a handle made after the last one had gone.
    pub(crate) mailbox: Option<Arc<Mailbox<Envelope<A>>>>,
    pub(crate) vitals: Arc<Vitals>,
}

impl<A: Actor> Local<A> {
    #[cold]
    #[inline(never)]
    fn send_unless_overloaded(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
        limit: &Limit,
    ) -> Result<(), Box<Setback>> {
        if let Some(mailbox) = &self.mailbox
            && !mailbox.skip_look()
            && let Err(overloaded) = self.look_at_load(mailbox, limit)
        {
            let (name, handler) = (self.vitals.name(), envelope.handler().name);
            return Err(overloaded.report("its mailbox", A::__NAME, name, handler).into());
        }
        self.send_slowly(envelope, patience)
    }

    fn look_at_load(
        &self,
        mailbox: &Mailbox<Envelope<A>>,
        limit: &Limit,
    ) -> Result<(), Overloaded> {
        let Some(timeout) = limit.or(|| self.timeout()).filter(|_| !mailbox.is_closed()) else {
            return Ok(());
        };
        let (now, ask) = (Instant::now(), Arrival { timeout, is_follow_up: seat::is_taken() });
        let mut shedders = self.vitals.rare().shedders.lock();
        let Shedders { of_queued, of_unfinished } = &mut **shedders.get_or_insert_default();
        let (queued, overlapping) = mailbox.state();
        let (mut admitted, mut interval) =
            (of_queued.admit(now, queued, ask), of_queued.look_interval());
        if A::HANDLERS.iter().any(|handler| handler.mode.overlaps()) {
            let unfinished = QueueState {
                waiting: queued.waiting + overlapping,
                served: queued.served.wrapping_sub(overlapping),
                ..queued
            };
            admitted = admitted.and(of_unfinished.admit(now, unfinished, ask));
            interval = interval.min(of_unfinished.look_interval());
        }
        mailbox.look_again_after(interval);
        drop(shedders);
        // Refusing it would waste the turn that waits for it.
        let is_callback = || {
            overlapping > 0
                && seat::current().is_some_and(|(caller, _)| is_callback(&caller, &self.vitals))
        };
        admitted.or_else(|overloaded| if is_callback() { Ok(()) } else { Err(overloaded) })
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
    ) -> Result<(), Box<Setback>> {
        let vitals = &self.vitals;
        let Some(mailbox) = &self.mailbox else { return Err(vitals.refusal().into()) };
        let dropped = |envelope: Envelope<A>| {
            let fault = Fault::not_run(ErrorKind::Dropped).because("the mailbox overflowed");
            envelope.into_dead_letter(vitals, fault);
        };
        match mailbox.send(envelope, patience, dropped) {
            Sent::Accepted => Ok(()),
            Sent::InLine(number) => Err(Setback::in_line(Arc::clone(vitals), number)),
            Sent::Full(_envelope) => Err(Fault::not_run(ErrorKind::Full).into()),
            Sent::Closed(_envelope) => Err(vitals.refusal().into()),
        }
    }
}

impl<A: Actor> Route<A> for Local<A> {
    fn send(
        &self,
        envelope: Envelope<A>,
        patience: Patience<'_>,
        limit: &Limit,
    ) -> Result<(), Box<Setback>> {
        let is_ask = matches!(patience, Patience::UntilAnswered(_));
        let mailbox = self.mailbox.as_ref();
        if is_ask && mailbox.is_some_and(|mailbox| mailbox.is_due_for_a_look()) {
            return self.send_unless_overloaded(envelope, patience, limit);
        }
        match mailbox.and_then(|mailbox| mailbox.try_claim()) {
            Some(claim) => {
                claim.fill(envelope);
                Ok(())
            }
            None => self.send_slowly(envelope, patience),
        }
    }

    fn timeout(&self) -> Option<Duration> {
        self.vitals.settings().ask_timeout
    }

    fn runtime(&self) -> Option<&Handle> {
        self.vitals.runtime()
    }

    fn id(&self) -> ActorId {
        self.vitals.id()
    }

    fn type_name(&self) -> &'static str {
        A::__NAME
    }

    fn name(&self) -> Option<Arc<str>> {
        self.vitals.label().name
    }

    fn stats(&self) -> Option<Stats> {
        Some(self.vitals.stats())
    }

    fn vitals(&self) -> Option<Arc<Vitals>> {
        Some(Arc::clone(&self.vitals))
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        Box::pin(Arc::clone(&self.vitals).started())
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.vitals.stop();
        Box::pin(Arc::clone(&self.vitals).gone())
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.vitals.kill();
        Box::pin(Arc::clone(&self.vitals).gone())
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        Box::pin(Arc::clone(&self.vitals).stopped())
    }
}

impl<A: Actor> Drop for Local<A> {
    fn drop(&mut self) {
        self.vitals.stop();
    }
}
