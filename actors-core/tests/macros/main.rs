//! `#[derive(Actor)]` and `#[handlers]`: what they accept, generate and refuse.

mod consumers;
mod hooks;
mod lifetimes;
mod names;
mod reminder;
mod renaming;
mod settings;
mod shapes;
mod signatures;
mod wire;

/// Set `TRYBUILD=overwrite` to record the messages anew.
#[test]
fn each_misuse_is_reported_at_the_users_own_token() {
    trybuild::TestCases::new().compile_fail("tests/macros/ui/*.rs");
}
