//! A grain's lock, which gives one attempt of a transaction all of the grain's turns.
//!
//! # Protocol
//!
//! This is the meeting place. Coordinators, or the silo in their name, add requests and steps from any thread. Only
//! the activation's task grants a request and takes a step, between two turns (`runtime/activation/locked.rs`).
//!
//! | The attempt is | Entered by | Until |
//! |---|---|---|
//! | waiting | [`Lock::acquire`] | the messages and requests before it are done, or its patience ends |
//! | the holder | [`Lock::grant`] | [`Lock::release`] with its outcome, or [`Lock::pass_on`] |
//!
//! Requests do not go through the mailbox, but each notes the mailbox's end, and so keeps its place among the
//! messages. If its patience ends, the next attempt has the same place, so that a long queue shuts nobody out. The
//! holder's steps go past the mailbox. Each names its attempt, and fails unless that is the holder.
//!
//! Whoever changes the state wakes the task afterwards. The task leaves its waker here before it grants anything.

use std::{
    any::Any,
    borrow::Cow,
    collections::VecDeque,
    fmt,
    future::poll_fn,
    mem::take,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::Waker,
    time::Duration,
};

use actors_core::{
    __private::host::{
        CallError, CellRef, HostLock, Mutex, Position, ReplyReceiver, ReplyTo, await_host, channel,
    },
    ErrorKind,
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use crate::{
    codec,
    error::lock_lost,
    persistence::{CommitPipeline, Outcome},
    store::groups::Group,
};

/// A holder that is not heard of for this long loses the lock.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// The most grains in one transaction.
pub(crate) const MOST_GRAINS: usize = 64;
/// The most requests that wait for one lock, places that it keeps, and steps of its holder.
const MOST_QUEUED: usize = 4096;
/// How many attempts a silo remembers as abandoned.
const MOST_ABANDONED: usize = 256;

/// One attempt of a transaction, as its grains know it. The names are part of the wire format.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) id: u64,
    /// The id of its transaction's first attempt.
    pub(crate) first: u64,
    /// Where the program began the transaction.
    pub(crate) file: Cow<'static, str>,
    pub(crate) line: u32,
    /// The [digest](codec::digest_of_grain) of each of its grains.
    pub(crate) grains: Vec<u64>,
}

impl Attempt {
    pub(crate) fn has_grain(&self, kind: &str, key: &[u8]) -> bool {
        self.grains.contains(&codec::digest_of_grain(kind, key))
    }

    /// Enough of the id to tell attempts apart in a snapshot or a trace.
    pub(crate) fn short_id(&self) -> String {
        format!("{:08x}", self.id as u32)
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}:{}", self.short_id(), self.file.escape_debug(), self.line)
    }
}

/// What comes with a lock that was passed on: whether the transactions before this one get committed.
pub(crate) type Predecessors = Option<ReplyReceiver<()>>;

pub(crate) enum Step {
    /// An `Envelope` of the grain's type.
    Call(Box<dyn Any + Send>),
    /// Asks for the grain's `Group`.
    Prepare(ReplyTo),
}

#[derive(Default)]
pub(crate) struct Lock {
    state: Mutex<State>,
    /// Whether any request waits. It spares each turn the mutex.
    is_wanted: AtomicBool,
    /// Set before the first grant.
    pipeline: OnceLock<Arc<CommitPipeline>>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Request>,
    holder: Option<Arc<Attempt>>,
    steps: VecDeque<Step>,
    awaits_reentrant_turns: bool,
    grants: u64,
    /// The places of transactions whose patience has ended, oldest first.
    kept_places: VecDeque<KeptPlace>,
    task: Option<Waker>,
}

struct Request {
    attempt: Arc<Attempt>,
    /// The end of the mailbox when it came.
    position: Position,
    /// Its group will be queued in this silo.
    commits_here: bool,
    reply: ReplyTo,
}

struct KeptPlace {
    transaction: u64,
    position: Position,
    until: Instant,
}

impl State {
    /// Where an earlier attempt of this transaction has stood.
    fn kept_place(&mut self, attempt: &Attempt) -> Option<Position> {
        while self.kept_places.front().is_some_and(|place| place.until <= Instant::now()) {
            self.kept_places.pop_front();
        }
        let mut places = self.kept_places.iter().rev().take_while(|_| attempt.first != attempt.id);
        places.find(|place| place.transaction == attempt.first).map(|place| place.position)
    }

    fn is_held_by(&self, attempt: u64) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.id == attempt)
    }

    fn wake_task(&self) {
        if let Some(task) = &self.task {
            task.wake_by_ref();
        }
    }
}

fn too_many(what: &str) -> CallError {
    CallError::not_run(ErrorKind::Full).because(format!("{MOST_QUEUED} {what}"))
}

/// Gives up a request, or its lock, unless it is told that the requester has that.
struct ReleaseOnDrop(Option<Arc<Lock>>, u64);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        if let Some(lock) = &self.0 {
            lock.release(self.1, Outcome::Aborted);
        }
    }
}

/// The coordinator's side.
impl Lock {
    /// Queues a request now, and gives the future of the lock. That fails with `Timeout` after `patience`.
    pub(crate) fn acquire(
        self: &Arc<Self>,
        grain: CellRef,
        attempt: Arc<Attempt>,
        (patience, time_left): (Duration, Duration),
        commits_here: bool,
    ) -> Result<impl Future<Output = Result<Predecessors, CallError>> + Send + use<>, CallError>
    {
        let ((reply, granted), id) = (channel::<Predecessors>(Waker::noop()), attempt.id);
        let mut state = self.state.lock();
        if state.waiting.len() >= MOST_QUEUED {
            return Err(too_many("transactions wait for its lock"));
        }
        let kept_place = state.kept_place(&attempt);
        let (position, transaction) =
            (kept_place.unwrap_or_else(|| grain.end_position()), attempt.first);
        state.waiting.push_back(Request { attempt, position, commits_here, reply });
        self.is_wanted.store(true, SeqCst);
        let is_next = state.waiting.len() == 1 && state.holder.is_none();
        drop(state);
        if is_next {
            grain.wake();
        }
        let mut guard = ReleaseOnDrop(Some(Arc::clone(self)), id);
        Ok(async move {
            if let Ok(granted) = timeout(patience, await_host(grain, granted)).await {
                return granted.inspect(|_| guard.0 = None);
            }
            let lock = guard.0.as_ref().expect("it is not granted");
            if kept_place.is_none() {
                lock.keep_place(KeptPlace {
                    transaction,
                    position,
                    until: Instant::now() + time_left,
                });
            }
            Err(lock.not_in_time(patience))
        })
    }

    fn keep_place(&self, place: KeptPlace) {
        let places = &mut self.state.lock().kept_places;
        if places.len() >= MOST_QUEUED {
            places.pop_front();
        }
        places.push_back(place);
    }

    fn not_in_time(&self, patience: Duration) -> CallError {
        let state = self.state.lock();
        let obstacle = match &state.holder {
            Some(holder) => format!("the transaction {holder} has it"),
            None if state.awaits_reentrant_turns => "its reentrant turns have not ended".into(),
            None => "earlier work of the grain has not ended, or is not committed".into(),
        };
        let cause = format!("its lock was not free within {patience:?}: {obstacle}");
        CallError::not_run(ErrorKind::Timeout).because(cause)
    }

    pub(crate) fn add_step(&self, attempt: u64, step: Step) -> Result<(), CallError> {
        let mut state = self.state.lock();
        if !state.is_held_by(attempt) {
            return Err(lock_lost());
        }
        if state.steps.len() >= MOST_QUEUED {
            return Err(too_many("calls of this transaction wait for the grain"));
        }
        state.steps.push_back(step);
        state.wake_task();
        Ok(())
    }

    /// Asks now for the grain's part of the holder's group.
    pub(crate) fn prepare(
        &self,
        attempt: u64,
    ) -> impl Future<Output = Result<Group, CallError>> + Send + use<> {
        let (reply, mut prepared) = channel::<Group>(Waker::noop());
        let added = self.add_step(attempt, Step::Prepare(reply));
        poll_fn(move |task| {
            added.clone()?;
            prepared.poll(task.waker())
        })
    }

    /// Ends the hold of an attempt whose group is queued in this silo. Its outcome must still follow.
    pub(crate) fn pass_on(&self, attempt: u64) {
        let mut state = self.state.lock();
        if state.holder.take_if(|holder| holder.id == attempt).is_some() && self.is_wanted() {
            state.wake_task();
        }
    }

    /// Ends an attempt's request, its hold and its prepared change. False if it neither waited nor held.
    pub(crate) fn release(&self, attempt: u64, outcome: Outcome) -> bool {
        let mut state = self.state.lock();
        let holder = state.holder.take_if(|holder| holder.id == attempt);
        let steps = if holder.is_some() { take(&mut state.steps) } else { VecDeque::new() };
        let may_wait = holder.is_none() && outcome == Outcome::Aborted;
        let place = may_wait.then(|| state.waiting.iter().position(|it| it.attempt.id == attempt));
        let request = place.flatten().and_then(|place| self.remove_request(&mut state, place));
        let was_known = holder.is_some() || request.is_some();
        let task = state.task.clone().filter(|_| was_known);
        drop(state);
        if let Some(pipeline) = self.pipeline.get() {
            pipeline.end_prepared(attempt, outcome);
        }
        steps.into_iter().for_each(Step::refuse);
        task.inspect(Waker::wake_by_ref);
        was_known
    }

    fn remove_request(&self, state: &mut State, place: usize) -> Option<Request> {
        let request = state.waiting.remove(place);
        if state.waiting.is_empty() {
            self.is_wanted.store(false, SeqCst);
            state.awaits_reentrant_turns = false;
            state.waiting.shrink_to(4);
        }
        request
    }

    pub(crate) fn holder(&self) -> Option<Arc<Attempt>> {
        self.state.lock().holder.clone()
    }
}

/// The activation's side.
impl Lock {
    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        self.is_wanted.load(SeqCst)
    }

    pub(crate) fn attach(&self, pipeline: &Arc<CommitPipeline>, task: &Waker) {
        self.pipeline.get_or_init(|| Arc::clone(pipeline));
        self.state.lock().task.get_or_insert_with(|| task.clone());
    }

    /// Whether the first request has no message before it.
    pub(crate) fn is_due(&self, grain: &CellRef) -> bool {
        self.is_wanted() && self.state.lock().waiting.front().is_some_and(|it| it.is_due(grain))
    }

    pub(crate) fn note_reentrant_turns(&self, are_running: bool) {
        self.state.lock().awaits_reentrant_turns = are_running;
    }

    /// Makes the first request the holder, if it is due. The pipeline must be locked. If `is_passed_on`, earlier
    /// transactions are not committed yet, and so only one whose group will be queued behind theirs may have it.
    pub(crate) fn grant(&self, grain: &CellRef, is_passed_on: bool) -> bool {
        let mut state = self.state.lock();
        let may_have_it = |it: &Request| it.is_due(grain) && (it.commits_here || !is_passed_on);
        if !state.waiting.front().is_some_and(may_have_it) {
            return false;
        }
        let Request { attempt, reply, .. } =
            self.remove_request(&mut state, 0).expect("it is there");
        (state.holder, state.grants) = (Some(attempt), state.grants + 1);
        drop(state);
        reply.put::<Predecessors>(self.pipeline.get().and_then(|it| it.watch_prepared()));
        reply.release();
        true
    }

    /// How often it has been granted.
    pub(crate) fn grants(&self) -> u64 {
        self.state.lock().grants
    }

    /// The holder, with its next step if it has one and `may_take` it.
    pub(crate) fn next_step(&self, may_take: bool) -> Option<(u64, Option<Step>)> {
        let mut state = self.state.lock();
        Some((state.holder.as_ref()?.id, may_take.then(|| state.steps.pop_front()).flatten()))
    }

    /// Takes the lock from a holder that may have been committed without this grain hearing of it.
    pub(crate) fn revoke(&self) {
        if let Some(holder) = self.holder() {
            self.release(holder.id, Outcome::Unknown);
        }
    }

    pub(crate) fn refuse_waiting(&self, error: &CallError) {
        let mut state = self.state.lock();
        let refused = Vec::from_iter(std::iter::from_fn(|| self.remove_request(&mut state, 0)));
        drop(state);
        refused.into_iter().for_each(|request| request.reply.fail(error.clone()));
    }
}

impl Request {
    fn is_due(&self, grain: &CellRef) -> bool {
        grain.queued_before(self.position) <= 0
    }
}

impl Step {
    fn refuse(self) {
        match self {
            Self::Prepare(reply) => reply.fail(lock_lost()),
            // That fails the call with `Stopped`.
            Self::Call(envelope) => codec::drop_caught(envelope),
        }
    }
}

impl HostLock for Lock {
    fn holder_and_waiters(&self) -> (Option<String>, Vec<String>) {
        let state = self.state.lock();
        let waiters = state.waiting.iter().map(|request| request.attempt.to_string());
        (state.holder.as_ref().map(ToString::to_string), waiters.collect())
    }
}

/// The latest attempts whose release came to a silo before any request for that lock. The request may have been
/// overtaken, on a connection that has broken since.
#[derive(Default)]
pub(crate) struct AbandonedAttempts(Mutex<VecDeque<u64>>);

impl AbandonedAttempts {
    pub(crate) fn add(&self, attempt: u64) {
        let mut attempts = self.0.lock();
        attempts.truncate(MOST_ABANDONED - 1);
        attempts.push_front(attempt);
    }

    pub(crate) fn contains(&self, attempt: u64) -> bool {
        self.0.lock().contains(&attempt)
    }
}
