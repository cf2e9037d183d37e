//! Publishing to a `Topic`.

use actors_core::{Published, Subscription, prelude::*};

use crate::support::*;

fn subscribe(topic: &Topic<u32>, actor: &RecorderHandle) -> Subscription {
    let actor = actor.clone();
    topic.subscribe(Tell::new(move |n| actor.push(n)))
}

fn tally(published: Published) -> (usize, usize, usize) {
    (published.delivered(), published.missed(), published.removed())
}

#[tokio::test(start_paused = true)]
async fn a_full_subscriber_stays_and_a_stopped_one_is_removed() {
    let (topic, (actor, log)) = (Topic::new(), recorder(Options::new().mailbox(16)));
    subscribe(&topic, &actor);
    for n in 0..50 {
        assert_eq!(tally(topic.try_publish(n)), if n < 16 { (1, 0, 0) } else { (0, 1, 0) });
    }
    for n in 50..100 {
        settle().await;
        topic.try_publish(n);
    }
    actor.stop().await;
    assert_eq!(log.all(), (0..16).chain(50..100).collect::<Vec<_>>());
    assert_eq!((tally(topic.publish(0).await), topic.subscribers()), ((0, 0, 1), 0));
}

#[tokio::test(start_paused = true)]
async fn publish_waits_for_a_full_subscriber_without_delaying_the_others() {
    let (topic, (slow, slow_log, gate)) = (Topic::new(), full().await);
    let (quick, quick_log) = recorder(Options::new());
    subscribe(&topic, &slow);
    subscribe(&topic, &quick);
    assert_eq!(tally(topic.publish(1).await), (1, 1, 0));
    let publishing = tokio::spawn(async move { topic.publish(2).await });
    settle().await;
    assert_eq!((publishing.is_finished(), quick_log.all()), (false, vec![1, 2]));
    gate.cancel();
    assert_eq!(tally(publishing.await.unwrap()), (2, 0, 0));
    slow.stop().await;
    assert_eq!(slow_log.all(), [0, 2]);
}

#[tokio::test(start_paused = true)]
async fn unsubscribing_ends_the_events_and_lets_the_actor_go() {
    let (topic, (actor, log)) = (Topic::new(), recorder(Options::new()));
    let (subscription, stopped) = (subscribe(&topic, &actor), actor.stopped());
    drop(actor);
    topic.publish(1).await;
    assert!(topic.unsubscribe(subscription) && !topic.unsubscribe(subscription));
    topic.publish(2).await;
    within(1, stopped).await;
    assert_eq!(log.all(), [1]);
}

#[tokio::test]
async fn a_stream_that_falls_behind_ends_without_a_gap_and_a_dropped_one_unsubscribes() {
    use futures::StreamExt;

    let topic = Topic::new();
    let (slow, dropped) = (topic.stream(2), topic.stream(2));
    drop(dropped);
    assert_eq!(topic.subscribers(), 1);
    let outcomes: Vec<_> = (0..4_u32).map(|event| tally(topic.try_publish(event))).collect();
    assert_eq!(outcomes, [(1, 0, 0), (1, 0, 0), (0, 0, 1), (0, 0, 0)]);
    assert_eq!(slow.collect::<Vec<_>>().await, [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_actor_that_stops_leaves_a_quiet_topic_and_one_that_restarts_stays() {
    let topic = Topic::new();
    let [plain, ended] = [(); 2].map(|()| Recorder::default().spawn());
    let pool = Recorder::pool(2, Recorder::default).spawn();
    ended.stop().await;
    for actor in [&plain, &ended, &pool] {
        topic.subscribe_actor(actor, |actor, n| actor.push(n));
    }
    pool.explode().await.unwrap_err();
    assert_eq!(tally(topic.publish(1).await), (2, 0, 0));
    let weak = [&plain, &ended, &pool].map(|actor| actor.downgrade());
    tokio::join!(plain.stop(), pool.kill());
    drop((plain, ended, pool));
    assert_eq!(topic.subscribers(), 0);
    assert!(weak.iter().all(|actor| actor.upgrade().is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_publishes_lets_the_subscribers_run() {
    let (topic, actors) = (
        Topic::new(),
        [(); 64].map(|()| recorder(Options::new().mailbox(8).overflow(Overflow::Reject))),
    );
    actors.iter().for_each(|(actor, _)| _ = subscribe(&topic, actor));
    let publishing = async move {
        for n in 0..100 {
            assert_eq!(tally(topic.publish(n).await), (64, 0, 0));
        }
    };
    tokio::spawn(publishing).await.unwrap();
}

#[tokio::test]
async fn a_reader_can_tell_lag_from_a_close() {
    use futures::StreamExt;

    let topic = Topic::new();
    let mut streams = [topic.stream(2), topic.stream(3)];
    (0..3_u32).for_each(|event| _ = topic.try_publish(event));
    drop(topic);
    for (stream, expected) in streams.iter_mut().zip([(2, true), (3, false)]) {
        assert_eq!((stream.by_ref().count().await, stream.has_lagged()), expected);
    }
}
