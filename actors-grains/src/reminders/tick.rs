//! Delivers one tick to its grain, and records it by moving the reminder on.

use std::{pin::Pin, sync::Arc, time::Duration};

use actors_core::{
    __private::{
        host::{BoxError, CallError, has_started},
        macros::Reminder,
    },
    AskError, Call, ErrorKind,
};
use tokio::time::{Instant, sleep};

use super::{
    ReminderId, Reminders, as_reminder, changes::Due, deliveries::Delivery, now,
    schedule::next_due, span,
};
use crate::{
    Grain,
    error::storage_error,
    grain::GrainInfo,
    store::{ReminderChange, ReminderRecord},
    sys,
    telemetry::{Count, Measure, count, log_grain, measure, report_failure, without_contents},
};

/// A tick that failed is tried again after half the time that it is overdue, within these bounds.
const RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// A tick that is refused with `Full` competes with other callers for this long, before it counts as
/// failed. One try after each long pause would seldom find room.
const RETRY_WHEN_FULL_FOR: Duration = Duration::from_secs(5);
/// Its pauses are of random length, so as not to keep in step with those callers.
const LONGEST_PAUSE_WHEN_FULL_MS: u64 = 50;

/// The outcome of a reminder's tick: whether it was delivered, and what the hook returned.
pub(crate) type TickOutcome = Result<Result<(), BoxError>, AskError>;

/// The call that delivers a tick.
pub(crate) trait TickCall: Future<Output = TickOutcome> + Send {
    fn has_started(&self) -> bool;
}

impl<G: Grain> TickCall for Call<G, Result<(), BoxError>> {
    fn has_started(&self) -> bool {
        has_started(self)
    }
}

/// A grain type that ticks are delivered to.
pub(crate) trait TickTarget: Send + Sync {
    fn info(&self) -> GrainInfo;
    /// `None` if the grain has no `#[on_reminder]`.
    fn tick(self: Arc<Self>, key: &[u8], reminder: Reminder) -> Option<Pin<Box<dyn TickCall>>>;
}

impl Reminders {
    /// Delivers a reminder if it is due, and then moves it on. Says whether it did both.
    pub(crate) async fn fire(
        &self,
        target: Arc<dyn TickTarget>,
        id: ReminderId,
    ) -> Result<bool, CallError> {
        let Some(delivery) = self.deliveries.begin(&id) else { return Ok(false) };
        // The scheduler's reading may be older than a change.
        let read = self.read(&id.0, Some(&id.1)).await.map_err(storage_error)?.pop();
        let Some(record) = delivery.latest(read).filter(|record| record.wake() <= now()) else {
            return Ok(false);
        };
        let lag = span(now() - record.due()).as_secs_f64();
        measure(Measure::ReminderLag, target.info().actor, "", lag);
        let Some(outcome) = ask(&delivery, &target, &record).await else { return Ok(false) };
        // The silo is shutting down. That is no failure, so the next one need not pause.
        if has_failed_with(&outcome, ErrorKind::Stopped) {
            return Ok(false);
        }
        let Some(record) = delivery.latest(Some(record)) else { return Ok(false) };
        let change = self.after_tick(target.info(), &id, &record, outcome);
        self.request(change.if_revision(record.revision()), Due::Fixed).await
    }

    /// The change that records a tick: its next due time, its removal, or when to try it again.
    fn after_tick(
        &self,
        info: GrainInfo,
        id: &ReminderId,
        record: &ReminderRecord,
        outcome: TickOutcome,
    ) -> ReminderChange {
        let ((grain, name), now) = (id, now());
        let once_at = |due| ReminderRecord::new(grain.clone(), name, sys::new_revision(), due);
        let due_at = |due| once_at(due).with_period(record.period());
        let was_refused = has_failed_with(&outcome, ErrorKind::Full);
        let kind = outcome.as_ref().err().map(AskError::kind);
        let Err(error) = outcome.unwrap_or_else(|error| Err(error.into())) else {
            let next = record.period().map(|period| next_due(record.due(), period, now));
            return match next.or_else(|| self.deferred.after(id, record.due())) {
                Some(due) => ReminderChange::put(due_at(due)),
                None => ReminderChange::remove(grain.clone(), name),
            };
        };
        count(Count::TickFailure, info.actor, "");
        let key = || (info.name_of)(grain.key());
        let cause = kind.map_or(&error as _, |kind| without_contents(kind, &error));
        report_failure(info.actor, "reminder", key, &format_args!("{name:?}: {cause}"));
        log_grain!(
            warn,
            grain.kind(),
            key(),
            reminder = name,
            error = error.to_string(),
            "tick failed"
        );
        let [shortest, longest] = RETRY.map(|pause| pause.as_millis() as i64);
        let overdue = if was_refused { 0 } else { now - record.due() };
        let pause = (overdue / 2).clamp(shortest, longest);
        ReminderChange::put(due_at(record.due()).with_wake(now + pause))
    }
}

/// `None` if the tick is withdrawn.
async fn ask(
    delivery: &Delivery<'_>,
    target: &Arc<dyn TickTarget>,
    record: &ReminderRecord,
) -> Option<TickOutcome> {
    let began = Instant::now();
    loop {
        let Some(call) = Arc::clone(target).tick(record.grain().key(), as_reminder(record)) else {
            return Some(Ok(Err("the grain has no `#[on_reminder]`".into())));
        };
        let outcome = delivery.ask(call).await?;
        if !has_failed_with(&outcome, ErrorKind::Full) || began.elapsed() >= RETRY_WHEN_FULL_FOR {
            return Some(outcome);
        }
        sleep(sys::random_pause(LONGEST_PAUSE_WHEN_FULL_MS)).await;
    }
}

fn has_failed_with(outcome: &TickOutcome, kind: ErrorKind) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == kind)
}
