//! Turns whose effects are known only when they end, and turns whose effects cannot be committed.
//!
//! - A [`WholeTurn`] consumes a message or leaves a receipt. That is added when the turn ends, since the state
//!   may be staged just before its handler starts. It may not `save()`, so it is committed whole.
//! - A *stateless* turn overlaps others without having the state: it is interleaved, or is reentrant and runs
//!   beside an exclusive turn. Its sends are kept apart until its step has succeeded, and are then staged by
//!   themselves, so that they wait for no other turn and are undone with none.
//! - A turn is *refused* if it does something that cannot be committed. It is undone and its reply fails.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use actors_core::{
    __private::host::{CallError, ReplyTo},
    ErrorKind,
};

use super::CommitPipeline;
use crate::{
    codec::{self, ReceiptData, ReplyCodec},
    error::{codec_error, unsupported},
    persistence::receipts::Slot,
    store::groups::{NewMessage, Receipt},
    sys::date,
    telemetry::{Count, count, log_grain},
};

// The bits of `turn_flags`. Only code that runs as the grain changes them.
const IN_WHOLE_TURN: u8 = 1;
const HAS_STATELESS_SENDS: u8 = 2;
const HAS_REFUSED: u8 = 4;
/// Some turn has called `cx.fail()`, so the incarnation is about to end.
pub(super) const HAS_FAILED: u8 = 8;
/// The whole turn has tried to `save()`.
const HAS_TRIED_TO_SAVE: u8 = 16;
/// Every turn is a transaction's.
pub(super) const IS_LOCKED: u8 = 32;

#[derive(Clone)]
pub(crate) enum WholeTurn {
    Message { id: i64, handler: &'static str },
    Keyed { slot: Arc<Slot>, digest: u64, reply_codec: ReplyCodec },
}

#[derive(Default)]
pub(super) struct Turns {
    whole: Option<WholeTurn>,
    /// Each with the number of its turn.
    stateless_sends: Vec<(u64, NewMessage)>,
    pub(super) stateless_bytes: usize,
    pub(super) messages: MessageTurns,
}

/// The turns that one incarnation has run for durable messages.
#[derive(Clone, Copy, Default)]
pub(crate) struct MessageTurns {
    pub(crate) begun: u64,
    pub(crate) committed: u64,
    /// The id and handler of the latest.
    pub(crate) last: (i64, &'static str),
    /// It has not ended well.
    pub(crate) is_last_unfinished: bool,
}

fn save_in_whole_turn() -> CallError {
    unsupported(
        "a turn for a durable message or an idempotency key is committed whole, and cannot `save()`",
    )
}

/// Not `Aborted`, or its caller would try it again until the deadline.
pub(super) fn called_fail() -> CallError {
    CallError::maybe_run(ErrorKind::Panicked).because("it called `cx.fail`")
}

impl CommitPipeline {
    #[inline]
    pub(super) fn has_turn_flag(&self, flag: u8) -> bool {
        self.turn_flags.load(Relaxed) & flag != 0
    }

    #[inline]
    pub(crate) fn is_in_whole_turn(&self) -> bool {
        self.has_turn_flag(IN_WHOLE_TURN)
    }

    pub(crate) fn begin_whole_turn(&self, turn: WholeTurn) {
        self.turn_flags.fetch_or(IN_WHOLE_TURN, Relaxed);
        let mut stages = self.stages.lock();
        let Turns { whole, messages, .. } = &mut stages.groups.get_or_insert_default().turns;
        if let WholeTurn::Message { id, handler } = turn {
            (messages.begun, messages.last) = (messages.begun + 1, (id, handler));
            messages.is_last_unfinished = true;
        }
        *whole = Some(turn);
    }

    /// An exclusive turn has ended without a failure. `is_error` if its handler gave an `Err`.
    #[cold]
    pub(crate) fn end_whole_turn(&self, is_error: bool) {
        let flags = self.turn_flags.fetch_and(!(IN_WHOLE_TURN | HAS_TRIED_TO_SAVE), Relaxed);
        if is_error && flags & HAS_TRIED_TO_SAVE != 0 {
            // It has most likely stopped there, and its message would be consumed with the rest undone.
            return self.refuse_turn(save_in_whole_turn());
        }
        let mut ended = None;
        self.change_groups(|groups| {
            ended = groups.turns.whole.take();
            if let Some(WholeTurn::Message { id, .. }) = ended {
                groups.dirty.consumed.push(id);
                groups.turns.messages.is_last_unfinished = self.dirty_turns.is_failing();
            }
        });
        let Some(WholeTurn::Message { handler, .. }) = ended else { return };
        if is_error {
            count(Count::MessageError, self.identity.actor, handler);
        }
        // So that `cx.fail()` leaves the message in the inbox, though the turn changed nothing else.
        if !is_error || self.dirty_turns.is_failing() {
            self.dirty_turns.note_change();
        }
    }

    /// Gives the error of a `save()` in a whole turn.
    pub(in crate::persistence) fn refuse_save(&self) -> CallError {
        self.turn_flags.fetch_or(HAS_TRIED_TO_SAVE, Relaxed);
        save_in_whole_turn()
    }

    /// `cx.fail()`, in a step that `has_state` or runs beside the one that has.
    pub(crate) fn fail_step(&self, has_state: bool) {
        self.turn_flags.fetch_or(HAS_FAILED, Relaxed);
        if has_state {
            self.dirty_turns.fail_step();
        }
    }

    pub(crate) fn message_turns(&self) -> MessageTurns {
        self.stages.lock().groups.as_ref().map(|groups| groups.turns.messages).unwrap_or_default()
    }

    /// Call with each reply that a turn gives. Says whether to hold it, if that is not as usual.
    #[inline]
    pub(crate) fn note_reply(&self, reply: &ReplyTo) -> Option<bool> {
        if !self.has_turn_flag(IN_WHOLE_TURN | HAS_REFUSED | IS_LOCKED) {
            return None;
        }
        if self.is_locked() {
            return Some(self.holds_while_locked(reply));
        }
        self.end_keyed_turn(reply).or(self.has_turn_flag(HAS_REFUSED).then_some(true))
    }

    /// `None` unless this is the reply of the keyed turn. Otherwise says whether to hold it.
    #[cold]
    fn end_keyed_turn(&self, reply: &ReplyTo) -> Option<bool> {
        let whole = self.stages.lock().groups.as_ref()?.turns.whole.clone();
        let Some(WholeTurn::Keyed { slot, digest, reply_codec }) = whole else { return None };
        match (reply_codec.encode_kept)(reply)?.and_then(codec::limit_item) {
            _ if self.dirty_turns.is_failing() => self.refuse_turn(called_fail()),
            // As for a message. The caller gets the handler's error, which waits for no commit.
            Ok(answer) if self.has_turn_flag(HAS_TRIED_TO_SAVE) && codec::is_err(&answer) => {
                self.refuse_turn(save_in_whole_turn());
                return Some(false);
            }
            Ok(answer) => {
                let expires = date::after(self.storage.receipt_life);
                let receipt =
                    Receipt::new(expires, ReceiptData { digest, answer: &answer }.encode());
                slot.set(receipt.clone());
                self.dirty_turns.note_change();
                self.change_groups(|groups| groups.dirty.add_receipt(slot, receipt));
            }
            Err(cause) => {
                self.refuse_turn(codec_error(format!("its answer cannot be stored: {cause}")));
            }
        }
        Some(true)
    }

    pub(crate) fn send_from_stateless_turn(&self, turn: u64, message: NewMessage) {
        self.turn_flags.fetch_or(HAS_STATELESS_SENDS, Relaxed);
        self.change_groups(|groups| {
            groups.turns.stateless_bytes += message.size();
            groups.turns.stateless_sends.push((turn, message));
        });
    }

    #[inline]
    pub(crate) fn complete_stateless_step(self: &Arc<Self>, turn: u64) {
        if self.has_turn_flag(HAS_STATELESS_SENDS) {
            self.stage_sends_of(turn);
        }
    }

    fn stage_sends_of(self: &Arc<Self>, turn: u64) {
        let mut stages = self.stages.lock();
        let Some(groups) = &mut stages.groups else { return };
        let Turns { stateless_sends, stateless_bytes, .. } = &mut groups.turns;
        let sends = stateless_sends.extract_if(.., |(sender, _)| *sender == turn);
        let sends = Vec::from_iter(sends.map(|(_, message)| message));
        *stateless_bytes -= sends.iter().map(NewMessage::size).sum::<usize>();
        if stateless_sends.is_empty() {
            self.turn_flags.fetch_and(!HAS_STATELESS_SENDS, Relaxed);
        }
        if sends.is_empty() || stages.failure.is_some() {
            return;
        }
        if self.has_turn_flag(HAS_FAILED) {
            drop(stages);
            let cause = "its messages were not sent because a turn called `cx.fail`";
            return self.refuse_turn(CallError::maybe_run(ErrorKind::Aborted).because(cause));
        }
        // They may tell of a state that is not staged yet, or be a transaction's.
        if self.dirty_turns.has_ended_turns() || self.is_locked() {
            stages.groups.get_or_insert_default().has_stateless_sends = true;
            drop(stages);
            return sends.into_iter().for_each(|message| self.send(message));
        }
        let staged = &mut stages.groups.get_or_insert_default().staged;
        sends.into_iter().for_each(|message| staged.send(message));
        let was_idle = self.open_staged(&mut stages, true);
        drop(stages);
        if was_idle {
            self.storage.queue_commit(Arc::clone(self));
        }
    }

    /// Undoes the running turn and ends the incarnation. What was staged before it is still written.
    #[cold]
    pub(crate) fn refuse_turn(&self, error: CallError) {
        if self.turn_flags.fetch_or(HAS_REFUSED, Relaxed) & HAS_REFUSED != 0 {
            return;
        }
        let (identity, why) = (&self.identity, error.to_string());
        count(Count::CommitFailure, identity.actor, "");
        identity.report_failure("commit", &why);
        log_grain!(error, identity.id.kind(), &*identity.name, error = why, "turn refused");
        let cause = format!("its changes were undone because a later turn was refused: {why}");
        self.undo(&CallError::maybe_run(ErrorKind::Aborted).because(cause));
        self.fail_later_turns(error.into_maybe_run());
    }
}
