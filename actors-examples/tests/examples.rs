//! Runs each example program and checks what it prints.

use std::process::Command;

const INVENTORY: &str = env!("CARGO_BIN_EXE_inventory");

struct Printed {
    stdout: String,
    stderr: String,
}

#[track_caller]
fn run(program: &str, arguments: &[&str], exit_code: i32) -> Printed {
    let output = Command::new(program).args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert_eq!(output.status.code(), Some(exit_code), "{stdout}{stderr}");
    Printed { stdout, stderr }
}

#[track_caller]
fn assert_lines_start_with(text: &str, starts: &[&str]) {
    assert_eq!(text.lines().count(), starts.len(), "{text}");
    for (line, start) in text.lines().zip(starts) {
        assert!(line.starts_with(start), "expected {start:?} in:\n{text}");
    }
}

#[test]
fn inventory_makes_every_call_and_balances_its_books() {
    let Printed { stdout, .. } = run(INVENTORY, &["20001"], 0);
    assert!(stdout.starts_with("200 shoppers made 20001 calls"), "{stdout}");
    assert!(stdout.contains("calls a second\nlatency: p50"), "{stdout}");
    assert!(stdout.ends_with("the books balance and nothing was oversold\n"), "{stdout}");
    // Books balance trivially if nothing sells, and overselling needs the stock to run out.
    assert!(!stdout.contains(" 0 sold") && !stdout.contains(" 0 orders refused"), "{stdout}");
}

#[test]
fn inventory_refuses_anything_but_one_positive_number() {
    for arguments in [&["many"][..], &["0"], &["-1"], &["1", "2"]] {
        let Printed { stderr, .. } = run(INVENTORY, arguments, 1);
        assert!(
            stderr.contains("one positive number") && stderr.contains(arguments[0]),
            "{stderr}"
        );
    }
}

#[test]
fn timeouts_calls_a_retry_safe_only_for_the_call_that_never_ran() {
    assert_lines_start_with(
        &run(env!("CARGO_BIN_EXE_timeouts"), &[], 0).stdout,
        &[
            "invoice: may still be sent",
            "receipt: may still be sent",
            "reminder: safe to retry",
            r#"sent once the server was back: ["invoice", "receipt"]"#,
        ],
    );
}

#[test]
fn backpressure_keeps_the_jobs_that_each_policy_promises() {
    assert_lines_start_with(
        &run(env!("CARGO_BIN_EXE_backpressure"), &[], 0).stdout,
        &[
            "Wait:",
            "  printed [1, 2, 3, 4, 5]",
            "Reject:",
            "  job 3 failed",
            "  job 4 failed",
            "  job 5 failed",
            "  printed [1, 2]",
            "DropOldest:",
            "  printed [4, 5]",
            "DropNewest:",
            "  printed [1, 2]",
        ],
    );
}

#[test]
fn blocking_is_reported_for_the_unmarked_handler_only() {
    let Printed { stdout, stderr } = run(env!("CARGO_BIN_EXE_blocking"), &[], 0);
    assert_eq!(
        stdout,
        "without #[blocking]: sales.pdf, blocked turns: 1\n\
         with #[blocking]: sales.pdf, blocked turns: 0\n"
    );
    let warnings: Vec<_> = stderr.lines().filter(|line| line.contains("WARN")).collect();
    assert!(!warnings.is_empty(), "{stderr}");
    for warning in warnings {
        assert!(warning.contains("Reports") && warning.contains("render_in_place"), "{warning}");
    }
}
