//! How fast a queue moves, from occasional samples.
//!
//! Only time in which the queue was not empty tells its service rate. That time is cut into spans, and
//! the last two are kept. A single stall falls into one of them, so the better one is not fooled by it.

use std::time::Duration;

use tokio::time::Instant;

/// A span with fewer messages says too little.
const FEWEST_IN_A_SPAN: u64 = 4;

/// A queue at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueState {
    /// What a new message would wait behind.
    pub waiting: u64,
    /// How many have ever left it to be served.
    pub served: u64,
    /// How many replies have ever found their caller gone.
    pub abandoned: u64,
}

#[derive(Debug, Default)]
pub(super) struct ServiceRate {
    backlog: Option<Backlog>,
}

/// A time in which the queue has not run dry.
#[derive(Debug)]
struct Backlog {
    began: Instant,
    last_sample: (Instant, QueueState),
    open: Span,
    /// The earlier one first.
    closed: [Option<Span>; 2],
    /// How many of the next messages joined before the queue was last cut back.
    ignored: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    time: Duration,
    served: u64,
    abandoned: u64,
    waiting_at_start: u64,
}

/// What a message that joins the queue now can expect.
pub(super) struct Forecast {
    /// Its wait at the best recent service rate.
    pub(super) shortest: Duration,
    /// Its wait at the worst.
    pub(super) longest: Duration,
    pub(super) one_turn: Duration,
    /// Whether the queue has been long for a while, as opposed to a burst that has only just come.
    pub(super) is_lasting: bool,
    /// Whether it has not been empty for a while, is not shrinking, and most replies find their caller
    /// gone.
    pub(super) is_wasteful: bool,
}

impl Span {
    fn time_for(&self, messages: u64) -> Duration {
        let seconds = self.time.as_secs_f64() * messages as f64 / self.served as f64;
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }
}

impl ServiceRate {
    /// False if the queue may have run dry since the last sample, and so all is forgotten.
    ///
    /// A queue that `is_kept_short` may be empty for a moment while its server is still busy.
    pub(super) fn observe(
        &mut self,
        now: Instant,
        queue: QueueState,
        timeout: Duration,
        is_kept_short: bool,
    ) -> bool {
        let goes_on = self
            .backlog
            .as_mut()
            .is_some_and(|backlog| backlog.extend(now, queue, timeout, is_kept_short));
        if !goes_on {
            let open = Span { waiting_at_start: queue.waiting, ..Span::default() };
            self.backlog = Some(Backlog {
                began: now,
                last_sample: (now, queue),
                open,
                closed: [None; 2],
                ignored: 0,
            });
        }
        goes_on
    }

    pub(super) fn waiting(&self) -> u64 {
        self.backlog.as_ref().map_or(0, |backlog| backlog.last_sample.1.waiting)
    }

    /// `None` until the queue has moved enough to tell. If `is_strict`, it is wasteful only if hardly
    /// any reply finds its caller waiting.
    pub(super) fn forecast(
        &self,
        now: Instant,
        timeout: Duration,
        is_strict: bool,
    ) -> Option<Forecast> {
        let Some(Backlog { began, closed: [Some(earlier), Some(later)], .. }) = &self.backlog
        else {
            return None;
        };
        let waiting = self.waiting();
        let (one, other) = (earlier.time_for(waiting + 1), later.time_for(waiting + 1));
        // A store that writes in batches is faster the more is waiting, so the service rate of a short
        // queue says nothing about a long one.
        let was_long = later.time_for(later.waiting_at_start) >= timeout / 16;
        let is_old = now - *began >= timeout / 5;
        let was_busy = later.waiting_at_start >= FEWEST_IN_A_SPAN;
        let is_shrinking = waiting < later.waiting_at_start - later.waiting_at_start / 8;
        let most_received = |span: &Span| span.served / if is_strict { 16 } else { 2 };
        let is_abandoned = [earlier, later]
            .iter()
            .all(|span| span.served.saturating_sub(span.abandoned) <= most_received(span));
        // A short span can be off by a turn at either end. Two that nearly agree are better as one.
        let both = Span {
            time: earlier.time + later.time,
            served: earlier.served.saturating_add(later.served),
            ..Span::default()
        };
        let agree = one.abs_diff(other) <= one.min(other) / 4;
        Some(Forecast {
            shortest: if agree { both.time_for(waiting + 1) } else { one.min(other) },
            longest: one.max(other),
            one_turn: later.time_for(1),
            is_lasting: is_old && was_long,
            is_wasteful: is_old && was_busy && !is_shrinking && is_abandoned,
        })
    }

    /// The queue is being cut back, so what becomes of the messages that it has now is no news.
    pub(super) fn forget_abandoned(&mut self) {
        let Some(Backlog { last_sample, open, closed, ignored, .. }) = &mut self.backlog else {
            return;
        };
        for span in closed.iter_mut().flatten().chain([open]) {
            span.abandoned = 0;
        }
        *ignored = last_sample.1.waiting;
    }
}

impl Backlog {
    fn extend(
        &mut self,
        now: Instant,
        queue: QueueState,
        timeout: Duration,
        is_kept_short: bool,
    ) -> bool {
        let (then, before) = std::mem::replace(&mut self.last_sample, (now, queue));
        let (mut time, served) = (now - then, queue.served.wrapping_sub(before.served));
        if served >= before.waiting {
            let time_for =
                |messages| self.closed.iter().flatten().map(|span| span.time_for(messages)).max();
            let busy_until = time_for(served.saturating_add(2)).filter(|_| is_kept_short);
            if busy_until.is_none_or(|busy| time > busy) {
                return false;
            }
            time = time.min(time_for(served).unwrap_or_default());
        }
        self.open.time += time;
        self.open.served = self.open.served.saturating_add(served);
        if self.ignored == 0 {
            self.open.abandoned += queue.abandoned.saturating_sub(before.abandoned);
        }
        self.ignored = self.ignored.saturating_sub(served);
        // Spans double in length, so that there is an early forecast and later a steady one.
        let length = (timeout / 8).min((now - self.began) / 2);
        // It ends only as the queue moves, or it would count half a turn or batch.
        if served > 0 && self.open.served >= FEWEST_IN_A_SPAN && self.open.time >= length {
            let next = Span { waiting_at_start: queue.waiting, ..Span::default() };
            self.closed = [self.closed[1], Some(std::mem::replace(&mut self.open, next))];
        }
        true
    }
}
