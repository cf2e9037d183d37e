//! Promises that only real threads can break.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::support::*;

/// Far more than any of these waits needs. It only turns a hang into a failure.
const PATIENCE_MS: u64 = 60_000;

#[derive(Actor)]
struct Locker {
    _lock: OwnedMutexGuard<()>,
    flushed: Arc<AtomicBool>,
}

#[handlers]
impl Locker {
    #[on_stop]
    async fn flush(&mut self) {
        tokio::time::sleep(ms(50)).await;
        self.flushed.store(true, SeqCst);
    }
}

impl Drop for Locker {
    fn drop(&mut self) {
        std::thread::sleep(ms(5));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn what_the_state_held_is_free_as_soon_as_the_actor_has_stopped() {
    let lane = || async {
        let lock = Arc::new(Mutex::new(()));
        for _ in 0..10 {
            let flushed = Arc::new(AtomicBool::new(false));
            let _lock = lock.clone().try_lock_owned().unwrap();
            Locker { _lock, flushed: flushed.clone() }.spawn().stop().await;
            assert!(flushed.load(SeqCst) && lock.try_lock().is_ok());
        }
    };
    let lanes = join_all((0..20).map(|_| tokio::spawn(lane())));
    within(PATIENCE_MS, lanes).await.into_iter().for_each(Result::unwrap);
}

#[derive(Actor)]
struct Counter(Arc<AtomicU64>);

#[handlers]
impl Counter {
    fn count(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

async fn race_a_stop(round: usize) {
    let handled = Arc::new(AtomicU64::new(0));
    let actor = Counter(handled.clone()).spawn_with(Options::new().mailbox(1 + round % 9));
    let senders: [_; 8] = std::array::from_fn(|sender| {
        if sender == 1 + round % 7 {
            let actor = actor.clone();
            tokio::spawn(async move { drop(actor.stop()) });
        }
        let call = actor.count().no_timeout();
        tokio::spawn(async move {
            let sent = match sender % 4 {
                0 => call.await,
                _ => call.tell().await.map_err(AskError::from),
            };
            sent.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Stopped)).is_ok()
        })
    });
    let mut accepted = 0;
    for sender in senders {
        accepted += u64::from(sender.await.unwrap());
    }
    actor.stopped().await;
    assert_eq!((handled.load(SeqCst), counts(&actor)), (accepted, (0, accepted, 0)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sends_that_race_a_stop_are_handled_exactly_if_they_succeeded() {
    let rounds = async {
        for round in 0..100_000 {
            within(PATIENCE_MS, race_a_stop(round)).await;
        }
    };
    tokio::spawn(rounds).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn waiters_hear_of_a_start_a_kill_and_a_last_drop_that_race_them() {
    for round in 0..5000 {
        let actor = Counter(Arc::default()).spawn();
        let (started, stopped) = (tokio::spawn(actor.started()), tokio::spawn(actor.stopped()));
        let killed = (round % 2 == 0).then(|| actor.kill()).is_some();
        drop(actor);
        within(PATIENCE_MS, started).await.unwrap().unwrap();
        assert_eq!(within(PATIENCE_MS, stopped).await.unwrap().is_normal(), !killed);
    }
}

/// Stresses mailboxes whose whole message is a drop-counted array of this many bytes.
macro_rules! stress {
    ($($module:ident: $bytes:literal),*) => {$(
        mod $module {
            use super::*;

            static DROPS: AtomicU64 = AtomicU64::new(0);

            struct Payload([u8; $bytes]);

            impl Drop for Payload {
                fn drop(&mut self) {
                    assert!(self.0.first() == self.0.last(), "a torn payload");
                    DROPS.fetch_add(1, SeqCst);
                }
            }

            #[derive(Actor)]
            struct Echo;

            #[handlers]
            impl Echo {
                fn echo(&mut self, payload: Payload) -> Payload {
                    payload
                }
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 4)]
            async fn every_payload_is_dropped_once_under_any_policy_and_ending() {
                const SENDERS: u64 = 6;
                const CALLS: u64 = 500;
                let sizes = POLICIES.into_iter().flat_map(|it| [(it, 1), (it, 5), (it, 300)]);
                for ((policy, capacity), kill) in sizes.flat_map(|it| [(it, false), (it, true)]) {
                    let actor = Echo.spawn_with(Options::new().mailbox(capacity).overflow(policy));
                    let senders = (0..SENDERS).map(|sender| {
                        let actor = actor.clone();
                        tokio::spawn(async move {
                            let mut accepted = 0;
                            for n in 0..CALLS {
                                if kill && (sender, n) == (0, CALLS / 2) {
                                    actor.kill();
                                }
                                let call = actor.echo(Payload([n as u8; $bytes]));
                                accepted += u64::from(send(call, sender).await);
                            }
                            accepted
                        })
                    });
                    let accepted = within(PATIENCE_MS, join_all(senders)).await;
                    let accepted: u64 = accepted.into_iter().map(Result::unwrap).sum();
                    within(PATIENCE_MS, actor.stop()).await;
                    let (depth, handled, dead) = counts(&actor);
                    let case = format!("{policy:?}, capacity {capacity}, kill {kill}");
                    assert_eq!(DROPS.swap(0, SeqCst), SENDERS * CALLS, "{case}");
                    assert_eq!(depth, 0, "{case}");
                    // An ask that fails with `Stopped` does not tell whether it had been queued.
                    let unsure = if kill { SENDERS } else { 0 };
                    assert!((accepted..=accepted + unsure).contains(&(handled + dead)), "{case}");
                }
            }
        }
    )*};
}

/// Sends in one of three forms, and says whether the mailbox surely accepted the message.
async fn send<A: Actor, R: Send + 'static>(call: Call<A, R>, form: u64) -> bool {
    match form % 3 {
        0 => call.tell().await.is_ok(),
        1 => call.try_tell().is_ok(),
        _ => call.await.err().is_none_or(|error| error.kind() == ErrorKind::Dropped),
    }
}

stress!(zero_sized: 0, one_byte: 1, a_few_words: 40, large: 500, two_kilobytes: 2048);

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn each_senders_messages_keep_their_order_under_contention() {
    for policy in POLICIES {
        let (actor, log) = recorder(Options::new().mailbox(16).overflow(policy));
        let senders = (0..4).map(|sender| {
            let actor = actor.clone();
            tokio::spawn(async move {
                for n in 0..5000 {
                    send(actor.push(n * 4 + sender), 0).await;
                }
            })
        });
        within(PATIENCE_MS, join_all(senders)).await.into_iter().for_each(Result::unwrap);
        actor.stop().await;
        let all = log.all();
        assert!(policy != Overflow::Wait || all.len() == 20_000);
        for sender in 0..4 {
            assert!(all.iter().filter(|n| *n % 4 == sender).is_sorted_by(|a, b| a < b));
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_timeout_that_races_admission_tells_the_truth() {
    let (actor, log) = recorder(Options::new().mailbox(1));
    let senders = (0..8).map(|sender| {
        let actor = actor.clone();
        tokio::spawn(async move {
            let mut expected = Vec::new();
            for n in (sender..1600).step_by(8) {
                let call = actor.push_after(ms(0), n).timeout(ms(u64::from(n % 3)));
                let runs = match sender % 2 {
                    0 => call.tell().await.is_ok(),
                    _ => call.await.err().is_none_or(|error| error.may_have_run()),
                };
                expected.extend(runs.then_some(n));
            }
            expected
        })
    });
    let expected = within(PATIENCE_MS, join_all(senders)).await;
    let mut expected: Vec<_> = expected.into_iter().flat_map(Result::unwrap).collect();
    actor.stop().await;
    let mut ran = log.all();
    ran.sort_unstable();
    expected.sort_unstable();
    assert_eq!(ran, expected);
}
