//! Calls raced against everything that ends a state: stop, kill, restart and passivation.

mod judge;
mod racers;
mod round;

use std::{collections::BTreeMap, time::Duration};

use actors_grains::prelude::*;
use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;

use self::{
    judge::Finish,
    racers::{Board, Racer},
    round::{Lane, Mode, RACES, Race},
};
use crate::verdict::{broken, in_time, must};

/// Races under way at once. Few, so that idle threads take the tasks of one race apart.
const LANES: usize = 8;
/// Each kind of race must end each way at least once in this many.
const RAREST: u64 = 100;

type Tally = BTreeMap<(Mode, Race, Finish), u64>;

fn kinds() -> impl Iterator<Item = (Mode, Race)> {
    RACES.into_iter().flat_map(|(mode, races)| races.iter().map(move |race| (mode, *race)))
}

async fn drive(mut lane: Lane, races: u64) -> Result<Tally> {
    let (mut tally, kinds) = (Tally::new(), kinds().collect::<Vec<_>>());
    for number in 0..races {
        let (mode, race) = kinds[lane.rng.usize(..kinds.len())];
        let finish = in_time("its end", lane.race(mode, race, number)).await.map_err(Into::into);
        let finish = finish.and_then(|it| it).with_context(|| format!("{race:?}, {mode:?}"))?;
        *tally.entry((mode, race, finish)).or_default() += 1;
    }
    ensure!(lane.first_poll_answers as u64 > races / RAREST, "too few asks ran their own turn");
    Ok(tally)
}

pub(crate) async fn run(races: u64, mut rng: Rng) -> Result<String> {
    let boards: [Board; LANES] = Default::default();
    let start_silo = |idle_timeout| {
        let boards = boards.clone();
        Silo::builder()
            .store(MemoryStore::new())
            .idle_timeout(idle_timeout)
            .grain::<Racer>(move |ran, cx| Racer::with(ran, &boards[*cx.key()]))
            .start()
    };
    let silo = start_silo(Duration::from_secs(3600)).await?;
    let restless_silo = start_silo(round::IDLE_TIMEOUT).await?;

    let lanes = boards.iter().enumerate().map(|(key, board)| {
        let (silo, restless_silo) = (silo.clone(), restless_silo.clone());
        let lane = Lane {
            key,
            board: board.clone(),
            silo,
            restless_silo,
            rng: rng.fork(),
            first_poll_answers: 0,
        };
        let task = tokio::spawn(drive(lane, races.div_ceil(LANES as u64)));
        async { task.await? }
    });
    let tallies = try_join_all(lanes).await?;
    for silo in [silo, restless_silo] {
        silo.shutdown().await.map_err(broken)?;
    }
    for late in boards.iter().map(Board::take) {
        must!(late.is_empty(), "after the last race: {late:?}");
    }
    summarize(&tallies)
}

fn summarize(tallies: &[Tally]) -> Result<String> {
    let mut totals = [0; 3];
    for (mode, race) in kinds() {
        let count =
            |finish| tallies.iter().filter_map(|it| it.get(&(mode, race, finish))).sum::<u64>();
        let counts = [Finish::CallsWon, Finish::Split, Finish::CallsLost].map(count);
        println!("{race:?}, {mode:?}: won, split and lost {counts:?}");
        let fewest = counts[0].min(counts[2]);
        ensure!(fewest > counts.iter().sum::<u64>() / RAREST, "{race:?}, {mode:?} was one-sided");
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let [won, split, lost] = totals;
    Ok(format!("{} races; the calls won {won}, lost {lost} and split {split}", won + split + lost))
}
