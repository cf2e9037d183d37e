//! A summary of the live actors, whose size does not grow with their number.
//!
//! [`Sampling::begin`] notes how many turns each actor has had. A [`WINDOW`] later, [`Sampling::end`] looks
//! again, and keeps the busiest and the longest stuck. Like a snapshot, it needs no actor's help.

mod ages;
mod tree;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

pub use self::tree::{Branch, Node};
use self::{ages::Ages, tree::Tree};
use super::live_actors::{self, TypeStats, TypeSums};
use crate::{
    ActorId,
    cell::{ActorCell, ActorHost, TurnId},
};

/// How long to wait between the two looks.
pub const WINDOW: Duration = Duration::from_millis(400);
/// An actor counts as stuck once one turn or hook has run for this long.
const STUCK_AFTER: Duration = Duration::from_secs(1);
/// Of plain actors, and as many of hosted ones.
const MOST_BUSY: usize = 50;
const MOST_STUCK: usize = 100;
/// The most actors that are listed because stuck ones wait for them, and the most waits of one actor.
const MOST_AWAITED: usize = 100;

/// The first look at some actors.
pub struct Sampling {
    began: Instant,
    cells: Vec<(Arc<ActorCell>, u64, TurnId)>,
}

/// What the second look found.
#[derive(Debug)]
pub struct Survey {
    /// By the type's name.
    pub types: BTreeMap<&'static str, TypeStats>,
    /// By their rate and then their queue, highest first.
    pub busiest: Vec<Sample>,
    /// The longest stuck first.
    pub stuck: Vec<Sample>,
    /// How many are stuck, listed or not.
    pub stuck_count: usize,
    /// The other actors that those wait for, directly or not.
    pub awaited: Vec<Sample>,
    /// What belongs to no supervisor or actor.
    pub tree: Vec<Branch>,
}

/// One actor.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Sample {
    pub id: u64,
    pub actor: &'static str,
    pub name: Option<String>,
    pub host: Option<Arc<dyn ActorHost>>,
    /// Turns a second.
    pub rate: f64,
    pub queued: usize,
    pub restarts: u64,
    pub is_restarting: bool,
    pub running: Option<&'static str>,
    pub stuck_for: Option<Duration>,
    /// The id of each, and its type and name as text.
    pub waiting_for: Vec<(u64, String)>,
}

crate::__opaque_debug!(Sampling);
crate::__opaque_debug!(Sample);

impl Sample {
    /// Looks once, and so finds no rate.
    pub fn of(cell: &ActorCell, now: Instant) -> Self {
        Self::new(cell, 0.0, Stuck::of(cell, cell.suspended_for(now), now))
    }

    fn new(cell: &ActorCell, rate: f64, stuck: Option<Stuck>) -> Self {
        let (stats, named) =
            (cell.stats(), |it: &Arc<ActorCell>| (it.id().number(), it.label().to_string()));
        Self {
            id: cell.id().number(),
            actor: cell.type_name(),
            name: cell.name().map(Into::into),
            host: cell.cold_if_any().and_then(|cold| cold.host.get().cloned()),
            rate,
            queued: stats.mailbox_depth(),
            restarts: stats.restarts(),
            is_restarting: cell.is_restarting(),
            running: stuck.map(|stuck| stuck.handler).or(cell.running()),
            stuck_for: stuck.map(|stuck| stuck.age),
            waiting_for: cell.awaited().iter().take(MOST_AWAITED).map(named).collect(),
        }
    }
}

/// A turn or hook that has run for [`STUCK_AFTER`] or more.
#[derive(Clone, Copy)]
struct Stuck {
    handler: &'static str,
    age: Duration,
}

impl Stuck {
    /// `age` is that of the work that has the state. That comes first, since overlapping turns may wait for it.
    fn of(cell: &ActorCell, age: Option<Duration>, now: Instant) -> Option<Self> {
        let if_long = |(handler, age)| (age >= STUCK_AFTER).then_some(Self { handler, age });
        cell.running().zip(age).and_then(if_long).or_else(|| if_long(cell.oldest_overlapping(now)?))
    }
}

/// An actor as the second look found it.
#[derive(Clone, Copy)]
struct Seen<'a> {
    cell: &'a ActorCell,
    rate: f64,
    queued: usize,
    stuck: Option<Stuck>,
}

impl Seen<'_> {
    fn sample(&self) -> Sample {
        Sample::new(self.cell, self.rate, self.stuck)
    }

    /// Floats that are not negative are in the order of their bits.
    fn load(&self) -> Reverse<(u64, usize)> {
        Reverse((self.rate.to_bits(), self.queued))
    }
}

/// Sorts `items`, and drops all but the first `most`.
fn keep_first<T, K: Ord>(items: &mut Vec<T>, most: usize, key: impl Fn(&T) -> K) {
    if items.len() > most {
        items.select_nth_unstable_by_key(most, &key);
        items.truncate(most);
    }
    items.sort_by_key(key);
}

impl Sampling {
    /// Looks at every live actor. `now` is passed in so that this can run on a thread with no runtime.
    pub fn begin(now: Instant) -> Self {
        Self::of(live_actors::all(), now)
    }

    /// As [`Self::begin`], with no hosted actors but these.
    pub fn begin_with(hosted: impl Iterator<Item = Arc<ActorCell>>, now: Instant) -> Self {
        Self::of(live_actors::all().filter(|cell| !cell.is_hosted()).chain(hosted), now)
    }

    fn of(cells: impl Iterator<Item = Arc<ActorCell>>, began: Instant) -> Self {
        let look = |cell: Arc<ActorCell>| {
            let (handled, turn_id) = (cell.handled(), cell.turn_id());
            (cell, handled, turn_id)
        };
        Self { began, cells: cells.map(look).collect() }
    }

    /// Looks again at those that have not ended.
    pub fn end(self, now: Instant) -> Survey {
        let seconds = (now - self.began).max(Duration::from_millis(1)).as_secs_f64();
        let (mut ages, mut types, mut tree) =
            (Ages::new(self.began, now), TypeSums::default(), Tree::default());
        let (mut plain, mut hosted, mut stuck) = (Vec::new(), Vec::new(), Vec::new());
        for (cell, handled, turn_id) in self.cells.iter().filter(|(cell, ..)| !cell.has_ended()) {
            let rate = cell.handled().saturating_sub(*handled) as f64 / seconds;
            let (queued, age) = (types.add(cell), ages.of(cell, *turn_id));
            let seen = Seen { cell, rate, queued, stuck: Stuck::of(cell, age, now) };
            tree.add(seen);
            if rate > 0.0 || queued > 0 {
                (if cell.is_hosted() { &mut hosted } else { &mut plain }).push(seen);
            }
            if seen.stuck.is_some() {
                stuck.push(seen);
            }
        }
        ages.remember();

        let stuck_count = stuck.len();
        keep_first(&mut stuck, MOST_STUCK, |seen| {
            (Reverse(seen.stuck.map(|it| it.age)), seen.cell.id())
        });
        keep_first(&mut plain, MOST_BUSY, Seen::load);
        keep_first(&mut hosted, MOST_BUSY, Seen::load);
        plain.append(&mut hosted);
        plain.sort_by_key(Seen::load);
        Survey {
            types: types.into_sums(),
            busiest: plain.iter().map(Seen::sample).collect(),
            stuck: stuck.iter().map(Seen::sample).collect(),
            stuck_count,
            awaited: awaited_by(&stuck, now),
            tree: tree.finish(&stuck),
        }
    }
}

fn awaited_by(stuck: &[Seen<'_>], now: Instant) -> Vec<Sample> {
    let mut listed: HashSet<ActorId> = stuck.iter().map(|seen| seen.cell.id()).collect();
    let mut next: Vec<_> = stuck.iter().rev().flat_map(|seen| seen.cell.awaited()).collect();
    let mut awaited = Vec::new();
    while let Some(cell) = next.pop().filter(|_| awaited.len() < MOST_AWAITED) {
        if listed.insert(cell.id()) {
            awaited.push(Sample::of(&cell, now));
            next.extend(cell.awaited());
        }
    }
    awaited
}
