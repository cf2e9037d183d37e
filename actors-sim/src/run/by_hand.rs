//! The faults that a test causes itself.

use std::{
    ops::DerefMut,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::Run;
use crate::{
    history::{millis, seconds},
    world::{Fate, State, Target},
};

/// No date of a run is further from the right one.
const FARTHEST: Duration = Duration::from_secs(1000 * 365 * 86_400);

/// # Faults
///
/// Each takes effect at once. One that has a duration ends after that, or at [`heal`](Self::heal).
impl Run {
    #[track_caller]
    pub(super) fn world_with(&self, silo: usize) -> impl DerefMut<Target = State> {
        let silos = self.world.lock().silos();
        assert!(silos.contains(&silo), "there is no silo {silo}: they are 0 to {}", silos.end - 1);
        self.world.lock()
    }

    /// Kills a silo's process. It stays down until [`restart`](Self::restart) or [`heal`](Self::heal).
    #[track_caller]
    pub fn crash(&self, silo: usize) {
        self.world_with(silo).crash(silo, None);
    }

    /// Starts a silo again, after a crash if it is still running. It joins in the background.
    #[track_caller]
    pub fn restart(&self, silo: usize) {
        self.crash(silo);
        self.world.lock().start(silo);
    }

    /// Has a silo shut down in order. The future resolves once it has, and need not be awaited.
    ///
    /// It stays down until [`restart`](Self::restart) or [`heal`](Self::heal).
    #[track_caller]
    pub fn leave(&self, silo: usize) -> impl Future<Output = ()> + Send + use<> {
        let mut state = self.world_with(silo);
        state.leave(silo, None);
        let ended = state.process(silo).map(|process| process.ended.clone());
        async move {
            if let Some(ended) = ended {
                ended.cancelled().await;
            }
        }
    }

    /// Freezes a silo. Its clock goes on.
    #[track_caller]
    pub fn pause(&self, silo: usize, time: Duration) {
        self.world_with(silo).pause(silo, millis(time));
    }

    /// Cuts these silos off from the other silos. The test and the databases still reach both sides.
    #[track_caller]
    pub fn partition(&self, silos: impl IntoIterator<Item = usize>, time: Duration) {
        let side = Vec::from_iter(silos);
        for silo in &side {
            drop(self.world_with(*silo));
        }
        self.world.lock().partition(&side, millis(time));
    }

    /// Cuts a silo off from everything: the other silos, the test, the store and the membership backend.
    #[track_caller]
    pub fn isolate(&self, silo: usize, time: Duration) {
        self.world_with(silo).isolate(silo, millis(time));
    }

    /// Sets a silo's date, which runs on from there, also after a restart. Its timers are not affected.
    ///
    /// # Panics
    ///
    /// If the date is before 1970, or over 1000 years ahead.
    #[track_caller]
    pub fn set_date(&self, silo: usize, date: SystemTime) {
        let now = self.now();
        let is_in_range = (UNIX_EPOCH..now + FARTHEST).contains(&date);
        assert!(is_in_range, "a silo's date must be from 1970 to 1000 years ahead");
        let ahead = date.duration_since(now).map(|ahead| millis(ahead) as i64);
        let skew = ahead.unwrap_or_else(|behind| -(millis(behind.duration()) as i64));
        self.world_with(silo).skew(silo, skew);
    }

    /// Moves every date forward without running the time between, to reach a reminder or a delayed message that
    /// is days away. Timers are not affected. [`heal`](Self::heal) waits for what has become due.
    ///
    /// # Panics
    ///
    /// If a run skips over 1000 years in all.
    #[track_caller]
    pub fn skip(&self, time: Duration) {
        let skipped = self.world.lock().skipped.saturating_add(millis(time));
        assert!(skipped <= millis(FARTHEST), "a run can skip at most 1000 years");
        self.world.lock().skipped = skipped;
        self.note(format!("the date skips {}", seconds(millis(time))));
    }

    /// Has a silo passivate its idle grains. For one grain, use its handle's `stop()`.
    #[track_caller]
    pub fn passivate(&self, silo: usize) {
        self.world_with(silo).passivate(silo);
    }

    /// Has the next commit of any silo take this long to reach the store. It may outlive that silo.
    ///
    /// This and the next two methods queue up, so that each call is for one more commit.
    pub fn delay_next_commit(&self, time: Duration) {
        self.world.lock().requests.next_commits.push_back(Fate::SlowRequest(millis(time)));
    }

    /// Has the store refuse the next commit.
    pub fn refuse_next_commit(&self) {
        self.world.lock().requests.next_commits.push_back(Fate::Refused);
    }

    /// Has the store make the next commit, but report it as failed.
    pub fn lose_next_commit_reply(&self) {
        self.world.lock().requests.next_commits.push_back(Fate::ReplyLost);
    }

    /// Takes the store away from every silo. Some calls are refused, and the others wait.
    pub fn store_outage(&self, time: Duration) {
        self.world.lock().outage(Target::Store, millis(time));
    }

    /// Likewise for the membership backend.
    pub fn membership_outage(&self, time: Duration) {
        self.world.lock().outage(Target::Membership, millis(time));
    }
}
