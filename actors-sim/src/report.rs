//! What a failure prints.

use std::{fmt::Write, thread};

use crate::{
    history::{Entry, Event, seconds},
    scheduler::Outcome,
};

const LAST_FAULTS: usize = 20;
const LAST_LINES: usize = 30;
/// How many lines are shown before the first difference.
const CONTEXT: usize = 3;

/// The last `count` of `lines`, in their order.
fn last(lines: impl DoubleEndedIterator<Item = String>, count: usize) -> String {
    let mut lines = Vec::from_iter(lines.rev().take(count));
    lines.reverse();
    lines.join("\n")
}

fn losses_and_faults(run: &Outcome) -> Option<String> {
    let is_loss = |entry: &&Entry| matches!(entry.event, Event::Loss(_));
    let is_fault = |entry: &&Entry| matches!(entry.event, Event::Fault(_));
    let entries = || run.history.entries();
    let (faults, losses) = (entries().filter(is_fault).count(), entries().filter(is_loss).count());
    // Each loss comes with the fault before it, however many harmless faults have followed.
    let (mut shown, mut counts, mut needs_cause) = (Vec::new(), (0, 0), false);
    for entry in entries().rev() {
        if is_loss(&entry) && counts.0 < LAST_FAULTS / 2 {
            (counts.0, needs_cause) = (counts.0 + 1, true);
        } else if is_fault(&entry) && (counts.1 < LAST_FAULTS / 2 || needs_cause) {
            (counts.1, needs_cause) = (counts.1 + 1, false);
        } else {
            continue;
        }
        shown.push(entry.to_string());
    }
    shown.reverse();
    let title =
        format!("The last of {faults} fault(s), and of {losses} time(s) that work was lost");
    (!shown.is_empty()).then(|| format!("{title}:\n{}", shown.join("\n")))
}

fn ending(run: &Outcome) -> String {
    let failure = run.failure.as_ref().map(|failure| format!("it fails: {failure}"));
    format!("{:>11}  {}", seconds(run.at), failure.unwrap_or("it passes".to_owned()))
}

fn comparison(first: &Outcome, second: &Outcome) -> String {
    let lines = |run: &Outcome| Vec::from_iter(run.history.lines().chain([ending(run)]));
    let (one, other) = (lines(first), lines(second));
    let Some(index) = one.iter().zip(&other).position(|(one, other)| one != other) else {
        return "A second run of this seed went exactly the same way.".to_owned();
    };
    let verdict = if second.failure.is_some() { "failed too" } else { "passed" };
    format!(
        "A second run of this seed {verdict}, and went another way, so a replay may differ too. Something does not \
         follow from the seed. Look in your test and your grains for the order of a `HashMap`, `SystemTime::now()`, \
         random numbers or UUIDs, `select!` without `biased`, threads, and statics. After\n{}\n\
         the first run has\n{}\nbut the second has\n{}",
        last(one[..index].iter().cloned(), CONTEXT),
        one[index],
        other[index],
    )
}

/// `is_replay` if the seed was asked for, and then all of its history is shown.
pub(crate) fn report(seed: u64, first: &Outcome, second: &Outcome, is_replay: bool) -> String {
    let (failure, at) = (first.failure.as_deref().unwrap_or_default(), seconds(first.at));
    let mut text = format!("seed {seed} fails after {at} of simulated time: {failure}\n\n");
    let mut section = |body: &str| writeln!(text, "{body}\n").expect("a string can be written to");
    if is_replay {
        section(&format!("The whole history:\n{}", last(first.history.lines(), usize::MAX)));
    } else {
        let lines = last(first.history.lines(), LAST_LINES);
        section(&format!("The last turns, commits and faults:\n{lines}"));
    }
    losses_and_faults(first).into_iter().for_each(|body| section(&body));
    section(&comparison(first, second));
    let thread = thread::current();
    let test = thread.name().filter(|name| *name != "main").unwrap_or_default();
    text + &format!("To replay it with its whole history: ACTORS_SEED={seed} cargo test {test}")
}
