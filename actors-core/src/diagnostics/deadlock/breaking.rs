//! Choosing when and where to break a cycle.
//!
//! A reply that is due from an open `Reply` or a reentrant turn may come while its actor is held up,
//! so a cycle through one may end by itself. It is broken only if it still stands after [`GRACE`].

use std::{
    sync::{Arc, LazyLock, atomic::Ordering::SeqCst},
    time::Duration,
};

use super::{
    EPOCH,
    search::{Scope, find_cycle, is_certain, links},
};
use crate::{
    ErrorKind,
    cell::{
        event,
        reply_channel::Progress,
        waits::{Awaited, Wait},
    },
    config::Mode,
    error::CallError,
    sys::{clock, simulation, sync::Mutex},
    telemetry::{Count, IncidentKind, count},
};

const GRACE: Duration = Duration::from_secs(1);

/// Held while a cycle is checked and broken, so that two who find the same one fail only one call.
static BREAKING: LazyLock<Mutex<()>> = LazyLock::new(Mutex::default);

pub(super) fn break_cycles_through(closing: &Arc<Wait>, mut scope: Scope) {
    while let Some(cycle) = find_cycle(closing, scope) {
        let breaking = BREAKING.lock();
        let still_there = links(&cycle).all(|(wait, next)| scope.links(wait, next) && wait.holds());
        if !still_there || let_a_call_go_first(&cycle) {
            continue;
        }
        if scope == Scope::All && !links(&cycle).all(|(wait, next)| is_certain(wait, next)) {
            drop(breaking);
            search_after_grace(closing);
            scope = Scope::Certain;
        } else if !break_a_wait(&cycle) {
            return;
        }
    }
}

fn search_after_grace(closing: &Arc<Wait>) {
    let scope = Scope::UpTo(EPOCH.fetch_add(1, SeqCst));
    let runtime = closing.waiter.runtime().expect("an actor that has turns has a runtime");
    let closing = Arc::downgrade(closing);
    runtime.spawn(async move {
        clock::sleep(GRACE).await;
        if let Some(closing) = closing.upgrade() {
            break_cycles_through(&closing, scope);
        }
    });
}

/// A queued interleaved call that only interleaved turns hold up can run beside them.
fn let_a_call_go_first(cycle: &[Arc<Wait>]) -> bool {
    links(cycle).any(|(wait, next)| {
        let Awaited::Reply { channel, interleaved: true } = &wait.awaited else { return false };
        let hurried = next.mode == Mode::Interleaved && channel.advance(Progress::Urgent);
        if hurried {
            wait.target.signal_urgent();
        }
        hurried
    })
}

/// Fails a call that has not started, or else resolves a `stop()` or `started()` early.
fn break_a_wait(cycle: &[Arc<Wait>]) -> bool {
    let description = describe(cycle);
    let error = CallError::not_run(ErrorKind::Deadlock).because(description.clone());
    let unstarted_call = cycle.iter().find(|wait| match &wait.awaited {
        Awaited::Reply { channel, .. } => channel.advance(Progress::Refused),
        awaited => matches!(awaited, Awaited::Room(_)),
    });
    let breakable = |wait: &&Arc<Wait>| matches!(wait.awaited, Awaited::Stop(_) | Awaited::Start);
    let victim = unstarted_call.or_else(|| cycle.iter().find(breakable));
    let (waiter, handler) = (&cycle[0].waiter, cycle[0].waiter.name_of(cycle[0].turn));
    count(Count::Deadlock, waiter.type_name(), handler);
    waiter.report(IncidentKind::Deadlock, handler, &description);
    event!(warn, waiter, cycle = description, broken = victim.is_some(), "deadlock");
    let Some(victim) = victim else { return false };
    victim.broken_by.get_or_init(|| error.clone());
    match &victim.awaited {
        Awaited::Reply { channel, .. } => channel.interrupt(error),
        Awaited::Room(waiter_id) => victim.target.mailbox().wake_waiter(*waiter_id),
        Awaited::Start | Awaited::Stop(_) | Awaited::End => victim.target.wake_awaiters(),
    }
    true
}

/// `A #1 in `ping` -> B #2 in `pong` -> A #1`
fn describe(cycle: &[Arc<Wait>]) -> String {
    // An id depends on all else in the process, so a simulation would not repeat with it.
    let name = |wait: &Wait| match simulation::is_active() {
        true => wait.waiter.label().to_string(),
        false => format!("{:?}", wait.waiter),
    };
    let steps =
        cycle.iter().map(|wait| format!("{} in `{}`", name(wait), wait.waiter.name_of(wait.turn)));
    steps.chain([name(&cycle[0])]).collect::<Vec<_>>().join(" -> ")
}
