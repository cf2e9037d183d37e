//! All the workloads at once, and that each seed gives one history.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    process::Command,
    thread,
};

use actors_grains::SiloBuilder;
use actors_sim::Run;

use crate::{keys, messages, reminders, sim, state, tables, transactions};

fn grains(silo: SiloBuilder) -> SiloBuilder {
    let all =
        [keys::grains, messages::grains, reminders::grains, tables::grains, transactions::grains];
    all.into_iter().fold(state::grains(silo, None), |silo, grains| grains(silo))
}

async fn everything(sim: &Run) {
    let (told, discarded, answers, highest, set, history) = tokio::join!(
        state::load(sim, 40),
        messages::load(sim),
        keys::load(sim),
        tables::load(sim),
        reminders::load(sim),
        transactions::load(sim),
    );
    sim.heal().await;
    state::check(sim, &told).await;
    keys::check(sim, answers).await;
    tables::check(sim, highest).await;
    messages::check(sim, discarded).await;
    reminders::check(sim, &set).await;
    transactions::check(sim, history).await;
}

/// The hash of each seed's history.
fn histories(seeds: u64) -> Vec<(u64, u64)> {
    let mut hashes = Vec::new();
    sim(grains).seeds(seeds).check(async |sim| {
        everything(&sim).await;
        let (history, mut hasher) = (sim.history(), DefaultHasher::new());
        assert!(history.len() > 500, "the history has only {} lines", history.len());
        history.hash(&mut hasher);
        hashes.push((sim.seed(), hasher.finish()));
    });
    hashes
}

#[test]
fn a_seed_repeats_beside_another_simulation_and_under_a_subscriber() {
    let traced = thread::spawn(|| {
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        tracing::subscriber::with_default(subscriber.with_writer(std::io::sink).finish(), || {
            histories(4)
        })
    });
    let (own, other) = (histories(4), traced.join().unwrap());
    assert_eq!(own.iter().zip(&other).find(|(own, other)| own != other), None);
    assert!(own.windows(2).all(|pair| pair[0].1 != pair[1].1), "two seeds have the same history");
}

#[test]
fn a_seed_repeats_alone_in_another_process() {
    const CHILD: &str = "ACTORS_TEST_PRINT_HISTORY";
    let last = histories(2).pop().unwrap();
    if env::var_os(CHILD).is_some() {
        return println!("{last:?}");
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let output = child.env(CHILD, "1").env("ACTORS_SEED", last.0.to_string()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(&format!("{last:?}")), "expected {last:?} in:\n{printed}");
}
