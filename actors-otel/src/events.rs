//! The instruments that the runtime feeds as things happen.

use actors_core::__private::telemetry::{Count, Measure, Observer};
use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram, Meter},
};

use crate::{HANDLER, TYPE};

/// A sync turn takes less than a microsecond, and one that waits can last until a timeout.
const TURN_BUCKETS: &[f64] =
    &[1e-6, 1e-5, 1e-4, 5e-4, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0, 30.0];
const COMMIT_BUCKETS: &[f64] =
    &[1e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 10.0];
const BATCH_BUCKETS: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0];
const SIZE_BUCKETS: &[f64] = &[
    64.0,
    256.0,
    1024.0,
    4096.0,
    16_384.0,
    65_536.0,
    262_144.0,
    1_048_576.0,
    4_194_304.0,
    16_777_216.0,
];
const LAG_BUCKETS: &[f64] = &[0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0];

pub(crate) struct Events {
    timeouts: Counter<u64>,
    dead_letters: Counter<u64>,
    panics: Counter<u64>,
    restarts: Counter<u64>,
    blocked_turns: Counter<u64>,
    deadlocks: Counter<u64>,
    shed: Counter<u64>,
    activations: Counter<u64>,
    passivations: Counter<u64>,
    load_failures: Counter<u64>,
    commit_failures: Counter<u64>,
    tick_failures: Counter<u64>,
    undone_turns: Counter<u64>,
    shutdown_kills: Counter<u64>,
    directory_misses: Counter<u64>,
    messages_sent: Counter<u64>,
    message_errors: Counter<u64>,
    inbox_pauses: Counter<u64>,
    repeated_calls: Counter<u64>,
    transaction_commits: Counter<u64>,
    transaction_aborts: Counter<u64>,
    transaction_failures: Counter<u64>,
    transaction_retries: Counter<u64>,
    expired_locks: Counter<u64>,
    turn_time: Histogram<f64>,
    queue_time: Histogram<f64>,
    commit_time: Histogram<f64>,
    batch_size: Histogram<f64>,
    state_size: Histogram<f64>,
    reminder_lag: Histogram<f64>,
    message_lag: Histogram<f64>,
    transaction_time: Histogram<f64>,
    lock_wait: Histogram<f64>,
}

impl Events {
    pub(crate) fn new(meter: &Meter) -> Self {
        let counter = |name: &'static str, unit: &'static str, about: &'static str| {
            meter.u64_counter(name).with_unit(unit).with_description(about).build()
        };
        let histogram = |name: &'static str, unit: &'static str, about: &'static str, buckets| {
            let histogram = meter.f64_histogram(name).with_unit(unit).with_description(about);
            histogram.with_boundaries(<[f64]>::to_vec(buckets)).build()
        };
        Self {
            timeouts: counter("actors.timeouts", "{call}", "Calls that passed their deadline"),
            dead_letters: counter("actors.dead_letters", "{message}", "Messages that never ran"),
            panics: counter("actors.panics", "{panic}", "Panics in handlers and hooks"),
            restarts: counter("actors.restarts", "{restart}", "States that were built anew"),
            blocked_turns: counter("actors.blocked_turns", "{turn}", "Turns that held up a thread"),
            deadlocks: counter("actors.deadlocks", "{deadlock}", "Cycles of waiting actors"),
            shed: counter("actors.shed", "{call}", "Asks refused because of overload"),
            activations: counter("actors.grain.activations", "{activation}", "Grains that started"),
            passivations: counter("actors.grain.passivations", "{activation}", "Grains that ended"),
            load_failures: counter("actors.grain.load_failures", "{load}", "Failed loads of state"),
            commit_failures: counter(
                "actors.grain.commit_failures",
                "{commit}",
                "States that could not be stored",
            ),
            tick_failures: counter("actors.reminder.failures", "{tick}", "Ticks that failed"),
            undone_turns: counter(
                "actors.grain.undone_turns",
                "{turn}",
                "Turns whose changes were lost",
            ),
            shutdown_kills: counter(
                "actors.grain.shutdown_kills",
                "{activation}",
                "Grains killed at the deadline of a shutdown",
            ),
            directory_misses: counter(
                "actors.cluster.directory.misses",
                "{call}",
                "Calls whose sender did not know where the grain was",
            ),
            messages_sent: counter(
                "actors.inbox.sent",
                "{message}",
                "Durable messages that were committed, by the type of their sender",
            ),
            message_errors: counter(
                "actors.inbox.errors",
                "{message}",
                "Durable messages whose handler returned an error",
            ),
            inbox_pauses: counter(
                "actors.inbox.pauses",
                "{pause}",
                "Times that an inbox stopped at a message",
            ),
            repeated_calls: counter(
                "actors.grain.repeated_calls",
                "{call}",
                "Calls with an idempotency key that got the stored answer",
            ),
            transaction_commits: counter(
                "actors.transaction.commits",
                "{transaction}",
                "Transactions that were committed",
            ),
            transaction_aborts: counter(
                "actors.transaction.aborts",
                "{transaction}",
                "Transactions whose closure returned an error",
            ),
            transaction_failures: counter(
                "actors.transaction.failures",
                "{transaction}",
                "Transactions that failed for any other reason",
            ),
            transaction_retries: counter(
                "actors.transaction.retries",
                "{attempt}",
                "Attempts of transactions after their first",
            ),
            expired_locks: counter(
                "actors.transaction.expired_locks",
                "{lock}",
                "Locks that were given up because their transaction was silent",
            ),
            turn_time: histogram(
                "actors.turn.duration",
                "s",
                "Time from the start of a turn to its end, for a sample of messages",
                TURN_BUCKETS,
            ),
            queue_time: histogram(
                "actors.queue.duration",
                "s",
                "Time from sending a message to the start of its turn, for a sample of messages",
                TURN_BUCKETS,
            ),
            commit_time: histogram(
                "actors.commit.duration",
                "s",
                "Time that the store took to write a batch",
                COMMIT_BUCKETS,
            ),
            batch_size: histogram(
                "actors.commit.batch_size",
                "{record}",
                "Records in one commit",
                BATCH_BUCKETS,
            ),
            state_size: histogram(
                "actors.grain.state.size",
                "By",
                "The size of a grain's state, each time it is written",
                SIZE_BUCKETS,
            ),
            reminder_lag: histogram(
                "actors.reminder.lag",
                "s",
                "How long a reminder was overdue when its tick was sent",
                LAG_BUCKETS,
            ),
            message_lag: histogram(
                "actors.inbox.lag",
                "s",
                "Time from sending a durable message, or its due time, to the start of its turn",
                LAG_BUCKETS,
            ),
            transaction_time: histogram(
                "actors.transaction.duration",
                "s",
                "Time from the start of a transaction to its end, over all its attempts",
                COMMIT_BUCKETS,
            ),
            lock_wait: histogram(
                "actors.transaction.lock_wait",
                "s",
                "Time that a transaction waited for one grain's lock",
                TURN_BUCKETS,
            ),
        }
    }
}

impl Observer for Events {
    fn count(&self, what: Count, actor: &'static str, handler: &'static str, times: u64) {
        let counter = match what {
            Count::Timeout => &self.timeouts,
            Count::DeadLetter => &self.dead_letters,
            Count::Panic => &self.panics,
            Count::Restart => &self.restarts,
            Count::BlockedTurn => &self.blocked_turns,
            Count::Deadlock => &self.deadlocks,
            Count::Shed => &self.shed,
            Count::Activation => &self.activations,
            Count::Passivation => &self.passivations,
            Count::LoadFailure => &self.load_failures,
            Count::CommitFailure => &self.commit_failures,
            Count::TickFailure => &self.tick_failures,
            Count::UndoneTurn => &self.undone_turns,
            Count::ShutdownKill => &self.shutdown_kills,
            Count::DirectoryMiss => &self.directory_misses,
            Count::MessageSent => &self.messages_sent,
            Count::MessageError => &self.message_errors,
            Count::InboxPause => &self.inbox_pauses,
            Count::RepeatedCall => &self.repeated_calls,
            Count::TransactionCommit => &self.transaction_commits,
            Count::TransactionAbort => &self.transaction_aborts,
            Count::TransactionFailure => &self.transaction_failures,
            Count::TransactionRetry => &self.transaction_retries,
            Count::LockExpiry => &self.expired_locks,
        };
        with_attributes(actor, handler, |attributes| counter.add(times, attributes));
    }

    fn measure(&self, what: Measure, actor: &'static str, handler: &'static str, value: f64) {
        let histogram = match what {
            Measure::TurnTime => &self.turn_time,
            Measure::QueueTime => &self.queue_time,
            Measure::CommitTime => &self.commit_time,
            Measure::BatchSize => &self.batch_size,
            Measure::StateSize => &self.state_size,
            Measure::ReminderLag => &self.reminder_lag,
            Measure::MessageLag => &self.message_lag,
            Measure::TransactionTime => &self.transaction_time,
            Measure::LockWait => &self.lock_wait,
        };
        with_attributes(actor, handler, |attributes| histogram.record(value, attributes));
    }
}

/// Leaves out what is empty, and allocates nothing.
fn with_attributes(actor: &'static str, handler: &'static str, record: impl FnOnce(&[KeyValue])) {
    match (actor, handler) {
        ("", _) => record(&[]),
        (_, "") => record(&[KeyValue::new(TYPE, actor)]),
        _ => record(&[KeyValue::new(HANDLER, handler), KeyValue::new(TYPE, actor)]),
    }
}
