//! The manual's page on deploying: its program as real processes, and its commands.

mod copies;
mod failover;
mod operations;
#[allow(dead_code, reason = "the stores' tests use the rest")]
#[path = "../../../actors-grains/tests/stores/pgbouncer.rs"]
mod pgbouncer;
mod rig;

#[test]
fn the_page_shows_the_whole_program_in_under_80_lines() {
    let program = include_str!("../../src/bin/visits.rs");
    assert_eq!(rig::block("rust,no_run"), program);
    assert!(rig::PAGE.contains(include_str!("../../src/bin/copy-store.rs")));
    assert!(program.lines().count() < 80);
}
