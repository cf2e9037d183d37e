//! Bad input, and what a simulation leaves behind.

use std::{collections::BTreeSet, sync::Arc, time::UNIX_EPOCH};

use actors_cluster::Timings;
use actors_sim::{Run, prelude::*};

use crate::{Account, FOR_EVER, accounts, bank, failure_of, says, seconds};

#[track_caller]
fn refuses(sim: Sim<'_>, expected: &str) {
    says(&failure_of(|| sim.check(async |_| {})), expected);
}

#[test]
fn a_bad_setup_is_named() {
    refuses(Sim::new(), "needs a silo");
    refuses(bank(0), "at least one seed");
    says(&failure_of(|| drop(bank(1).silos(98, accounts))), "at most 100 silos, not 101");
    refuses(
        bank(1).silos(1, |silo| accounts(accounts(silo))),
        "silo 3 cannot start: `sim::Account` is registered twice",
    );
    refuses(bank(1).silos(1, |_| panic!("no such file")), "the setup of silo 3 panicked");
    let timings = Timings::new(seconds(2), seconds(1), seconds(10));
    refuses(bank(1).cluster(|cluster| cluster.timings(timings)), "at least two heartbeats");
}

#[tokio::test]
async fn a_runtime_around_it_is_refused() {
    refuses(bank(1), "not a `#[tokio::test]`");
}

#[test]
fn a_bad_argument_is_named() {
    let refuses = |act: fn(&Run), expected| {
        let report = failure_of(|| bank(1).check(async |sim| act(&sim)));
        says(&report, expected);
        says(&report, concat!("the test panicked at ", file!()));
    };
    refuses(|sim| sim.crash(3), "there is no silo 3: they are 0 to 2");
    refuses(|sim| sim.partition([0, 7], FOR_EVER), "there is no silo 7");
    refuses(|sim| _ = sim.random(3..3), "an empty range");
    refuses(|sim| _ = sim.random(3..), "both ends");
    refuses(|sim| sim.skip(FOR_EVER), "at most 1000 years");
    refuses(|sim| sim.set_date(0, UNIX_EPOCH - seconds(1)), "from 1970");
}

#[test]
fn random_covers_its_range_and_no_more() {
    bank(1).check(async |sim| {
        let draws =
            |draw: &dyn Fn() -> i128| Vec::from_iter(BTreeSet::from_iter((0..200).map(|_| draw())));
        assert_eq!(draws(&|| sim.random(-1_i8..2).into()), [-1, 0, 1]);
        assert_eq!(draws(&|| sim.random(254..=u8::MAX).into()), [254, 255]);
        assert_eq!(draws(&|| sim.random(0..=u64::MAX).into()).len(), 200);
    });
}

#[test]
fn it_leaves_nothing_behind() {
    let alive = Arc::new(());
    fastrand::seed(7);
    let grains = |silo: actors_grains::SiloBuilder| {
        let alive = Arc::clone(&alive);
        silo.grain(move |cents, _| {
            let _held_by_the_silo = &alive;
            Account { cents }
        })
    };
    Sim::new().seeds(10).silos(3, grains).faults(Faults::all()).check(async |sim| {
        for key in 0..30 {
            _ = sim.grain::<Account>(key % 5).transfer(key % 3, 1).tell().await;
        }
    });
    assert_eq!((Arc::strong_count(&alive), fastrand::get_seed()), (1, 7));
}
