//! Delivers a grain's durable messages, as turns that alternate with those from its mailbox.
//!
//! # Protocol
//!
//! After a hint, the incarnation reads the first messages in its inbox, and runs them in that order. It
//! reads again once it has run them all, if a hint has come meanwhile or the page was full. Ids are committed
//! out of order between senders, so each read starts at the first message, and leaves out those whose turns
//! have ended. What has been read is dropped with the incarnation, and so no failure can reorder it.
//!
//! A message's turn is exclusive, so it has to wait for a run of interleaved turns. Those that were queued when
//! the run began may all join it. The inbox then goes first for as long as the run took.
//!
//! If an incarnation ends with messages that it ran and did not commit, those are *suspects*. The next one
//! stages its state before and after each of them, so that only the one at fault fails again. That *pauses*
//! the inbox, as does a message that cannot be decoded. A sweep's hint resumes it after the pause.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::{Context, Poll},
};

use actors_core::{
    __private::host::{
        BoxError, CallError, CellRef, Envelope, Header, NextStep, Position, ReplyTo,
    },
    ErrorKind, StopReason,
};
use futures::FutureExt;
use tokio::time::Instant;

use super::ActivationShared;
use crate::{
    Grain,
    codec::MessageBody,
    grain::check_whole_turn,
    messages::Cause,
    persistence::{Answer, MESSAGES_PER_READ, MessageTurns, WholeTurn},
    store::{PAGE_BYTES, groups::MessageRecord},
    sys::date,
    telemetry::{Count, Measure, count, log_grain, measure, without_contents},
};

/// While this many messages have run and are not committed, no more are read.
const MOST_UNCOMMITTED: u64 = 2048;

/// One incarnation's reading of its inbox.
pub(super) struct Inbox<G: Grain> {
    shared: Arc<ActivationShared<G>>,
    waiting: VecDeque<MessageRecord>,
    reading: Option<Answer<Vec<MessageRecord>>>,
    /// The store may have messages that have not been read.
    may_have_more: bool,
    /// The suspects are cleared once the incarnation has committed this many messages.
    cleared_at: Option<u64>,
    has_just_run_suspect: bool,
    /// While other turns keep it waiting: since when, and the end of the mailbox at that time.
    gives_way: Option<(Instant, Position)>,
    goes_first_until: Option<Instant>,
}

impl<G: Grain> Inbox<G> {
    pub(super) fn new(shared: Arc<ActivationShared<G>>) -> Box<Self> {
        let cleared_at = shared.grain_type.pauses.suspects(shared.identity.id.key());
        let (waiting, reading, may_have_more, has_just_run_suspect) = Default::default();
        let (gives_way, goes_first_until) = (None, None);
        Box::new(Self {
            shared,
            waiting,
            reading,
            may_have_more,
            cleared_at,
            has_just_run_suspect,
            gives_way,
            goes_first_until,
        })
    }

    /// Whether there is nothing to do until the next hint.
    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.reading.is_none() && !self.may_have_more
    }

    pub(super) fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// Call before turns that may overlap, with the end of the mailbox.
    pub(super) fn give_way(&mut self, end: Position) {
        self.gives_way = Some((Instant::now(), end));
    }

    /// Whether more such turns may start.
    pub(super) fn gives_way(&self, cell_ref: &CellRef) -> bool {
        self.gives_way.is_some_and(|(_, end)| cell_ref.queued_before(end) > 0)
    }

    /// Call between turns. If no message can have the next, the task is woken when one can.
    pub(super) fn poll(&mut self, task: &mut Context<'_>) -> NextStep {
        if let Some((since, _)) = self.gives_way.take() {
            self.goes_first_until = Some(Instant::now() + since.elapsed());
        }
        self.goes_first_until.take_if(|until| *until <= Instant::now());
        match (self.has_message(task), self.goes_first_until) {
            (false, _) => NextStep::Turn,
            (true, None) => NextStep::TurnOrOwn,
            (true, Some(_)) => NextStep::Own,
        }
    }

    /// If it has none but is reading, the task is woken when that ends.
    pub(super) fn has_message(&mut self, task: &mut Context<'_>) -> bool {
        let shared = &*self.shared;
        let (pauses, key) = (&shared.grain_type.pauses, shared.identity.id.key());
        if let Some(cleared_at) = self.cleared_at
            && shared.pipeline().message_turns().committed >= cleared_at
        {
            self.cleared_at = None;
            pauses.remove(key);
        }
        if shared.has_hint() && shared.has_hint.swap(false, SeqCst) {
            self.may_have_more |= !pauses.is_paused(key);
        }
        if !shared.grain_type.delivers_messages() {
            return false;
        }
        while self.waiting.is_empty() {
            if self.reading.is_none() && self.may_have_more {
                let (pipeline, turns) = (shared.pipeline(), shared.pipeline().message_turns());
                if turns.begun - turns.committed < MOST_UNCOMMITTED {
                    let except = pipeline.uncommitted_messages();
                    self.reading =
                        Some(pipeline.storage.messages(shared.identity.id.clone(), except));
                    self.may_have_more = false;
                }
            }
            let Some(Poll::Ready(read)) = self.reading.as_mut().map(|read| read.poll_unpin(task))
            else {
                return false;
            };
            self.reading = None;
            match read {
                Ok(page) => {
                    let bytes: usize = page.iter().map(|message| message.body.len()).sum();
                    self.may_have_more |= page.len() >= MESSAGES_PER_READ || bytes >= PAGE_BYTES;
                    self.waiting = page.into();
                }
                Err(error) => {
                    let (name, error) = (&*shared.identity.name, error.to_string());
                    log_grain!(error, G::__GRAIN.name, name, error, "reading the inbox failed");
                }
            }
        }
        true
    }

    /// Whether the state is to be staged now, between a suspect's turn and any other.
    pub(super) fn must_stage(&mut self) -> bool {
        std::mem::take(&mut self.has_just_run_suspect)
            || (self.cleared_at.is_some() && !self.waiting.is_empty())
    }

    /// Begins the turn of the next message, or pauses at it.
    pub(super) fn next_turn(&mut self) -> Option<Envelope<G>> {
        let (shared, message) = (&*self.shared, self.waiting.pop_front()?);
        if self.waiting.is_empty() {
            self.waiting = VecDeque::new();
        }
        let body = MessageBody::decode(&message.body);
        let handler = body.as_ref().map_or("", |body| body.handler);
        match body.and_then(|body| decode::<G>(&body)) {
            Ok(envelope) => {
                let (id, handler) = (message.id, envelope.handler().name);
                let lag = date::span(date::now() - message.time).as_secs_f64();
                measure(Measure::MessageLag, G::__NAME, "", lag);
                shared.note_call();
                shared.pipeline().begin_whole_turn(WholeTurn::Message { id, handler });
                self.has_just_run_suspect = self.cleared_at.is_some();
                Some(envelope)
            }
            Err(cause) => {
                shared.pause_inbox(
                    1,
                    Cause::Message,
                    (message.id, handler),
                    (ErrorKind::Codec, &cause),
                );
                (self.waiting, self.may_have_more) = (VecDeque::new(), false);
                self.cleared_at = Some(shared.pipeline().message_turns().begun + 1);
                None
            }
        }
    }
}

/// The next incarnation goes on where this one has stopped.
impl<G: Grain> Drop for Inbox<G> {
    fn drop(&mut self) {
        if !self.is_idle() {
            self.shared.has_hint.store(true, SeqCst);
        }
    }
}

fn decode<G: Grain>(body: &MessageBody<'_>) -> Result<Envelope<G>, BoxError> {
    let is_named = |index: &usize| {
        let handler = &G::HANDLERS[*index];
        handler.name == body.handler && !handler.is_reminder
    };
    let index = (0..G::HANDLERS.len()).find(is_named).ok_or("its silo knows no such handler")?;
    let wire = check_whole_turn::<G>(&G::HANDLERS[index]).map_err(|error| error.to_string())?;
    let message = (wire.read_message)(index, &mut &*body.arguments)?;
    Ok(Envelope { message, header: Header::capture(ReplyTo::default(), Some(body.trace)) })
}

impl<G: Grain> ActivationShared<G> {
    /// Call once an incarnation's last commit has ended. Says whether it ran any message.
    pub(super) fn review_inbox(&self, reason: &StopReason) -> bool {
        let turns = self.pipeline.get().map(|pipeline| pipeline.message_turns());
        let MessageTurns { begun, committed, last, is_last_unfinished } = turns.unwrap_or_default();
        if begun > committed {
            let failure = self.commit_failure();
            let cause = match failure.as_ref().map(CallError::kind) {
                Some(ErrorKind::Storage | ErrorKind::Unreachable | ErrorKind::Stopped) => {
                    Cause::Outside
                }
                None if reason.failure().is_none() => Cause::Outside,
                _ if begun - committed == 1 && is_last_unfinished => Cause::Message,
                _ => Cause::Unknown,
            };
            if committed > 0 {
                // The inbox has moved on, so this is no repeat of an earlier failure.
                self.grain_type.pauses.remove(self.identity.id.key());
            }
            let why = failure.map_or_else(|| reason.to_string(), |failure| failure.to_string());
            self.has_hint.store(true, SeqCst);
            self.pause_inbox(begun - committed, cause, last, (ErrorKind::Aborted, &why));
        }
        begun > 0
    }

    /// Whether there are messages that a new incarnation could run now.
    pub(super) fn has_more_messages(&self) -> bool {
        self.has_hint() && self.grain_type.may_hint(self.identity.id.key())
    }

    fn pause_inbox(
        &self,
        suspects: u64,
        cause: Cause,
        (id, handler): (i64, &str),
        (kind, why): (ErrorKind, &dyn std::fmt::Display),
    ) {
        let pause = self.grain_type.pauses.add(self.identity.id.key(), suspects, cause);
        if !pause.is_zero() && cause != Cause::Outside {
            let (key, why) = (&*self.identity.name, why.to_string());
            count(Count::InboxPause, G::__NAME, "");
            let shown = without_contents(kind, &why);
            let cause = format!("paused at message {id}, for `{handler}`: {shown}");
            self.identity.report_failure("inbox", &cause);
            log_grain!(error, G::__GRAIN.name, key, id, handler, why, ?pause, "inbox paused");
        }
    }
}
