//! Puts each key's history before the Wing, Gong and Lowe checker of `todc-utils`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::mpsc,
    thread,
    time::Duration,
};

use todc_utils::{
    linearizability::{
        WGLChecker,
        history::{Action, History},
    },
    specifications::Specification,
};

use crate::{
    history::Call,
    verdict::{Result, violation},
};

const LIMIT_FOR_A_KEY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
struct Operation {
    write: Option<u64>,
    /// `None` if there was no answer.
    found: Option<u64>,
}

struct Register;

impl Specification for Register {
    type State = u64;
    type Operation = Operation;

    fn init() -> u64 {
        0
    }

    fn apply(operation: &Operation, value: &u64) -> (bool, u64) {
        (operation.found.is_none_or(|found| found == *value), operation.write.unwrap_or(*value))
    }
}

/// Gives the figures of a history that is linearizable.
pub(crate) fn check(calls: &[Call]) -> Result<String> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    calls.iter().for_each(|call| by_key.entry(call.key).or_default().push(call));
    for (key, calls) in &by_key {
        let (history, (decided, decision)) = (history_of(calls), mpsc::channel());
        // The search cannot be stopped, but its thread ends with the process.
        thread::spawn(move || decided.send(WGLChecker::<Register>::is_linearizable(history)));
        let is_linearizable = decision.recv_timeout(LIMIT_FOR_A_KEY);
        if !is_linearizable.map_err(|why| format!("no decision on key {key}: {why}"))? {
            calls.iter().for_each(|call| println!("{call:?}"));
            let hint = stale_answer(calls).unwrap_or_default();
            return violation(format!("the history of key {key} is not linearizable{hint}"));
        }
    }
    let answered = calls.iter().filter(|call| call.outcome.is_ok()).count();
    let open = calls.iter().filter(|call| is_open_write(call)).count();
    Ok(format!("{} keys linearizable, {answered} answers, {open} open writes", by_key.len()))
}

fn is_open_write(call: &Call) -> bool {
    call.write.is_some() && call.outcome.as_ref().is_err_and(|failure| failure.may_have_run)
}

/// A write that may have run stays open for ever. If nobody found its value, it can as well come last,
/// and so is left out: each would double the search. A write that is said not to have run is always
/// left out, so that finding its value is a violation.
fn history_of(calls: &[&Call]) -> History<Operation> {
    let found: HashSet<_> = calls.iter().filter_map(|call| Some(call.answer()?.found)).collect();
    let mut actions = Vec::new();
    for (process, call) in calls.iter().enumerate() {
        let was_found = call.write.is_some_and(|value| found.contains(&value));
        let ended = match call.outcome {
            Ok(_) => call.ended,
            Err(_) if is_open_write(call) && was_found => Duration::MAX,
            Err(_) => continue,
        };
        let operation = Operation { write: call.write, found: call.answer().map(|it| it.found) };
        actions.push((call.began, (process, Action::Call(operation))));
        actions.push((ended, (process, Action::Response(operation))));
    }
    // Calls that touch in time count as overlapping.
    actions.sort_by_key(|(time, (_, action))| (*time, matches!(action, Action::Response(_))));
    History::from_actions(actions.into_iter().map(|(_, action)| action).collect())
}

/// The checker gives no reason, so this looks for the likeliest.
fn stale_answer(calls: &[&Call]) -> Option<String> {
    let writes = calls.iter().filter(|call| call.write.is_some());
    let replaced: HashMap<_, _> =
        writes.filter_map(|call| Some((call.answer()?.found, call.ended))).collect();
    calls.iter().find_map(|call| {
        let answer = call.answer()?;
        let age = call.began.checked_sub(*replaced.get(&answer.found)?)?;
        Some(format!(": silo {} gave a value {age:.1?} after it was replaced", answer.host.silo))
    })
}
