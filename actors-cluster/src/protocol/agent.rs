//! The membership protocol: how one node joins, stays, evicts others and leaves.
//!
//! The backend holds one [`View`] and a heartbeat for each member. An [`Agent`] makes one backend call at a
//! time, of three kinds: read both, write its own heartbeat, or change the view. Each write is a
//! compare-and-swap on the view's tag. A client's agent only reads.
//!
//! `agent/changes.rs` decides on changes, `failure_detector.rs` judges the other members, and
//! `state/driver.rs` does the I/O.
//!
//! # States
//!
//! | A silo is | Made so by | It |
//! |---|---|---|
//! | no member | itself by quitting, or any silo that has seen no heartbeat of it for `eviction` | serves nothing, and rejoins under a new id unless it is leaving |
//! | `Active` | itself, once `node/join.rs` approves | writes heartbeats, and takes new grains |
//! | `Leaving` | itself, when it shuts down | writes heartbeats, and hands its partitions on |
//! | `Condemned` | a member, once two members have long been unable to reach each other | writes no heartbeat, and so is evicted |
//!
//! # Why an evicted silo has stopped serving
//!
//! - A heartbeat that succeeds gives a *permit*, a lease to serve that lasts `permit` from when the heartbeat
//!   was sent.
//! - Others count `eviction`, which is longer, from when they first read that heartbeat, which is later.
//! - An eviction names the heartbeat that it saw, and fails if there is a newer one. A heartbeat names the
//!   view's tag, and fails after an eviction. So of a racing pair, only one succeeds.
//!
//! Times are durations on this node's monotonic clock, so clocks need not agree. A write with an unknown
//! outcome needs no record: a read follows it, and each change is worked out afresh from what was read.

mod changes;

use std::{sync::Arc, time::Duration};

use tracing::{info, warn};

use super::{
    Timings,
    failure_detector::FailureDetector,
    view::{Profile, SiloId, Status, View},
};
use crate::{
    membership::{Change, Snapshot},
    sys::random::Rng,
};

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// A new view. Its epoch can be lower than the last one's only if the backend was wiped or rolled back, and
    /// then a member gets `Evicted` first.
    View(Arc<View>),
    Joined {
        id: SiloId,
        view: Arc<View>,
    },
    /// The silo may serve under its latest id until then.
    Permit {
        until: Duration,
    },
    /// A `Joined` with a new id follows, unless the silo is leaving.
    Evicted,
}

#[derive(Clone, Debug)]
pub(crate) enum BackendRequest {
    Read,
    Beat { tag: i64, member: SiloId, beat: i64 },
    Change(Change),
}

#[derive(Clone, Debug)]
pub(crate) enum BackendReply {
    Read(Snapshot),
    /// Whether the write's conditions held, so that it was made.
    Written(bool),
}

pub(crate) enum Step {
    /// Make this call, and pass its outcome to `on_reply` before polling again.
    Call(BackendRequest),
    /// Poll again at this time, or after any other input.
    Sleep(Duration),
    Done,
}

/// What a silo that is no member has found out from those who are. It may always join an empty view.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum JoinApproval {
    /// It may not join yet.
    #[default]
    Pending,
    /// It may join for as long as this member is in the view.
    Sponsored(SiloId),
    /// It may join once each member has stopped beating, or says that nobody can reach it.
    Unanswered,
}

/// A database check asks for an early heartbeat. After a first `BURST` of those, at most this many
/// are written in the time of one usual heartbeat.
const EARLY_BEATS: u32 = 8;
const BURST: u32 = 4;

/// The backend call in progress.
#[derive(Default)]
enum InProgress {
    #[default]
    Read,
    Beat {
        sent: Duration,
    },
    Change {
        view: View,
        evicted: Vec<SiloId>,
        condemned: Option<SiloId>,
    },
}

/// What the node has asked for. It only moves forward.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    #[default]
    Serve,
    Leave,
    Quit,
}

#[derive(Default)]
pub(crate) struct Agent {
    /// An input: what the node has found out about joining.
    pub(crate) approval: JoinApproval,
    /// An input: the silo has failed to reach its own address, and nobody else has reached it. It then
    /// writes negative heartbeats.
    pub(crate) is_unreached: bool,
    /// An input: the members that this silo cannot reach.
    pub(crate) unreachable: Vec<SiloId>,
    timings: Timings,
    /// `None` for a client.
    profile: Option<Profile>,
    random: Rng,
    goal: Goal,
    /// The id that it has, or is trying to join under.
    id: SiloId,
    is_member: bool,
    view: Arc<View>,
    /// Its changes go above this, even after the backend was rolled back.
    highest_epoch: u64,
    detector: FailureDetector,
    error: Option<String>,
    call: InProgress,
    /// The number of its last heartbeat.
    beat: i64,
    /// When its permit ends.
    permit: Option<Duration>,
    /// Lets one change go before an overdue heartbeat, so that a slow backend starves neither.
    has_just_beaten: bool,
    must_read: bool,
    wants_refresh: bool,
    wants_early_beat: bool,
    /// When it last read the backend, and when it adopted the view.
    read_at: Option<Duration>,
    view_since: Duration,
    /// When the next heartbeat is due.
    beat_at: Duration,
    /// The earliest times for an early heartbeat, for any call, for a change, and for joining.
    early_beat_at: Duration,
    call_at: Duration,
    change_at: Duration,
    join_at: Duration,
}

impl Agent {
    pub(crate) fn new(timings: Timings, profile: Option<Profile>, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self { timings, profile, id: random.u64(1..), random, must_read: true, ..Self::default() }
    }

    pub(crate) fn id(&self) -> SiloId {
        self.id
    }

    /// How long a call may take. After one that hangs, there is time to renew the permit.
    pub(crate) fn call_limit(&self) -> Duration {
        self.timings.permit / 2
    }

    /// Asks for a read soon. Such requests cause at most 40 reads a heartbeat.
    pub(crate) fn refresh(&mut self) {
        self.wants_refresh = true;
    }

    pub(crate) fn beat_soon(&mut self) {
        self.wants_early_beat = true;
    }

    pub(crate) fn leave(&mut self) {
        self.goal = self.goal.max(Goal::Leave);
    }

    pub(crate) fn quit(&mut self) {
        self.must_read |= self.goal != Goal::Quit && self.is_member;
        self.goal = Goal::Quit;
    }

    /// Whether it has been told to leave, and the view no longer calls it active.
    pub(crate) fn has_left(&self) -> bool {
        self.goal != Goal::Serve && self.status() != Some(Status::Active)
    }

    pub(crate) fn last_error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// A member's heartbeat as last read. `None` if it is no member, or the backend has failed since.
    pub(crate) fn beat_of(&self, member: SiloId) -> Option<Option<i64>> {
        self.detector.beat(member)
    }

    /// The members that have missed a heartbeat.
    pub(crate) fn silent(&self) -> Vec<SiloId> {
        let read_at = self.read_at.unwrap_or_default();
        let silent =
            self.view.members.iter().filter(|member| self.detector.is_silent(member, read_at));
        silent.map(|member| member.id).collect()
    }

    fn status(&self) -> Option<Status> {
        self.view.member(self.id).map(|member| member.status)
    }

    fn may_beat(&self) -> bool {
        self.goal != Goal::Quit && matches!(self.status(), Some(Status::Active | Status::Leaving))
    }

    /// Decides what to do next: a read that is owed, a change, a heartbeat, a routine read, or sleep.
    pub(crate) fn poll(&mut self, now: Duration) -> Step {
        if self.permit.take_if(|until| *until <= now).is_some() {
            let (silo, error) = (self.id, self.last_error());
            warn!(target: "actors_cluster", silo, error, "the permit ran out: grains are suspended");
        }
        // After a join that timed out, only a read can tell whether there is anything to quit.
        let may_have_joined = self.must_read && matches!(self.call, InProgress::Change { .. });
        if self.goal == Goal::Quit && !self.is_member && !may_have_joined {
            return Step::Done;
        }
        if now < self.call_at {
            return Step::Sleep(self.call_at);
        }
        let heartbeat = self.timings.heartbeat;
        if std::mem::take(&mut self.wants_early_beat) {
            self.bring_beat_forward(now);
        }
        let is_beat_due = self.may_beat() && now >= self.beat_at;
        let read_at = self.read_at.unwrap_or_default();
        let refresh_at = self.wants_refresh.then_some(read_at + heartbeat / 40);
        // A member reads after each heartbeat.
        let routine_at = (!self.may_beat()).then_some(read_at + heartbeat);
        let next_read = refresh_at.into_iter().chain(routine_at).min();
        if self.must_read || now > read_at + self.timings.permit {
            return self.read();
        }
        let mut wake = next_read.unwrap_or(Duration::MAX);
        if !is_beat_due || self.has_just_beaten {
            match self.next_change(now) {
                Ok(change) => return Step::Call(BackendRequest::Change(change)),
                Err(later) => wake = wake.min(later),
            }
        }
        if let Some(tag) = self.view.tag.filter(|_| is_beat_due) {
            self.beat += 1;
            self.call = InProgress::Beat { sent: now };
            let beat = if self.is_unreached { -self.beat } else { self.beat };
            return Step::Call(BackendRequest::Beat { tag, member: self.id, beat });
        }
        if next_read.is_some_and(|at| at <= now) {
            return self.read();
        }
        Step::Sleep(if self.may_beat() { wake.min(self.beat_at) } else { wake })
    }

    fn bring_beat_forward(&mut self, now: Duration) {
        let (at, gap) = (now.max(self.early_beat_at), self.timings.heartbeat / EARLY_BEATS);
        if at < self.beat_at {
            self.beat_at = at;
            self.early_beat_at =
                self.early_beat_at.max(now.saturating_sub(gap * (BURST - 1))) + gap;
        }
    }

    fn read(&mut self) -> Step {
        (self.must_read, self.wants_refresh, self.call) = (false, false, InProgress::Read);
        Step::Call(BackendRequest::Read)
    }

    pub(crate) fn on_reply(
        &mut self,
        now: Duration,
        reply: Result<BackendReply, String>,
        out: &mut Vec<Event>,
    ) {
        let outcome = reply.and_then(|reply| match reply {
            BackendReply::Read(snapshot) => self.on_snapshot(now, &snapshot, out),
            BackendReply::Written(is_made) => {
                self.on_written(now, is_made, out);
                Ok(())
            }
        });
        if let Err(error) = outcome {
            self.fail(error);
            // Others may be as cut off as this silo is, so their silence so far proves nothing.
            self.detector = FailureDetector::default();
            self.must_read = true;
            self.call_at = now + self.timings.heartbeat / 4;
        }
    }

    fn fail(&mut self, error: String) {
        if self.error.as_ref() != Some(&error) {
            warn!(target: "actors_cluster", error, "a membership step failed");
        }
        self.error = Some(error);
    }

    fn on_snapshot(
        &mut self,
        now: Duration,
        snapshot: &Snapshot,
        out: &mut Vec<Event>,
    ) -> Result<(), String> {
        if self.read_at.is_none() || snapshot.tag() != self.view.tag {
            let view = snapshot.view().map(|(tag, bytes)| View::decode(tag, bytes)).transpose()?;
            self.adopt(now, view.unwrap_or_default(), out);
        }
        if self.read_at.replace(now).is_some_and(|last| now > last + self.timings.permit) {
            // Whatever stalled this silo may have stalled the others.
            self.detector = FailureDetector::default();
        }
        self.detector.observe(now, &self.view, snapshot.beats());
        if self.profile.is_none() {
            self.error = None;
        }
        Ok(())
    }

    fn on_written(&mut self, now: Duration, is_made: bool, out: &mut Vec<Event>) {
        self.must_read = true;
        match std::mem::replace(&mut self.call, InProgress::Read) {
            InProgress::Beat { sent } if is_made => {
                let until = sent + self.timings.permit;
                if self.permit.replace(until).is_none() {
                    info!(target: "actors_cluster", silo = self.id, "the silo has a permit to serve");
                }
                (self.error, self.has_just_beaten) = (None, true);
                self.beat_at = sent + self.timings.heartbeat;
                out.push(Event::Permit { until });
            }
            InProgress::Change { view, evicted, condemned } if is_made => {
                for silo in evicted {
                    warn!(target: "actors_cluster", silo, "evicted a silo whose heartbeat stopped");
                }
                if let Some(silo) = condemned {
                    warn!(target: "actors_cluster", silo, "condemned a silo that is cut off");
                }
                self.error = None;
                self.adopt(now, view, out);
            }
            // Another silo changed the view first. A random delay keeps the two from colliding again.
            InProgress::Change { .. } => {
                self.change_at = now + (self.timings.heartbeat / 10).mul_f64(self.random.f64());
            }
            InProgress::Beat { .. } | InProgress::Read => {}
        }
    }

    fn adopt(&mut self, now: Duration, view: View, out: &mut Vec<Event>) {
        let was_condemned = self.status() == Some(Status::Condemned);
        let earlier = std::mem::replace(&mut self.view, Arc::new(view));
        self.highest_epoch = self.highest_epoch.max(self.view.epoch);
        self.view_since = now;
        let is_continuous = self.view.follows(&earlier);
        if !is_continuous {
            warn!(target: "actors_cluster", "the membership backend was wiped or rolled back");
            // Members that the backend has forgotten may still hold permits.
            let longest = earlier.members.iter().map(|member| member.timings.eviction).max();
            self.join_at = self.join_at.max(now + longest.unwrap_or_default());
            self.detector = FailureDetector::default();
        }
        if !is_continuous || self.status().is_none() {
            if std::mem::take(&mut self.is_member) && self.goal != Goal::Quit {
                warn!(target: "actors_cluster", silo = self.id, "this silo was evicted");
                out.push(Event::Evicted);
            }
            if was_condemned {
                // It is probably still cut off, and each return disturbs the others.
                self.join_at = self.join_at.max(now + self.timings.eviction);
            }
            // Even an id that was never seen in a view may have joined and been evicted.
            (self.id, self.permit) = (self.random.u64(1..), None);
        }
        let view = self.view.clone();
        if !self.is_member && self.status().is_some() {
            info!(target: "actors_cluster", silo = self.id, epoch = view.epoch, "joined the cluster");
            (self.is_member, self.beat_at, self.has_just_beaten) = (true, now, false);
            self.approval = JoinApproval::Pending;
            out.push(Event::Joined { id: self.id, view });
        } else {
            out.push(Event::View(view));
        }
    }
}
