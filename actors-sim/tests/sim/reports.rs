//! Finding a fault, and what is said of it.

use std::{env, process::Command, thread};

use actors_sim::{Run, prelude::*};

use crate::{Account, balance, bank, failure_of, says};

async fn money_is_kept(sim: Run, is_durable: bool) {
    for _ in 0..20 {
        let (from, to) = (sim.grain::<Account>(sim.random(0..5)), sim.random(0..5));
        match is_durable {
            true => _ = from.transfer(to, 10).await,
            false => _ = from.tell_transfer(to, 10).await,
        }
    }
    sim.heal().await;
    let mut total = 0;
    for key in 0..5 {
        total += balance(&sim, key).await;
    }
    assert!(total >= 0, "money was lost");
    assert!(total == 0 || !is_durable, "money was made");
}

fn lost_money(faults: Faults) -> String {
    failure_of(|| bank(100).faults(faults).check(async |sim| money_is_kept(sim, false).await))
}

#[test]
fn a_plain_tell_loses_money() {
    for faults in [Faults::all(), Faults::CRASH, Faults::STORE_REFUSAL] {
        let report = lost_money(faults);
        for part in
            ["money was lost", "reports.rs:", "FAULT", "LOST", "Account \"", "commit  account "]
        {
            says(&report, part);
        }
        says(&report, "went exactly the same way");
        says(&report, "cargo test reports::a_plain_tell_loses_money");
    }
}

#[test]
fn without_faults_it_does_not() {
    bank(5).check(async |sim| money_is_kept(sim, false).await);
}

#[test]
fn a_durable_message_keeps_it() {
    bank(20).faults(Faults::all()).check(async |sim| money_is_kept(sim, true).await);
}

#[test]
fn the_seed_replays_the_failure() {
    if env::var_os("ACTORS_SEED").is_some() {
        return println!("{}", lost_money(Faults::CRASH));
    }
    let report = lost_money(Faults::CRASH);
    let (seed, _) = report.split_once("ACTORS_SEED=").unwrap().1.split_once(' ').unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let replay =
        String::from_utf8(child.env("ACTORS_SEED", seed).output().unwrap().stdout).unwrap();
    says(&replay, "The whole history:\n    0.000 s  silo 0          starts");
    for line in report.lines().filter(|line| !line.starts_with("The last turns")) {
        says(&replay, line);
    }
}

#[test]
fn each_kind_of_fault_happens_alone() {
    let kinds = [
        (Faults::CRASH, &["crashes", "loses its machine"][..]),
        (Faults::PAUSE, &["is paused"]),
        (Faults::PARTITION, &["is cut off", "cannot reach", "is down", "connections reset"]),
        (Faults::CLOCK_SKEW, &["has a date that is"]),
        (Faults::LEAVE, &["begins to shut down"]),
        (Faults::PASSIVATION, &["passivates"]),
        (Faults::SLOW_STORE, &["to arrive", "is answered only after"]),
        (Faults::STORE_REFUSAL, &["is refused"]),
        (Faults::LOST_STORE_REPLY, &["is made, but reported", "but arrives after"]),
    ];
    assert_eq!(kinds.iter().fold(Faults::none(), |all, (kind, _)| all | *kind), Faults::all());
    for (kind, phrases) in kinds {
        let mut faults = Vec::new();
        bank(if kind == Faults::PARTITION { 12 } else { 5 }).faults(kind).check(async |sim| {
            for key in 0..40 {
                _ = sim.grain::<Account>(key % 4).deposit(1).await;
            }
            faults.extend(sim.history().into_iter().filter(|line| line.contains("FAULT")));
        });
        for phrase in phrases {
            says(&faults.join("\n"), phrase);
        }
        let is_other = |line: &&String| !phrases.iter().any(|phrase| line.contains(phrase));
        assert_eq!(faults.iter().find(is_other), None, "under {kind:?}");
    }
}

#[test]
fn runs_that_differ_are_told_apart_at_their_first_difference() {
    let mut runs = 0;
    let report = failure_of(|| {
        bank(1).check(async |sim| {
            runs += 1;
            sim.grain::<Account>(1).deposit(5).await.unwrap();
            assert_eq!(sim.grain::<Account>(2).deposit(runs).await.unwrap(), 2);
        });
    });
    says(&report, "A second run of this seed passed, and went another way");
    let (_, difference) = report.split_once("the first run has\n").unwrap();
    let lines = Vec::from_iter(difference.lines());
    assert!(
        lines[0].ends_with("account \"2\" = 1") && lines[2].ends_with("account \"2\" = 2"),
        "{report}"
    );
}

#[test]
fn a_panic_in_a_handler_fails_the_run_unless_it_is_allowed() {
    let test = async |sim: Run| {
        let error = sim.grain::<Account>(1).deposit(13).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panicked);
    };
    let report = failure_of(|| bank(1).check(test));
    says(&report, "an unlucky amount\nIf that is expected, use `Sim::allow_panics`.");
    bank(1).allow_panics().check(test);
}

#[test]
fn so_does_one_in_a_task_of_the_test() {
    let report = failure_of(|| {
        bank(1).allow_panics().check(async |_| _ = tokio::spawn(async { panic!("aside") }).await)
    });
    says(&report, "a task of the test panicked");
}

#[test]
fn a_deadlock_repeats() {
    #[derive(Actor, Grain)]
    struct Loop;

    #[handlers]
    impl Loop {
        async fn ask_myself(&self, cx: &Context<Self>) -> Result<(), AskError> {
            cx.handle().ask_myself().await?
        }
    }

    let sim = Sim::new().seeds(1).silos(1, |silo| silo.grain(|(), _| Loop));
    let report = failure_of(|| {
        sim.check(async |sim| sim.grain::<Loop>("a").ask_myself().await.unwrap().unwrap())
    });
    says(&report, "deadlock: Loop \"a\" in `ask_myself` -> Loop \"a\"");
    says(&report, "went exactly the same way");
}

#[test]
fn a_commit_shows_its_state_and_its_messages() {
    bank(1).check(async |sim| {
        sim.grain::<Account>(1).transfer(2, 7).await.unwrap();
        let history = sim.history().join("\n");
        says(&history, "load    account \"1\" has no state yet");
        says(&history, "commit  account \"1\" = -7, sends deposit(7) to account \"2\"");
    });
}
