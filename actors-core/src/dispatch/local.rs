//! The route to a mailbox in this process.

use std::{fmt, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use super::{
    cell_ref::CellRef,
    envelope::Envelope,
    handlers::Handlers,
    pending_send::{PendingSend, SendResult},
    route::Route,
};
use crate::{
    ActorId, ErrorKind, StartError, Stats, StopReason,
    cell::{ActorCell, current},
    config::CallTimeout,
    diagnostics::is_callback,
    error::CallError,
    mailbox::{
        IncomingAsk, Mailbox, MailboxControl, Overloaded, QueueState, SendMode, Sent, Shedders,
    },
    sys::clock,
};

/// The route to a mailbox in this process. All strong handles share one, and its end is a stop.
pub struct LocalRoute<A: Handlers> {
    /// `None` in a handle made after the last one had gone.
    pub(crate) mailbox: Option<Arc<Mailbox<Envelope<A>>>>,
    pub(crate) cell: Arc<ActorCell>,
}

impl<A: Handlers> LocalRoute<A> {
    /// The actor that it leads to.
    pub fn cell_ref(&self) -> CellRef {
        CellRef::of(&self.cell)
    }

    /// As [`CellRef::unfinished_messages`].
    pub fn unfinished_messages(&self) -> usize {
        self.cell.unfinished_messages()
    }

    #[cold]
    #[inline(never)]
    fn send_unless_overloaded(
        &self,
        envelope: Envelope<A>,
        mode: SendMode<'_>,
        limit: &CallTimeout,
    ) -> SendResult {
        if let Some(mailbox) = &self.mailbox
            && !mailbox.skip_load_check()
            && let Err(overloaded) = self.check_load(mailbox, limit)
        {
            let (name, handler) = (self.cell.name(), envelope.handler().name);
            return Err(overloaded
                .report("its mailbox", self.cell.type_name(), name, handler)
                .into());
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
        let mut shedders = self.cell.cold().shedders.lock();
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
                && current::current().is_some_and(|(caller, _)| is_callback(&caller, &self.cell))
        };
        admitted.or_else(|overloaded| if is_callback() { Ok(()) } else { Err(overloaded) })
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(&self, envelope: Envelope<A>, mode: SendMode<'_>) -> SendResult {
        let cell = &self.cell;
        let Some(mailbox) = &self.mailbox else { return Err(cell.closed_error().into()) };
        let dropped = |envelope: Envelope<A>| {
            let error = CallError::not_run(ErrorKind::Dropped).because("the mailbox overflowed");
            envelope.into_dead_letter(cell, error);
        };
        match mailbox.send(envelope, mode, dropped) {
            Sent::Accepted => Ok(()),
            Sent::WaitingForRoom(waiter_id) => {
                Err(PendingSend::waiting_for_room(Arc::clone(cell), waiter_id))
            }
            Sent::Full(_envelope) => Err(CallError::not_run(ErrorKind::Full).into()),
            Sent::Closed(_envelope) => Err(cell.closed_error().into()),
        }
    }
}

impl<A: Handlers> Route<A> for LocalRoute<A> {
    fn send(&self, envelope: Envelope<A>, mode: SendMode<'_>, limit: &CallTimeout) -> SendResult {
        let is_ask = matches!(mode, SendMode::Ask(_));
        let mailbox = self.mailbox.as_ref();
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

    fn timeout(&self) -> Option<Duration> {
        self.cell.settings().ask_timeout
    }

    fn runtime(&self) -> Option<&Handle> {
        self.cell.runtime()
    }

    fn id(&self) -> ActorId {
        self.cell.id()
    }

    fn type_name(&self) -> &'static str {
        self.cell.type_name()
    }

    fn name(&self) -> Option<Arc<str>> {
        self.cell.label().name
    }

    fn stats(&self) -> Option<Stats> {
        Some(self.cell.stats())
    }

    fn cell(&self) -> Option<Arc<ActorCell>> {
        Some(Arc::clone(&self.cell))
    }

    fn started(&self) -> BoxFuture<'static, Result<(), StartError>> {
        Box::pin(Arc::clone(&self.cell).started())
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.cell.stop();
        Box::pin(Arc::clone(&self.cell).wait_for_stop())
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.cell.kill();
        Box::pin(Arc::clone(&self.cell).wait_for_stop())
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        Box::pin(Arc::clone(&self.cell).stopped())
    }
}

impl<A: Handlers> Drop for LocalRoute<A> {
    fn drop(&mut self) {
        self.cell.stop();
    }
}

impl<A: Handlers> fmt::Debug for LocalRoute<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalRoute").field(&self.cell).finish()
    }
}
