//! The bound and the four overflow policies.

use std::pin::pin;

use actors_core::prelude::*;
use futures::poll;

use crate::support::*;

fn fill(actor: &RecorderHandle, tries: u32) -> usize {
    (0..tries).filter(|n| actor.push(*n).try_tell().is_ok()).count()
}

#[tokio::test(start_paused = true)]
async fn the_default_bound_is_1024_and_leaves_out_the_running_turn() {
    let (actor, _, _gate) = stuck(Options::new()).await;
    assert_eq!((fill(&actor, 2000), counts(&actor)), (1024, (1024, 0, 0)));
}

#[tokio::test(start_paused = true)]
async fn try_tell_is_refused_past_the_bound_however_long_it_goes_on() {
    let (actor, log, gate) = stuck(Options::new().mailbox(16)).await;
    assert_eq!(fill(&actor, 16), 16);
    for n in 16..10_000 {
        assert_eq!(fault(actor.push(n).try_tell()), (ErrorKind::Full, false));
        settle().await;
    }
    gate.cancel();
    actor.stop().await;
    assert!(log.all().into_iter().eq(0..16));
}

#[tokio::test(start_paused = true)]
async fn an_unbounded_mailbox_takes_a_burst_in_order() {
    let (actor, log) = recorder(Options::new().unbounded());
    assert_eq!(fill(&actor, 50_000), 50_000);
    actor.stop().await;
    assert!(log.all().into_iter().eq(0..50_000));
}

#[test]
#[should_panic(expected = "capacity must be from 1")]
fn a_capacity_of_zero_is_refused() {
    let _ = Options::new().mailbox(0);
}

#[tokio::test(start_paused = true)]
async fn room_goes_to_waiters_first_come_first_served() {
    let (actor, log, gate) = full().await;
    for n in 1..500 {
        match n % 2 {
            0 => drop(tokio::spawn(actor.push_after(ms(1), n))),
            _ => drop(tokio::spawn(actor.push(n).tell())),
        }
        settle().await;
    }
    gate.cancel();
    settle().await;
    assert_eq!(fault(actor.push(999).try_tell()), (ErrorKind::Full, false));
    actor.push(500).await.unwrap();
    assert!(log.all().into_iter().eq(0..=500));
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_is_not_polled_holds_up_nobody() {
    let (actor, _, gate) = full().await;
    let mut neglected = pin!(actor.push(1).tell());
    assert!(poll!(&mut neglected).is_pending());
    gate.cancel();
    assert_eq!(within(1, actor.push(2)).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn room_is_given_back_before_a_turn_suspends() {
    for capacity in [1, 2, 64, 1024] {
        let (actor, _, gate) = stuck(Options::new().mailbox(capacity)).await;
        actor.hold(Gate::new(), Gate::new()).try_tell().unwrap();
        fill(&actor, 2000);
        let waiter = tokio::spawn(actor.push(0).tell());
        settle().await;
        assert!(!waiter.is_finished());
        gate.cancel();
        within(1, waiter).await.unwrap().unwrap();
        assert_eq!(counts(&actor).0, capacity);
    }
}

#[tokio::test(start_paused = true)]
async fn every_admitted_sender_is_woken_whatever_the_actor_does_next() {
    type Last = fn(&RecorderHandle) -> Call<Recorder, ()>;
    let lasts: [Last; 3] = [
        |actor| actor.hold(Gate::new(), Gate::new()),
        |actor| actor.explode(),
        |actor| {
            let gate = Gate::new();
            actor.hold(gate.clone(), gate)
        },
    ];
    for last in lasts {
        let (actor, _, gate) = stuck(Options::new()).await;
        fill(&actor, 1023);
        last(&actor).try_tell().unwrap();
        let senders = Vec::from_iter((0..100).map(|n| tokio::spawn(actor.push(n).tell())));
        settle().await;
        gate.cancel();
        for sender in senders {
            within(1, sender).await.unwrap().unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn reject_fails_every_form_at_once() {
    let (actor, _, _gate) = stuck(Options::new().mailbox(2).overflow(Overflow::Reject)).await;
    assert_eq!(fill(&actor, 5), 2);
    assert_eq!(fault(within(1, actor.push(9)).await), (ErrorKind::Full, false));
    assert_eq!(fault(within(1, actor.push(9).tell()).await), (ErrorKind::Full, false));
    assert_eq!(counts(&actor), (2, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn drop_oldest_fails_the_evicted_ask_while_the_actor_is_stuck() {
    let (actor, log, gate) = stuck(Options::new().mailbox(3).overflow(Overflow::DropOldest)).await;
    let evicted = tokio::spawn(actor.push(99));
    settle().await;
    assert_eq!(fill(&actor, 200), 200);
    assert_eq!(fault(within(1, evicted).await.unwrap()), (ErrorKind::Dropped, false));
    assert_eq!(counts(&actor), (3, 0, 198));
    gate.cancel();
    actor.stop().await;
    assert_eq!(log.all(), [197, 198, 199]);
}

#[tokio::test(start_paused = true)]
async fn drop_newest_fails_the_new_ask_while_the_actor_is_stuck() {
    let (actor, log, gate) = stuck(Options::new().mailbox(3).overflow(Overflow::DropNewest)).await;
    assert_eq!(fill(&actor, 10), 10);
    within(1, actor.push(10).tell()).await.unwrap();
    assert_eq!(fault(within(1, actor.push(11)).await), (ErrorKind::Dropped, false));
    assert_eq!(counts(&actor), (3, 0, 9));
    gate.cancel();
    actor.stop().await;
    assert_eq!(log.all(), [0, 1, 2]);
}

#[derive(Actor, Default)]
#[actor(mailbox = 2, overflow = drop_oldest)]
struct Latest(Log<u32>);

#[handlers]
impl Latest {
    fn push(&mut self, n: u32) {
        self.0.push(n);
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_overrides_only_the_options_that_it_names() {
    for (options, kept) in [
        (Options::new(), vec![3, 4]),
        (Options::new().mailbox(3), vec![2, 3, 4]),
        (Options::new().overflow(Overflow::DropNewest), vec![0, 1]),
    ] {
        let log = Log::default();
        let actor = Latest(log.clone()).spawn_with(options);
        (0..5).for_each(|n| actor.push(n).try_tell().unwrap());
        actor.stop().await;
        assert_eq!(log.all(), kept);
    }
}

#[tokio::test(start_paused = true)]
async fn every_accepted_message_is_handled_or_a_dead_letter() {
    for policy in POLICIES {
        for ending in ["stop", "kill", "panic"] {
            let (actor, _, gate) = stuck(Options::new().mailbox(8).overflow(policy)).await;
            let mut accepted = 1 + fill(&actor, 3);
            if ending == "panic" {
                actor.explode().try_tell().unwrap();
                accepted += 1;
            }
            accepted += fill(&actor, 7);
            gate.cancel();
            if ending == "kill" { actor.kill() } else { actor.stop() }.await;
            let (depth, handled, dead) = counts(&actor);
            assert_eq!((depth, handled + dead), (0, accepted as u64), "{policy:?}, {ending}");
        }
    }
}
