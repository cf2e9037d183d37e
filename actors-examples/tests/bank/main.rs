//! The `bank` example: its grains, its program under SIGKILL, and its upgrade.
#![cfg(unix)]

mod accounts;
mod crashes;
#[cfg(feature = "bank-http")]
mod http;
mod rig;
mod upgrade;

use actors_examples::bank::Account;

use crate::rig::{open_bank, program, run};

#[tokio::test]
async fn a_credit_with_no_debit_fails_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    run(&mut program(file, "0s"), 0);

    let silo = open_bank(file).await;
    silo.grain::<Account>(3).deposit(4, 1).await.unwrap();
    silo.shutdown().await.unwrap();

    let printed = run(&mut program(file, "1s"), 1);
    assert!(printed.contains("does not add up to 5000000 cents: 5000001 cents in"), "{printed}");
    assert!(!printed.contains("customers"), "{printed}");
}

#[test]
fn bad_arguments_are_named_and_create_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("bank.db");
    assert!(run(&mut program(file, "10"), 2).contains("--for \"10\": time unit needed"));
    assert!(run(program(file, "1s").arg("--fast"), 2).contains("\"--fast\" is not an option"));
    assert!(run(program(file, "1s").arg("--file"), 2).contains("\"--file\" needs a value"));
    assert!(!file.exists());
}
