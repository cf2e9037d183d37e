//! The last minutes of each handler's figures, a second at a time.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::histogram::Histogram;

const MOST_TICKS: usize = 300;
/// The table's rates and times are of this many ticks.
const RECENT_TICKS: usize = 10;

/// An actor's type, and one of its handlers or else nothing.
pub(crate) type Place = (&'static str, &'static str);
/// The queued messages of each type.
pub(crate) type Depths = BTreeMap<&'static str, u64>;

/// What happened at one place.
#[derive(Clone, Default)]
pub(crate) struct Figures {
    pub(crate) messages: u64,
    pub(crate) failures: u64,
    pub(crate) restarts: u64,
    pub(crate) dead_letters: u64,
    pub(crate) turn_times: Histogram,
    pub(crate) queue_times: Histogram,
}

pub(crate) struct Tick {
    /// Its end, in seconds since the Unix epoch.
    pub(crate) time: f64,
    pub(crate) seconds: f64,
    pub(crate) figures: Vec<(Place, Figures)>,
    /// `None` if nobody was watching.
    pub(crate) depths: Option<Depths>,
}

/// Which places the charts sum up.
#[derive(Default, Deserialize)]
pub(crate) struct Filter {
    actor: Option<String>,
    handler: Option<String>,
}

#[derive(Default)]
pub(crate) struct History(VecDeque<Tick>);

impl Figures {
    fn add(&mut self, other: &Self) {
        self.messages += other.messages;
        self.failures += other.failures;
        self.restarts += other.restarts;
        self.dead_letters += other.dead_letters;
        self.turn_times.merge(&other.turn_times);
        self.queue_times.merge(&other.queue_times);
    }
}

impl Filter {
    fn has_type(&self, actor: &str) -> bool {
        self.actor.as_ref().is_none_or(|wanted| wanted == actor)
    }

    /// What belongs to a type as a whole, such as a restart, goes with each of its handlers.
    fn has(&self, (actor, handler): Place) -> bool {
        self.has_type(actor)
            && self.handler.as_ref().is_none_or(|wanted| wanted == handler || handler.is_empty())
    }
}

impl History {
    pub(crate) fn push(&mut self, tick: Tick) {
        if self.0.len() == MOST_TICKS {
            self.0.pop_front();
        }
        self.0.push_back(tick);
    }

    /// One point for each tick, oldest first.
    pub(crate) fn points(&self, filter: &Filter) -> Vec<Value> {
        let point = |tick: &Tick| {
            let mut sum = Figures::default();
            tick.figures
                .iter()
                .filter(|(place, _)| filter.has(*place))
                .for_each(|(_, it)| sum.add(it));
            let queued = |depths: &Depths| -> u64 {
                depths
                    .iter()
                    .filter(|(actor, _)| filter.has_type(actor))
                    .map(|(_, depth)| depth)
                    .sum()
            };
            let mut point = describe(&sum, &sum, tick.seconds);
            (point["time"], point["queued"]) =
                (tick.time.into(), tick.depths.as_ref().map(queued).into());
            point
        };
        self.0.iter().map(point).collect()
    }

    /// A row for each place at which something has happened.
    pub(crate) fn handlers(&self) -> Vec<Value> {
        let (mut sums, mut seconds) = (BTreeMap::<Place, [Figures; 2]>::new(), 0.0);
        for (age, tick) in self.0.iter().rev().enumerate() {
            seconds += if age < RECENT_TICKS { tick.seconds } else { 0.0 };
            for (place, figures) in &tick.figures {
                let [all, recent] = sums.entry(*place).or_default();
                all.add(figures);
                if age < RECENT_TICKS {
                    recent.add(figures);
                }
            }
        }
        let row = |((actor, handler), [all, recent]): (Place, [Figures; 2])| {
            let mut row = describe(&recent, &all, seconds);
            (row["actor"], row["handler"]) = (actor.into(), handler.into());
            row
        };
        sums.into_iter().map(row).collect()
    }
}

fn describe(timed: &Figures, counted: &Figures, seconds: f64) -> Value {
    json!({
        "rate": timed.messages as f64 / seconds,
        "turn_p50": timed.turn_times.quantile(0.5),
        "turn_p99": timed.turn_times.quantile(0.99),
        "queue_p99": timed.queue_times.quantile(0.99),
        "failures": counted.failures,
        "restarts": counted.restarts,
        "dead_letters": counted.dead_letters,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history() -> History {
        let mut history = History::default();
        for time in 0..400 {
            let sell = Figures { messages: time, failures: 1, ..Figures::default() };
            let others = Figures { messages: 1000, ..Figures::default() };
            let restart = Figures { restarts: 1, ..Figures::default() };
            let figures =
                vec![(("Till", "sell"), sell), (("Till", "open"), others), (("Till", ""), restart)];
            let depths = (time == 399).then(|| Depths::from([("Till", 3), ("Stock", 4)]));
            history.push(Tick { time: time as f64, seconds: 2.0, figures, depths });
        }
        history
    }

    #[test]
    fn points_are_of_the_chosen_handler_and_its_type() {
        let filter = Filter { actor: Some("Till".into()), handler: Some("sell".into()) };
        let (points, all) = (history().points(&filter), history().points(&Filter::default()));
        assert_eq!(
            (points.len(), &points[0]["time"], &points[0]["queued"]),
            (300, &json!(100.0), &json!(null))
        );
        let picked = |point: &Value| {
            ["rate", "restarts", "queued"].map(|name| point[name].as_f64().unwrap())
        };
        assert_eq!(
            (picked(&points[299]), picked(&all[299])),
            ([199.5, 1.0, 3.0], [699.5, 1.0, 7.0])
        );
    }

    #[test]
    fn a_row_has_the_rate_of_ten_ticks_and_the_failures_of_all() {
        let sell = &history().handlers()[2];
        assert_eq!(
            (&sell["handler"], &sell["rate"], &sell["failures"]),
            (&json!("sell"), &json!(197.25), &json!(300))
        );
    }
}
