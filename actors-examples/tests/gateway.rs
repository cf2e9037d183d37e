//! Runs the `gateway` program, and checks what its shoppers learned against the bank's ledger.

use std::{collections::BTreeSet, process::Command};

const GATEWAY: &str = env!("CARGO_BIN_EXE_gateway");

fn lines<'a>(output: &'a str, label: &str) -> Vec<&'a str> {
    output.lines().filter_map(|line| line.strip_prefix(label)?.strip_prefix(": ")).collect()
}

fn orders(output: &str, label: &str) -> BTreeSet<u64> {
    let lines = lines(output, label);
    let orders: BTreeSet<_> = lines.iter().map(|order| order.parse().unwrap()).collect();
    assert_eq!(orders.len(), lines.len(), "an order was {label} twice");
    orders
}

/// Gives the orders that were paid, unknown and not sent.
fn audit(output: &str) -> [BTreeSet<u64>; 3] {
    let [booked, paid, unknown, not_sent] =
        ["booked", "paid", "unknown", "not sent"].map(|label| orders(output, label));
    assert_eq!(lines(output, "bank"), ["connected"; 2], "exactly one reconnect");
    assert!(paid.is_subset(&booked) && booked.is_subset(&(&paid | &unknown)), "{output}");
    assert!(paid.is_disjoint(&unknown) && not_sent.is_disjoint(&booked), "{output}");

    // Only the cut leaves an outcome unknown, and then it can be either.
    assert_eq!(unknown.range(..100).count(), 60, "{output}");
    assert_eq!((&unknown & &booked).len(), 30, "{output}");
    let cut = format!(
        "gateway closed with {} in flight, `receipt` failed: the bank hung up",
        unknown.len()
    );
    let stop = "gateway closed with 0 in flight, stopped normally";
    let connected = "gateway connected";
    assert_eq!(lines(output, "journal"), [connected, &cut, connected, stop, "closed"]);
    assert!(output.lines().last().unwrap().starts_with("stopped: 0 killed"), "{output}");
    [paid, unknown, not_sent]
}

#[test]
fn a_cut_connection_is_replaced_once_and_every_shopper_learns_what_can_be_known() {
    let output = Command::new(GATEWAY).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let [paid, unknown, not_sent] = audit(&String::from_utf8(output.stdout).unwrap());
    assert_eq!((&paid | &unknown, not_sent), ((0..200).collect(), BTreeSet::new()));
}

#[cfg(unix)]
#[test]
fn ctrl_c_under_load_stops_the_tree_in_order_and_answers_every_accepted_charge() {
    use std::{
        io::{BufRead, BufReader},
        process::Stdio,
    };

    let mut child =
        Command::new(GATEWAY).arg("--until-ctrl-c").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = String::new();
    for (count, line) in BufReader::new(child.stdout.take().unwrap()).lines().enumerate() {
        output += &(line.unwrap() + "\n");
        if count == 1000 {
            let interrupt = format!("kill -INT {}", child.id());
            assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
        } else if count == 100_000 {
            child.kill().unwrap();
        }
    }
    assert!(child.wait().unwrap().success(), "it ends by itself");
    let [paid, unknown, not_sent] = audit(&output);
    assert_eq!(not_sent.len(), 100);
    let answered = &paid | &unknown;
    let earlier = not_sent.iter().flat_map(|last| (last % 100..*last).step_by(100));
    assert_eq!(answered, earlier.collect());
}

#[test]
fn an_unknown_option_is_refused() {
    let output = Command::new(GATEWAY).arg("--forever").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("--forever"));
}
