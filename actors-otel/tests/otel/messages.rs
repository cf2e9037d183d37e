use std::time::Duration;

use actors_grains::prelude::*;
use opentelemetry::SpanId;
use tokio::time::sleep;
use tracing::{Instrument, info_span};

use crate::support::{COMMITS, ended_span, install, ms, read};

const HOUR: Duration = Duration::from_secs(3600);

/// Declares a sender and a receiver, so that each test has series and spans of its own.
macro_rules! pair {
    ($sender:ident, $receiver:ident) => {
        #[derive(Actor, Grain)]
        struct $sender;

        #[handlers]
        impl $sender {
            fn post(&self, divisor: u32, cx: &Context<Self>) {
                cx.send(cx.grain::<$receiver>("a").divide(divisor));
            }

            fn post_later(&self, cx: &Context<Self>) {
                cx.send_after(HOUR, cx.grain::<$receiver>("a").wake());
            }
        }

        // The name in the store is not that in the metrics.
        #[derive(Actor, Grain)]
        #[grain(name = "receiver")]
        struct $receiver;

        #[handlers]
        impl $receiver {
            fn divide(&self, divisor: u32) -> Result<(), String> {
                if 12 % divisor == 0 { Ok(()) } else { Err("there is a remainder".into()) }
            }

            fn wake(&self) {}
        }

        impl $sender {
            async fn silo(store: &MemoryStore) -> Silo {
                let silo = Silo::builder().store(store.clone()).grain::<Self>(|_, _| Self);
                silo.grain::<$receiver>(|_, _| $receiver).start().await.unwrap()
            }
        }
    };
}

pair!(Counted, CountedReceiver);
pair!(Pausing, PausedReceiver);
pair!(Traced, TracedReceiver);

#[tokio::test(start_paused = true)]
async fn sends_errors_repeats_and_lag_are_measured() {
    install();
    let _commits = COMMITS.lock().await;
    let store = MemoryStore::new();
    let silo = Counted::silo(&store).await;
    let sender = silo.grain::<Counted>("a");
    for divisor in [3, 5, 5, 5, 7, 4] {
        sender.post(divisor).once(divisor).await.unwrap();
    }
    sender.post_later().await.unwrap();
    sleep(ms(1000)).await;
    assert_eq!(read("actors_grain_repeated_calls_total", &["Counted", "post"]), Some(2.0));
    assert_eq!(read("actors_inbox_sent_total", &["Counted"]), Some(5.0));
    assert_eq!(read("actors_inbox_errors_total", &["CountedReceiver", "divide"]), Some(2.0));
    assert_eq!(read("actors_inbox_pauses_total", &["CountedReceiver"]), None);
    let lag = |part| read(&format!("actors_inbox_lag_seconds_{part}"), &["CountedReceiver"]);
    assert_eq!(lag("count"), Some(4.0));
    silo.shutdown().await.unwrap();

    // The delayed message is ten minutes late, not seventy.
    sleep(HOUR + ms(600_000)).await;
    let silo = Counted::silo(&store).await;
    sleep(ms(1000)).await;
    assert_eq!(lag("count"), Some(5.0));
    assert!((600.0..610.0).contains(&lag("sum").unwrap()), "{:?}", lag("sum"));
    silo.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_paused_inbox_keeps_counting_and_ageing_until_its_message_is_discarded() {
    install();
    let _commits = COMMITS.lock().await;
    let silo = Pausing::silo(&MemoryStore::new()).await;
    let age = || read("actors_inbox_oldest_age_seconds", &["PausedReceiver"]);
    let pauses = || read("actors_inbox_pauses_total", &["PausedReceiver"]).unwrap();
    silo.grain::<Pausing>("a").post(0).await.unwrap();
    sleep(ms(300_000)).await;
    assert!((299.0..302.0).contains(&age().unwrap()), "{:?}", age());

    // The alert counts on more than two in any five minutes.
    let before = pauses();
    sleep(ms(300_000)).await;
    assert!((4.0..=5.0).contains(&(pauses() - before)), "{before}, then {}", pauses());

    let (id, before) = (silo.inbox::<PausedReceiver>("a").await.unwrap()[0].id(), pauses());
    assert!(silo.discard::<PausedReceiver>("a", id).await.unwrap());
    sleep(ms(300_000)).await;
    assert_eq!((age(), pauses()), (Some(0.0), before));
    silo.shutdown().await.unwrap();
    assert_eq!(age(), None);
}

#[tokio::test(start_paused = true)]
async fn a_messages_turn_starts_a_trace_that_links_to_its_sender_even_after_a_restart() {
    install();
    let _commits = COMMITS.lock().await;
    let store = MemoryStore::new();
    let silo = Traced::silo(&store).await;
    let calls = async {
        silo.grain::<Traced>("a").post(3).once("key").await.unwrap();
        silo.grain::<Traced>("a").post_later().await.unwrap();
    };
    calls.instrument(info_span!("posting")).await;
    sleep(ms(1000)).await;
    silo.shutdown().await.unwrap();
    let silo = Traced::silo(&store).await;
    sleep(HOUR).await;

    let request = ended_span("posting").await.span_context;
    for (sender, receiver) in
        [("Traced.post", "TracedReceiver.divide"), ("Traced.post_later", "TracedReceiver.wake")]
    {
        let (sender, turn) = (ended_span(sender).await, ended_span(receiver).await);
        assert_eq!(sender.parent_span_id, request.span_id(), "{receiver}");
        let links = turn.links.iter().map(|link| &link.span_context);
        let links = Vec::from_iter(links.map(|link| (link.trace_id(), link.span_id())));
        assert_eq!(links, [(request.trace_id(), sender.span_context.span_id())], "{receiver}");
        assert_eq!(turn.parent_span_id, SpanId::INVALID);
        assert_ne!(turn.span_context.trace_id(), request.trace_id());
    }
    silo.shutdown().await.unwrap();
}
