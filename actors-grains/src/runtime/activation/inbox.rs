//! Delivers a grain's durable messages, as turns that alternate with those from its mailbox.
//!
//! # Protocol
//!
//! After a hint, the incarnation reads the first messages in its inbox, and runs them in that order. It
//! reads again once it has run them all, if a hint has come meanwhile or the page was full. Ids are committed
//! out of order between senders, so each read starts at the first message, and leaves out those whose turns
//! have ended. What has been read is dropped with the incarnation, and so no failure can reorder it.
//!
//! If an incarnation ends with messages that it ran and did not commit, those are *suspects*. The next one
//! stages its state before and after each of them, so that only the one at fault fails again. That *pauses*
//! the inbox, as does a message that cannot be decoded. A sweep's hint resumes it after the pause.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::SeqCst},
    task::{Context, Poll},
};

use actors_core::__private::host::{BoxError, Envelope, Header, ReplyTo};
use futures::FutureExt;

use super::ActivationShared;
use crate::{
    Grain,
    codec::MessageBody,
    grain::check_whole_turn,
    persistence::{Answer, MESSAGES_PER_READ, MessageTurns, WholeTurn},
    store::{PAGE_BYTES, groups::MessageRecord},
    sys::date,
    telemetry::{Count, Measure, count, log_grain, measure},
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
}

impl<G: Grain> Inbox<G> {
    pub(super) fn new(shared: Arc<ActivationShared<G>>) -> Box<Self> {
        let cleared_at = shared.grain_type.pauses.suspects(shared.identity.id.key());
        let (waiting, reading, may_have_more, has_just_run_suspect) = Default::default();
        Box::new(Self { shared, waiting, reading, may_have_more, cleared_at, has_just_run_suspect })
    }

    /// Whether there is nothing to do until the next hint.
    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.reading.is_none() && !self.may_have_more
    }

    /// Whether a message can have the next turn. If one cannot yet, the task is woken when it can.
    pub(super) fn poll(&mut self, task: &mut Context<'_>) -> bool {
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
                shared.pause_inbox(1, true, (message.id, handler), &cause);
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
    /// Call once an incarnation's last commit has ended, with what ended it. Says whether the next should
    /// start at once, to go on with the inbox.
    pub(super) fn review_inbox(&self, why: &dyn Fn() -> String) -> bool {
        let turns = self.pipeline.get().map(|pipeline| pipeline.message_turns());
        let MessageTurns { begun, committed, last, is_last_unfinished } = turns.unwrap_or_default();
        if begun > committed {
            let suspects = begun - committed;
            self.has_hint.store(true, SeqCst);
            self.pause_inbox(suspects, suspects == 1 && is_last_unfinished, last, &why());
        }
        // Otherwise a grain that ends before its first message would be loaded again and again.
        begun > 0 && self.has_hint() && self.grain_type.may_hint(self.identity.id.key())
    }

    fn pause_inbox(
        &self,
        suspects: u64,
        is_certain: bool,
        (id, handler): (i64, &str),
        why: &dyn std::fmt::Display,
    ) {
        let pause = self.grain_type.pauses.add(self.identity.id.key(), suspects, is_certain);
        if !pause.is_zero() {
            let (key, why) = (&*self.identity.name, why.to_string());
            count(Count::InboxPause, G::__NAME, "");
            log_grain!(error, G::__GRAIN.name, key, id, handler, why, ?pause, "inbox paused");
        }
    }
}
