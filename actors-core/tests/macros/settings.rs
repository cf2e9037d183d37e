//! Each `#[actor(..)]` option reaches the runtime with the value written.

use actors_core::prelude::*;
use std::time::Duration;

macro_rules! settings {
    ($($option:tt)*) => {{
        #[derive(Actor)]
        #[actor($($option)*)]
        struct Configured;

        #[handlers]
        impl Configured {}

        Configured::__SETTINGS
    }};
}

#[test]
fn counts_and_words_set_their_fields() {
    assert_eq!(settings!(mailbox = 1).mailbox, Some(1));
    assert_eq!(settings!(mailbox = 1_000_000_000).mailbox, Some(1_000_000_000));
    assert_eq!(settings!(mailbox = unbounded).mailbox, None);
    assert_eq!(settings!(throughput = 7,).throughput, 7);
    assert_eq!(settings!(throughput = 7).mailbox, Some(1024));
    assert_eq!(settings!(overflow = wait).overflow, Overflow::Wait);
    assert_eq!(settings!(overflow = reject).overflow, Overflow::Reject);
    assert_eq!(settings!(overflow = drop_oldest).overflow, Overflow::DropOldest);
    assert_eq!(settings!(overflow = drop_newest).overflow, Overflow::DropNewest);
    assert_eq!(settings!(on_block = warn).on_block, OnBlock::Warn);
    assert_eq!(settings!(on_block = fail).on_block, OnBlock::Fail);
    assert_eq!(settings!(on_block = ignore).on_block, OnBlock::Ignore);
}

#[test]
fn caller_runs_is_off_unless_it_is_named() {
    let settings = [
        settings!(mailbox = 1),
        settings!(caller_runs = false),
        settings!(caller_runs),
        settings!(caller_runs, mailbox = 1),
        settings!(caller_runs = true),
    ];
    assert_eq!(settings.map(|it| it.caller_runs), [false, false, true, true, true]);
}

#[test]
fn durations_take_fractions_spaces_and_several_units() {
    let millis = |millis| Some(Duration::from_millis(millis));
    assert_eq!(settings!(ask_timeout = "5s").ask_timeout, millis(5000));
    assert_eq!(settings!(ask_timeout = "1.5s").ask_timeout, millis(1500));
    assert_eq!(settings!(ask_timeout = "1m 30s").ask_timeout, millis(90_000));
    assert_eq!(settings!(ask_timeout = "250 ms").ask_timeout, millis(250));
    assert_eq!(settings!(ask_timeout = none).ask_timeout, None);
    assert_eq!(settings!(block_threshold = "1ms").block_threshold, Duration::from_millis(1));
    assert_eq!(settings!(throughput_deadline = none).throughput_deadline, None);
    let deadline = settings!(throughput_deadline = "50µs").throughput_deadline;
    assert_eq!(deadline, Some(Duration::from_micros(50)));
}
