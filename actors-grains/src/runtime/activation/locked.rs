//! An activation's part in transactions: granting its lock, and running the holder's steps.
//!
//! # Protocol
//!
//! `lock.rs` has the requests and the steps. The grain is *locked* from the first grant until no transaction holds
//! the lock and all that were prepared are committed. Meanwhile it runs no turn but theirs.
//!
//! 1. **Lock.** Once a request is due, give the inbox its share, wait for the reentrant turns to end, commit what
//!    earlier turns have left, and fence the grain if it has no record. An abort then loses nobody else's work.
//! 2. **Serve** the holder's calls, and prepare its change. A holder that is silent for 5 s loses the lock. So does
//!    one whose reentrant turn takes that long, since it may be waiting for a turn that the lock keeps out.
//! 3. **Pass the lock on**, if the holder's group is queued in this silo and the next one's will be. Only while
//!    nothing else waits for the grain, since that would have to wait for all of them.
//! 4. **Unlock.** One other turn, or a passivation, then goes before the next lock.
//!
//! If a holder goes and leaves a turn running or changes that are not committed, the incarnation ends, and the next loads afresh.

use std::{
    any::Any,
    mem::replace,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use actors_core::{
    __private::{
        host::{ActorHost, CallError, Envelope, InFlight, IncomingAsk, NextStep, ReplyTo},
        macros::{Handler, Mode},
        platform::simulation::{self, Record},
    },
    ErrorKind,
};
use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{
    Activation, GrainType,
    passivation::{Timer, start_timer},
    turn_hooks::GrainTurnHooks,
};
use crate::{
    Grain, Stored,
    error::{lock_lost, unsupported},
    lock::{Attempt, LOCK_TIMEOUT, Lock, Predecessors, Step},
    persistence::{CommitPipeline, Outcome},
    remote::transaction::LockRequest,
    telemetry::{Count, Measure, count, log_grain, measure},
};

/// What load shedding takes a lock for.
const LOCKING: &Handler = &Handler {
    name: "transaction",
    mode: Mode::Sync,
    skip_abandoned: false,
    opens_reply: false,
    is_reminder: false,
    is_read_only: false,
    may_await: false,
};

/// For how long durable messages may go before a lock, once they have been read.
const INBOX_SHARE: Duration = Duration::from_millis(100);

/// Durable messages have no place in the mailbox. So that transactions do not starve them, one read of the inbox
/// goes before each time that the grain is locked.
#[derive(Clone, Copy)]
enum InboxShare {
    Unread,
    Until(Instant),
    Spent,
}

pub(super) struct LockedTurns<G: Grain> {
    /// The call that is to have the next turn.
    pub(super) call: Option<Envelope<G>>,
    pub(super) awaits_reentrant_turns: bool,
    inbox_share: InboxShare,
    has_reentrant_turn: bool,
    /// Since when the holder has had no step, or its reentrant turn has run.
    idle_since: Option<Instant>,
    /// It may be from an earlier time of idleness, so that a busy lock needs no timer for each step.
    timer: Option<Timer>,
}

impl<G: Grain> LockedTurns<G> {
    fn new() -> Box<Self> {
        Box::new(Self {
            call: None,
            awaits_reentrant_turns: false,
            inbox_share: InboxShare::Unread,
            has_reentrant_turn: false,
            idle_since: None,
            timer: None,
        })
    }

    /// Call while the holder has no step. If it has time left, the task is woken when that is over.
    fn has_expired(&mut self, task: &mut Context<'_>) -> bool {
        let now = Instant::now();
        let left = LOCK_TIMEOUT.saturating_sub(now - *self.idle_since.get_or_insert(now));
        if !left.is_zero() && self.timer.as_ref().is_none_or(|timer| timer.is_elapsed()) {
            self.timer = Some(start_timer(left, task));
        }
        left.is_zero()
    }
}

impl<G: Grain> GrainType<G> {
    pub(crate) fn check_lockable(&self) -> Result<(), CallError> {
        if self.has_one_activation() {
            return Ok(());
        }
        Err(unsupported(
            "a stateless worker, or a `local` grain of a cluster, cannot be in a transaction",
        ))
    }

    /// Queues a request for a grain's lock. `activate` is called unless the grain is `found`.
    pub(crate) fn request_lock(
        &self,
        key: &[u8],
        (attempt, request): (Arc<Attempt>, LockRequest),
        commits_here: bool,
        found: Option<Arc<Activation<G>>>,
        activate: impl FnOnce() -> Result<Arc<Activation<G>>, CallError>,
    ) -> Result<(Arc<Lock>, Locking), CallError> {
        self.check_lockable()?;
        self.silo.group_storage()?;
        let timeout = Duration::from_millis(request.time_left_ms.into());
        let ask = || Some(IncomingAsk { timeout, is_follow_up: request.is_follow_up });
        self.admit_ask(key, found.as_deref(), LOCKING, ask)?;
        let activation = found.map_or_else(activate, Ok)?;
        let (lock, grain) =
            (activation.shared.lock.get_or_init(Arc::default), activation.route.cell_ref());
        let (patience, began) = (request.patience(), Instant::now());
        let acquired = lock.acquire(grain, attempt, (patience, timeout), commits_here)?;
        let timed = async move {
            let acquired = acquired.await;
            measure(Measure::LockWait, G::__NAME, "", began.elapsed().as_secs_f64());
            acquired
        };
        Ok((Arc::clone(lock), Box::pin(timed)))
    }
}

/// The wait for a lock.
pub(crate) type Locking = BoxFuture<'static, Result<Predecessors, CallError>>;

impl<G: Grain> GrainTurnHooks<G> {
    /// What follows, or `None` if the grain is not locked and goes on as usual.
    #[inline(never)]
    pub(super) fn poll_lock(
        &mut self,
        state: &mut G,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> Poll<Option<NextStep>> {
        let shared = Arc::clone(&self.shared);
        let (lock, pipeline) = (shared.lock.get().expect("it was asked for"), shared.pipeline());
        if self.locked.is_none() {
            lock.attach(pipeline, task.waker());
        }
        shared.pipeline_and_state(state);
        loop {
            if pipeline.failure().is_some() || !ready!(self.poll_permit(task)) {
                return Poll::Ready(Some(NextStep::End));
            }
            if !pipeline.is_locked() {
                if !ready!(self.poll_locked(lock, pipeline, state, in_flight, task)) {
                    return Poll::Ready(None);
                }
                lock.grant(&self.cell_ref, false);
                continue;
            }
            let locked = self.locked.as_mut().expect("it has been locked");
            if locked.call.is_some() {
                return Poll::Ready(Some(NextStep::Own));
            }
            // One of the holder's own, whose end brings the task here again.
            let is_busy = has_reentrant_turns::<G>(in_flight);
            if replace(&mut locked.has_reentrant_turn, is_busy) != is_busy {
                locked.idle_since = None;
            }
            match lock.next_step(!is_busy) {
                Some((_, None)) if !locked.has_expired(task) => return Poll::Pending,
                Some((_, None)) => self.expire(lock),
                Some((attempt, Some(step))) => {
                    locked.idle_since = None;
                    match step {
                        Step::Call(call) => locked.call = Some(keep_reply(call)),
                        Step::Prepare(reply) => prepare(lock, pipeline, attempt, state, reply),
                    }
                }
                None if is_busy || pipeline.is_dirty() => pipeline.fail_later_turns(rolled_back()),
                None if pipeline.try_unlock() => {
                    self.locked = None;
                    if lock.is_wanted() {
                        task.waker().wake_by_ref();
                    }
                    return Poll::Ready(None);
                }
                None => {
                    locked.idle_since = None;
                    if !(self.may_pass_on(pipeline) && lock.grant(&self.cell_ref, true)) {
                        return Poll::Pending;
                    }
                }
            }
        }
    }

    /// Ready with whether the pipeline is locked now, for the first request.
    fn poll_locked(
        &mut self,
        lock: &Lock,
        pipeline: &Arc<CommitPipeline>,
        state: &mut G,
        in_flight: &dyn Fn() -> InFlight,
        task: &mut Context<'_>,
    ) -> Poll<bool> {
        if !lock.is_due(&self.cell_ref) {
            self.locked = None;
            return Poll::Ready(false);
        }
        let (locked, are_running) =
            (self.locked.get_or_insert_with(LockedTurns::new), has_reentrant_turns::<G>(in_flight));
        if replace(&mut locked.awaits_reentrant_turns, are_running) || are_running {
            lock.note_reentrant_turns(are_running);
        }
        if self.inbox_goes_first(task) || are_running {
            return Poll::Ready(false);
        }
        self.shared.stage(state);
        if pipeline.try_lock() { Poll::Ready(true) } else { Poll::Pending }
    }

    /// If it does, a message can have the next turn, or the task is woken when the inbox has been read.
    fn inbox_goes_first(&mut self, task: &mut Context<'_>) -> bool {
        let (has_message, is_reading) = if self.has_inbox_work() {
            let inbox = self.inbox();
            (inbox.has_message(task), inbox.is_reading())
        } else {
            (false, false)
        };
        let share = &mut self.locked.as_mut().expect("a request is due").inbox_share;
        *share = match *share {
            InboxShare::Unread if has_message => InboxShare::Until(Instant::now() + INBOX_SHARE),
            InboxShare::Unread if is_reading => InboxShare::Unread,
            InboxShare::Until(end) if has_message && Instant::now() < end => InboxShare::Until(end),
            _ => InboxShare::Spent,
        };
        !matches!(share, InboxShare::Spent)
    }

    fn may_pass_on(&self, pipeline: &CommitPipeline) -> bool {
        pipeline.has_room_to_prepare()
            && !self.shared.is_stopping()
            && !self.has_inbox_work()
            && !self.cell_ref.is_feed_ready()
    }

    fn expire(&self, lock: &Lock) {
        let key = &*self.shared.identity.name;
        let transaction = lock.holder().map(|holder| holder.to_string()).unwrap_or_default();
        count(Count::LockExpiry, G::__NAME, "");
        log_grain!(warn, G::__GRAIN.name, key, transaction, "lock expired");
        simulation::record(Record::Other, || {
            format!(
                "the lock of {} {key:?} expires: transaction {transaction} is silent",
                G::__NAME
            )
        });
        lock.revoke();
    }
}

fn has_reentrant_turns<G: Grain>(in_flight: &dyn Fn() -> InFlight) -> bool {
    G::HANDLERS.iter().any(|handler| handler.mode == Mode::Reentrant) && in_flight().turns
}

/// A reply that is kept is not held for the commit.
fn keep_reply<G: Grain>(call: Box<dyn Any + Send>) -> Envelope<G> {
    let envelope: Envelope<G> = *call.downcast().expect("it is a call to this grain");
    envelope.header.keep_reply();
    envelope
}

fn prepare<G: Grain>(
    lock: &Lock,
    pipeline: &CommitPipeline,
    attempt: u64,
    state: &mut G,
    reply: ReplyTo,
) {
    let record = Stored::record_change(G::__stored(state).as_deref(), pipeline);
    match record.and_then(|record| pipeline.prepare(attempt, record)) {
        Ok(group) => {
            // Its release may have come too early to find the change.
            if lock.holder().is_none() {
                pipeline.end_prepared(attempt, Outcome::Aborted);
                return reply.fail(lock_lost());
            }
            reply.put(group);
            reply.release();
        }
        Err(error) => reply.fail(error),
    }
}

fn rolled_back() -> CallError {
    CallError::maybe_run(ErrorKind::Aborted)
        .because("the grain was reloaded, to undo a transaction that was not committed")
}
