use std::sync::mpsc;

use actors_core::prelude::*;
use tokio::time::sleep;

use crate::support::{install, ms, read, until};

macro_rules! actor_types {
    ($($name:ident)*) => {$(
        #[derive(Actor)]
        pub(crate) struct $name;

        #[handlers]
        impl $name {
            pub(crate) fn ping(&mut self) {}

            async fn work(&mut self) {
                sleep(ms(200)).await;
            }

            async fn hang(&mut self) {
                std::future::pending().await
            }

            pub(crate) fn hold_thread(&mut self, until: mpsc::Receiver<()>) {
                let _ = until.recv();
            }

            pub(crate) fn crash(&mut self) {
                panic!("on purpose");
            }

            async fn ask_myself(&mut self, cx: &Context<Self>) -> ErrorKind {
                cx.handle().ping().await.unwrap_err().kind()
            }
        }
    )*};
}

actor_types!(Queuing Pooled Counted Timed Late Crashing Blocking Cyclic Alarming);

fn mailboxes(actor: &str) -> [f64; 3] {
    ["actors_actor_count", "actors_mailbox_depth", "actors_mailbox_max_depth"]
        .map(|name| read(name, &[actor]).unwrap())
}

#[tokio::test(start_paused = true)]
async fn depth_is_the_sum_and_the_deepest_and_zero_once_the_actors_have_gone() {
    install();
    let actors = [3, 5].map(|queued| {
        let actor = Queuing.spawn();
        (0..=queued).for_each(|_| actor.hang().try_tell().unwrap());
        actor
    });
    sleep(ms(1)).await;
    assert_eq!(mailboxes("Queuing"), [2.0, 8.0, 5.0]);
    actors[1].kill().await;
    assert_eq!(mailboxes("Queuing"), [1.0, 3.0, 3.0]);
    actors[0].kill().await;
    assert_eq!(mailboxes("Queuing"), [0.0; 3]);
    assert_eq!(read("actors_dead_letters_total", &["Queuing", "hang"]), Some(8.0));
}

#[tokio::test(start_paused = true)]
async fn a_pools_mailbox_counts_once() {
    install();
    let pool = Pooled::pool(3, || Pooled).spawn();
    (0..7).for_each(|_| pool.hang().try_tell().unwrap());
    sleep(ms(1)).await;
    assert_eq!(mailboxes("Pooled"), [3.0, 4.0, 4.0]);
}

#[tokio::test(start_paused = true)]
async fn every_message_is_counted_by_handler() {
    install();
    for actor in [Counted.spawn(), Counted.spawn()] {
        (0..100).for_each(|_| actor.ping().try_tell().unwrap());
        actor.work().await.unwrap();
    }
    let messages = |handler| read("actors_messages_total", &["Counted", handler]);
    assert_eq!(["ping", "work", "hang"].map(messages), [200.0, 2.0, 0.0].map(Some));
}

#[tokio::test(start_paused = true)]
async fn a_sample_of_turns_and_of_waits_is_timed_in_seconds() {
    install();
    let actor = Timed.spawn();
    for _ in 0..800 {
        actor.work().try_tell().unwrap();
        actor.ping().await.unwrap();
    }
    let mean = |name: &str, handler| {
        let part = |part| read(&format!("{name}_seconds_{part}"), &["Timed", handler]).unwrap();
        assert!((10.0..120.0).contains(&part("count")), "one in 16 is about 50");
        (part("sum") / part("count") * 100.0).round() / 100.0
    };
    assert_eq!(["work", "ping"].map(|handler| mean("actors_turn_duration", handler)), [0.2, 0.0]);
    assert_eq!(["work", "ping"].map(|handler| mean("actors_queue_duration", handler)), [0.0, 0.2]);
    let bucket = |limit| read("actors_turn_duration_seconds_bucket", &["Timed", "work", limit]);
    assert_eq!([bucket("0.1"), bucket("0.5")], [Some(0.0), bucket("+Inf")]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_counted_once_whether_the_turn_began_or_not() {
    install();
    let actor = Late.spawn();
    actor.hang().timeout(ms(10)).await.unwrap_err();
    actor.ping().timeout(ms(10)).await.unwrap_err();
    let timeouts = |handler| read("actors_timeouts_total", &["Late", handler]);
    assert_eq!(["hang", "ping"].map(timeouts), [Some(1.0); 2]);
}

#[tokio::test(start_paused = true)]
async fn panics_and_restarts_are_counted() {
    install();
    let actor = Crashing::supervise(|| Crashing).spawn();
    for _ in 0..3 {
        actor.crash().await.unwrap_err();
    }
    actor.ping().await.unwrap();
    assert_eq!(read("actors_panics_total", &["Crashing", "crash"]), Some(3.0));
    assert_eq!(read("actors_restarts_total", &["Crashing"]), Some(3.0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_blocked_turn_is_counted_while_it_still_blocks() {
    install();
    let (actor, (_release, released)) = (Blocking.spawn(), mpsc::channel());
    actor.hold_thread(released).try_tell().unwrap();
    // This runtime's timers are stuck with its worker.
    let counted = (0..1000).find_map(|_| {
        std::thread::sleep(ms(20));
        read("actors_blocked_turns_total", &["Blocking", "hold_thread"])
    });
    assert_eq!(counted, Some(1.0));
}

#[tokio::test]
async fn a_deadlock_is_counted() {
    install();
    assert_eq!(Cyclic.spawn().ask_myself().await.unwrap(), ErrorKind::Deadlock);
    until("a deadlock", || read("actors_deadlocks_total", &["Cyclic", "ask_myself"]) == Some(1.0))
        .await;
}
