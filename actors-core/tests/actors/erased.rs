//! `Ask` and `Tell`, real and mocked.

use actors_core::prelude::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn narrowed_handles_reach_their_handler_and_keep_the_actor_alive() {
    let (actor, log) = recorder(Options::new());
    let (copy, stopped) = (actor.clone(), actor.stopped());
    let (ask, tell) = (Ask::new(move |n| actor.push(n)), Tell::new(move |n| copy.push(n)));
    tell.clone().send(1).await.unwrap();
    tell.try_send(2).unwrap();
    assert_eq!(ask.clone().call(3).await.unwrap(), 3);
    assert_eq!(log.all(), [1, 2, 3]);
    drop((ask, tell));
    assert!(within(1, stopped).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn narrowed_handles_keep_deadlines_and_errors() {
    let (actor, _, _gate) = full().await;
    let copy = actor.clone();
    let (ask, tell) = (Ask::new(move |n| actor.push(n)), Tell::new(move |n| copy.push(n)));
    let error = within(7, ask.call(1).timeout(ms(5))).await.unwrap_err();
    assert_eq!((error.kind(), error.handler()), (ErrorKind::Timeout, "push"));
    assert_eq!(fault(within(7, tell.send(1).timeout(ms(5))).await), (ErrorKind::Timeout, false));
    assert_eq!(fault(tell.try_send(1)), (ErrorKind::Full, false));
    assert!(tokio::time::timeout(ms(99_000), ask.call(1).no_timeout()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_mock_ask_answers_fails_or_times_out() {
    let double: Ask<u32, u32> = Ask::from_fn(|n| Ok(n * 2));
    assert_eq!(double.call(4).await.unwrap(), 8);
    let down: Ask<(), ()> = Ask::from_fn(|()| async { Err(AskError::new(ErrorKind::Full, false)) });
    assert_eq!(fault(down.call(()).await), (ErrorKind::Full, false));
    let silent: Ask<(), ()> = Ask::from_fn(|()| std::future::pending());
    assert_eq!(fault(within(7, silent.call(()).timeout(ms(5))).await), (ErrorKind::Timeout, true));
    assert_eq!(fault(within(30_301, silent.call(())).await), (ErrorKind::Timeout, true));
}

#[tokio::test(start_paused = true)]
async fn a_mock_tell_records_or_refuses() {
    let log = Log::default();
    let sink = log.clone();
    let record: Tell<u32> = Tell::from_fn(move |n| sink.push(n));
    record.send(1).await.unwrap();
    record.try_send(2).unwrap();
    assert_eq!(log.all(), [1, 2]);
    let gone: Tell<()> = Tell::from_fn(|()| Err(TellError::new(ErrorKind::Stopped, false)));
    assert_eq!(fault(gone.send(()).await), (ErrorKind::Stopped, false));
    let full: Tell<()> = Tell::from_fn(|()| std::future::pending());
    assert_eq!(fault(full.try_send(())), (ErrorKind::Full, false));
}

#[tokio::test(start_paused = true)]
async fn a_mock_like_a_real_call_sends_nothing_until_it_is_polled() {
    let log = Log::default();
    let (told, asked) = (log.clone(), log.clone());
    let tell: Tell<u32> = Tell::from_fn(move |n| told.push(n));
    let ask: Ask<u32, u32> = Ask::from_fn(move |n| {
        asked.push(n);
        Ok(n)
    });
    drop((tell.send(1), ask.call(2)));
    assert_eq!(log.all(), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn narrowed_handles_are_equal_if_their_actor_is_and_a_weak_one_follows_its_handles() {
    let ((actor, log), (other, _)) = (recorder(Options::new()), recorder(Options::new()));
    let tell = Tell::to(&actor, RecorderHandle::push);
    assert_eq!(tell, Tell::to(&actor, |actor, n| actor.push_if_wanted(n)));
    assert_ne!(tell, Tell::to(&other, RecorderHandle::push));
    let (weak_tell, weak_ask) =
        (tell.downgrade(), Ask::to(&actor, RecorderHandle::push).downgrade());
    assert_eq!([tell.id(), weak_tell.id(), weak_ask.id()], [actor.id(); 3]);

    let stopped = tell.stopped();
    drop(tell);
    weak_tell.upgrade().unwrap().send(1).await.unwrap();
    let ask = weak_ask.upgrade().unwrap();
    drop(actor);
    assert_eq!((ask.call(2).await.unwrap(), log.all()), (2, vec![1, 2]));

    #[allow(clippy::mutable_key_type, reason = "its hash never changes")]
    let set = std::collections::HashSet::from([weak_ask.clone(), ask.downgrade()]);
    drop(ask);
    assert!(stopped.await.is_normal() && weak_tell.upgrade().is_none());
    assert!(set.len() == 1 && set.contains(&weak_ask));
}

#[tokio::test(start_paused = true)]
async fn one_that_knows_no_actor_is_equal_to_its_clones_and_lives_as_long_as_they_do() {
    let (actor, _) = recorder(Options::new());
    let makers: [&dyn Fn() -> Tell<u32>; 2] = [&|| Tell::from_fn(|_| ()), &|| {
        let actor = actor.clone();
        Tell::new(move |n| actor.push(n))
    }];
    for make in makers {
        let (tell, other) = (make(), make());
        let weak = tell.downgrade();
        assert!(weak.upgrade() == Some(tell.clone()) && tell != other && tell.id() != other.id());
        tokio::time::timeout(ms(1000), tell.stopped()).await.unwrap_err();
        drop(tell);
        assert!(weak.upgrade().is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn watching_one_keeps_its_actor_no_more_alive_than_watching_a_handle() {
    #[derive(Actor, Default)]
    struct Watcher(Vec<String>);

    #[handlers]
    impl Watcher {
        fn follow(&mut self, actor: RecorderHandle, cx: &Context<Self>) {
            cx.watch_tell(&Tell::to(&actor, RecorderHandle::push), WatcherHandle::lost);
            cx.watch_ask(&Ask::to(&actor, RecorderHandle::push), WatcherHandle::lost);
        }

        fn lost(&mut self, reason: StopReason) {
            self.0.push(reason.to_string());
        }

        fn losses(&self) -> Vec<String> {
            self.0.clone()
        }
    }

    let (watcher, (actor, _)) = (Watcher::default().spawn(), recorder(Options::new()));
    watcher.follow(actor.clone()).await.unwrap();
    settle().await;
    assert!(watcher.losses().await.unwrap().is_empty());
    drop(actor);
    settle().await;
    assert_eq!(watcher.losses().await.unwrap(), ["stopped normally"; 2]);
}
