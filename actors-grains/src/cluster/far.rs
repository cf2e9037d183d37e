//! The caller's end of a call that leaves its silo as bytes.

use std::{
    borrow::Cow,
    fmt,
    future::poll_fn,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use actors_core::{
    __private::{
        BoxError, Envelope, Fault, Patience, ReplyTo, Setback, Ticket, channel, current_residence,
    },
    ErrorKind,
};

use super::{Op, Request, Routes};
use crate::{Grain, format};

/// A call on its way. Dropping it fails it.
pub struct FarCall {
    op: Op,
    handler: Cow<'static, str>,
    arguments: Vec<u8>,
    deadline: Option<Instant>,
    from_a_turn: bool,
    trace: String,
    /// `None` if the caller cannot take it back.
    ticket: Option<Ticket>,
    /// Whether a silo may have started it.
    is_out: bool,
    reply: ReplyTo,
    put: fn(&ReplyTo, &[u8]) -> Result<(), BoxError>,
}

impl FarCall {
    fn new(op: Op, handler: Cow<'static, str>, timeout: Option<Duration>, reply: ReplyTo) -> Self {
        Self {
            op,
            handler,
            arguments: Vec::new(),
            deadline: timeout.map(|timeout| Instant::now() + timeout),
            from_a_turn: current_residence().is_some(),
            trace: String::new(),
            ticket: None,
            is_out: false,
            reply,
            put: |reply, _| {
                reply.put(());
                Ok(())
            },
        }
    }

    /// The call as its host sees it.
    pub fn request<'a>(&'a self, kind: &'a str, key: &'a [u8]) -> Request<'a> {
        Request {
            op: self.op,
            kind,
            key,
            handler: &self.handler,
            arguments: &self.arguments,
            deadline: self.deadline,
            from_a_turn: self.from_a_turn,
            trace: &self.trace,
            is_own: false,
        }
    }

    /// The bytes of its arguments.
    pub fn size(&self) -> usize {
        self.arguments.len()
    }

    /// Whether a grain's turn made it.
    pub fn is_from_a_turn(&self) -> bool {
        self.from_a_turn
    }

    /// Whether its caller waits for the outcome.
    pub fn is_awaited(&self) -> bool {
        self.reply.is_ask()
    }

    /// Whether its caller has taken it back, or its deadline has passed.
    pub fn is_stale(&self) -> bool {
        self.ticket.as_ref().is_some_and(Ticket::is_withdrawn)
            || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Notes that it is about to be sent. False if its caller has taken it back.
    pub fn depart(&mut self) -> bool {
        self.is_out = self.ticket.as_ref().is_none_or(Ticket::take);
        self.is_out
    }

    /// Notes that it certainly did not start.
    pub fn come_back(&mut self) {
        self.is_out = false;
        self.ticket.iter().for_each(Ticket::give_back);
    }

    /// Ends it with its host's answer.
    pub fn answer(mut self, value: &[u8]) {
        match (self.put)(&self.reply, value) {
            Ok(()) => {
                self.op = Op::Ask;
                std::mem::take(&mut self.reply).release();
            }
            Err(cause) => {
                let cause = format!("the reply cannot be decoded: {cause}");
                self.fail(Fault::maybe_run(ErrorKind::Codec).because(cause));
            }
        }
    }

    /// Ends it without an answer.
    pub fn fail(mut self, fault: Fault) {
        self.end_badly(fault);
    }

    /// Ends it as its sender learns of the refusal in another way.
    pub fn refuse(mut self, fault: Fault) -> Fault {
        self.op = Op::Ask;
        self.end_badly(fault.clone());
        fault
    }

    fn end_badly(&mut self, fault: Fault) {
        if std::mem::replace(&mut self.op, Op::Ask) == Op::Tell && !self.is_awaited() {
            let (handler, why) = (&*self.handler, fault.to_string());
            tracing::warn!(target: "actors_grains", handler, why, "dead letter");
        }
        std::mem::take(&mut self.reply).fail(fault);
    }
}

impl Drop for FarCall {
    fn drop(&mut self) {
        if self.is_awaited() || self.op == Op::Tell {
            let fault = if self.is_out { Fault::maybe_run } else { Fault::not_run };
            self.end_badly(fault(ErrorKind::Stopped).because("the caller's silo has shut down"));
        }
    }
}

impl fmt::Debug for FarCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FarCall").field(&self.op).field(&self.handler).finish()
    }
}

pub(crate) fn send_far<G: Grain>(
    routes: &Arc<dyn Routes>,
    key: &[u8],
    Envelope { message, mut reply }: Envelope<G>,
    patience: Patience<'_>,
    timeout: Option<Duration>,
) -> Result<(), Box<Setback>> {
    let wire = G::__WIRE.expect("a local grain has no routes");
    let (index, mut arguments) = (G::handler_index(&message), Vec::new());
    let encoded = (wire.write_arguments)(&message, &mut arguments).and_then(|()| {
        let fits = arguments.len() <= format::LARGEST;
        fits.then_some(()).ok_or_else(|| "the arguments are larger than the limit of 16 MiB".into())
    });
    encoded.map_err(|cause| Fault::not_run(ErrorKind::Codec).because(cause))?;
    let trace = reply.take_trace().unwrap_or_default();
    if !reply.depart() {
        // It has been failed to end a deadlock.
        return Ok(());
    }

    let (handler, ticket) = (G::HANDLERS[index].name().into(), Ticket::default());
    let (mut call, setback) = match patience {
        Patience::UntilAnswered(_) => {
            let mut call = FarCall::new(Op::Ask, handler, timeout, reply);
            call.put = (wire.answer_of)(index).expect("its arguments could travel").put;
            (call, Some(Setback::away(ticket.clone(), None)))
        }
        Patience::UntilQueued(waker) => {
            let (reply, queued) = channel::<()>(waker);
            let setback = Setback::away(ticket.clone(), Some(queued));
            (FarCall::new(Op::Tell, handler, timeout, reply), Some(setback))
        }
        Patience::None => (FarCall::new(Op::Tell, handler, timeout, reply), None),
    };
    call.trace = trace;
    (call.arguments, call.ticket) = (arguments, setback.is_some().then_some(ticket));
    Arc::clone(routes).send(key, call)?;
    setback.map_or(Ok(()), Err)
}

/// Sends something other than a message, at once, and gives the future of its outcome.
pub(crate) fn command(
    routes: &Arc<dyn Routes>,
    key: &[u8],
    op: Op,
    name: String,
    timeout: Option<Duration>,
) -> impl Future<Output = Result<(), Fault>> + Send + use<> {
    let (reply, mut done) = channel::<()>(Waker::noop());
    let _also_in_the_reply =
        Arc::clone(routes).send(key, FarCall::new(op, name.into(), timeout, reply));
    poll_fn(move |task| done.poll(task.waker()))
}
