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
