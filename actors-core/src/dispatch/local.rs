//! The route to a mailbox in this process.

use std::{fmt, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use super::{
    cell_ref::CellRef,
    envelope::Envelope,
    handlers::Handlers,
    pending_send::{PendingSend, SendResult},
    route::{Route, RunsOnCaller},
    typed_cell::TypedCell,
};
use crate::{
    ActorId, ErrorKind, StartError, Stats, StopReason,
    cell::{ActorCell, current},
    config::CallTimeout,
    diagnostics::is_callback,
    error::CallError,
    mailbox::{
        IncomingAsk, Mailbox, MailboxControl, MailboxOwner, Overloaded, QueueState, SendMode, Sent,
        Shedders,
    },
    sys::clock,
};

/// The route to a mailbox in this process. All strong handles share one, and its end is a stop. That
/// is why it is not part of the cell, which outlives the handles.
#[allow(private_bounds)]
pub struct CellRoute<D: Destination>(pub(crate) D);

/// The route of an actor whose turns all run on its own task.
#[allow(private_interfaces)]
pub type LocalRoute<A> = CellRoute<Own<A>>;

/// What a [`CellRoute`] leads to.
pub(crate) trait Destination: Send + Sync + 'static {
    type Actor: Handlers;

    fn cell(&self) -> &ActorCell;
    fn shared_cell(&self) -> Arc<ActorCell>;
    /// `None` if no message can be sent.
    fn mailbox(&self) -> Option<&Mailbox<Envelope<Self::Actor>>>;
    fn caller_runs(&self) -> Option<&dyn RunsOnCaller<Self::Actor>> {
        None
    }
}

/// An actor's or a pool's own cell.
pub struct Own<A: Handlers>(pub(crate) Arc<TypedCell<A>>);

impl<A: Handlers> fmt::Debug for Own<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell().fmt(f)
    }
}

impl<A: Handlers> Destination for Own<A> {
    type Actor = A;

    #[inline]
    fn cell(&self) -> &ActorCell {
        &*self.0
    }

    fn shared_cell(&self) -> Arc<ActorCell> {
        self.0.clone()
    }

    #[inline]
    fn mailbox(&self) -> Option<&Mailbox<Envelope<A>>> {
        Some(self.0.own_mailbox())
    }
}

impl<A: Handlers> LocalRoute<A> {
    #[inline]
    pub(crate) fn to(cell: &Arc<TypedCell<A>>) -> Self {
        Self(Own(Arc::clone(cell)))
    }

    pub(crate) fn typed_cell(&self) -> &Arc<TypedCell<A>> {
        &self.0.0
    }

    /// The actor that it leads to.
    pub fn cell_ref(&self) -> CellRef {
        CellRef::of(self.0.shared_cell())
    }

    /// As [`CellRef::unfinished_messages`].
    pub fn unfinished_messages(&self) -> usize {
        self.0.cell().unfinished_messages()
    }
}

#[allow(private_bounds)]
impl<A: Handlers, D: Destination<Actor = A>> CellRoute<D> {
    #[cold]
    #[inline(never)]
    fn send_unless_overloaded(
        &self,
        envelope: Envelope<A>,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> SendResult {
        if let Some(mailbox) = self.0.mailbox()
            && !mailbox.skip_load_check()
            && let Err(overloaded) = self.check_load(mailbox, limit)
        {
            let (name, handler) = (self.0.cell().name(), envelope.handler().name);
            let error = overloaded.report("its mailbox", self.0.cell().type_name(), name, handler);
            return envelope.refuse(error);
        }
        self.send_slowly(envelope, mode)
    }

    fn check_load(
        &self,
        mailbox: &Mailbox<Envelope<A>>,
        limit: &CallTimeout,
    ) -> Result<(), Overloaded> {
        let Some(timeout) = limit.or(|| self.timeout()).filter(|_| !mailbox.is_closed()) else {
            return Ok(());
        };
        let (now, ask) =
            (clock::now(), IncomingAsk { timeout, is_follow_up: current::is_in_actor() });
        let mut shedders = self.0.cell().cold().shedders.lock();
        let Shedders { of_queued, of_unfinished } = &mut **shedders.get_or_insert_default();
        let (queued, overlapping) = mailbox.state();
        let (mut admitted, mut interval) =
            (of_queued.admit(now, queued, ask), of_queued.check_interval());
        if A::HANDLERS.iter().any(|handler| handler.mode.overlaps()) {
            let unfinished = QueueState {
                waiting: queued.waiting + overlapping,
                served: queued.served.wrapping_sub(overlapping),
                ..queued
            };
            admitted = admitted.and(of_unfinished.admit(now, unfinished, ask));
            interval = interval.min(of_unfinished.check_interval());
        }
        mailbox.check_load_after(interval);
        drop(shedders);
        // Refusing it would waste the turn that waits for it.
        let is_callback = || {
            overlapping > 0
                && current::current()
                    .is_some_and(|(caller, _)| is_callback(&caller, &self.0.shared_cell()))
        };
        admitted.or_else(|overloaded| if is_callback() { Ok(()) } else { Err(overloaded) })
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(&self, envelope: Envelope<A>, mode: SendMode<'_>) -> SendResult {
        let cell = self.0.cell();
        let Some(mailbox) = self.0.mailbox() else { return envelope.refuse(cell.closed_error()) };
        let dropped = |envelope: Envelope<A>| {
            let error = CallError::not_run(ErrorKind::Dropped).because("the mailbox overflowed");
            envelope.into_dead_letter(cell, error);
        };
        match mailbox.send(envelope, mode, dropped) {
            Sent::Accepted => Ok(()),
            Sent::WaitingForRoom(waiter_id) => {
                Err(PendingSend::waiting_for_room(self.0.shared_cell(), waiter_id))
            }
            Sent::Full(envelope) => envelope.refuse(CallError::not_run(ErrorKind::Full)),
            Sent::Closed(envelope) => envelope.refuse(cell.closed_error()),
        }
    }
}

impl<A: Handlers, D: Destination<Actor = A>> Route<A> for CellRoute<D> {
    #[inline(always)]
    fn send(&self, envelope: Envelope<A>, mode: SendMode<'_>, limit: &CallTimeout) -> SendResult {
        let is_ask = matches!(mode, SendMode::Ask(_));
        let mailbox = self.0.mailbox();
        if is_ask && mailbox.is_some_and(|mailbox| mailbox.is_load_check_due()) {
            return self.send_unless_overloaded(envelope, mode, limit);
        }
        match mailbox.and_then(|mailbox| mailbox.try_claim()) {
            Some(claim) => {
                claim.fill(envelope);
                Ok(())
            }
            None => self.send_slowly(envelope, mode),
        }
    }

    fn caller_runs(&self) -> Option<&dyn RunsOnCaller<A>> {
        self.0.caller_runs()
    }

    fn timeout(&self) -> Option<Duration> {
        self.0.cell().settings().ask_timeout
    }

    fn runtime(&self) -> Option<&Handle> {
        self.0.cell().runtime()
    }

    fn id(&self) -> ActorId {
        self.0.cell().id()
    }

    fn type_name(&self) -> &'static str {
        self.0.cell().type_name()
    }

    fn name(&self) -> Option<Arc<str>> {
        self.0.cell().label().name
    }

    fn stats(&self) -> Option<Stats> {
        Some(self.0.cell().stats())
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        Some(self.0.shared_cell())
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        Box::pin(self.0.shared_cell().started())
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.0.cell().stop();
        Box::pin(self.0.shared_cell().wait_for_stop())
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.0.cell().kill();
        Box::pin(self.0.shared_cell().wait_for_stop())
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        Box::pin(self.0.shared_cell().stopped())
    }
}

impl<D: Destination> Drop for CellRoute<D> {
    fn drop(&mut self) {
        self.0.cell().stop();
    }
}

impl<D: Destination> fmt::Debug for CellRoute<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CellRoute").field(&self.0.cell()).finish()
    }
}
