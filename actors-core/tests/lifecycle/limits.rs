//! Both sides of the limits on overlapping turns, open replies, pools and topics.

use std::panic::catch_unwind;

use actors_core::prelude::*;
use futures::StreamExt;
use futures::future::join_all;
use tokio::time::sleep;

use crate::support::*;

#[derive(Actor, Default)]
struct Lobby(Vec<Reply<()>>);

#[handlers]
impl Lobby {
    #[interleave]
    async fn linger(&self) {
        sleep(ms(1000)).await;
    }

    #[interleave]
    async fn call_back(&self, cx: &Context<Self>) -> Result<(), AskError> {
        cx.handle().linger().await
    }

    fn wait(&mut self, reply: Reply<()>) {
        self.0.push(reply);
    }

    fn open_after(&mut self, millis: u64, cx: &Context<Self>) {
        cx.after(ms(millis), |me| me.open());
    }

    fn open(&mut self) {
        self.0.drain(..).for_each(|reply| reply.send(()));
    }
}

async fn lobby_after(tells: usize, call: fn(&LobbyHandle) -> Call<Lobby, ()>) -> LobbyHandle {
    let lobby = Lobby::default().spawn();
    for _ in 0..tells {
        call(&lobby).tell().await.unwrap();
    }
    settle().await;
    lobby
}

#[tokio::test(start_paused = true)]
async fn a_message_stays_queued_while_1024_turns_overlap() {
    for (turns, queued) in [(1024, 0), (1025, 1)] {
        let lobby = lobby_after(turns, LobbyHandle::linger).await;
        assert_eq!(counts(&lobby), (queued, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_back_may_be_the_1024th_turn_and_no_later_one() {
    for (others, error) in [(1022, None), (1023, Some(ErrorKind::Deadlock))] {
        let outcome = lobby_after(others, LobbyHandle::linger).await.call_back().await.unwrap();
        assert_eq!(outcome.err().map(|it| it.kind()), error);
    }
}

#[tokio::test(start_paused = true)]
async fn an_actor_holds_1024_open_replies() {
    for (open, error) in [(1023, None), (1024, Some(ErrorKind::Full))] {
        let lobby = lobby_after(1025, LobbyHandle::wait).await;
        let others = join_all((0..open).map(|_| lobby.wait()));
        let mut others = std::pin::pin!(tokio::task::unconstrained(others));
        assert!(tokio::time::timeout(ms(1), &mut others).await.is_err());
        let (waited, _) = tokio::join!(biased; lobby.wait(), lobby.open());
        assert_eq!(waited.err().map(|it| it.kind()), error);
        assert_eq!(counts(&lobby).2, u64::from(error.is_some()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_30_seconds_for_an_open_reply() {
    for (millis, error) in [(29_999, None), (30_001, Some(ErrorKind::Stopped))] {
        let lobby = Lobby::default().spawn();
        lobby.open_after(millis).await.unwrap();
        let stop = async { lobby.stop().await };
        let (waited, ()) = tokio::join!(biased; lobby.wait().no_timeout(), stop);
        assert_eq!(waited.err().map(|it| it.kind()), error);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_has_1_to_65536_workers() {
    for (workers, fits) in [(0, false), (1, true), (65_536, true), (65_537, false)] {
        assert_eq!(catch_unwind(|| drop(Lobby::pool(workers, Lobby::default))).is_ok(), fits);
    }
}

#[tokio::test]
async fn a_stream_may_fall_a_million_events_behind() {
    for backlog in [0, 1_000_001] {
        assert!(catch_unwind(|| drop(Topic::<()>::new().stream(backlog))).is_err());
    }
    for backlog in [1, 1_000_000] {
        let topic = Topic::new();
        let stream = topic.stream(backlog);
        assert!((0..backlog).all(|_| topic.try_publish(()).delivered() == 1));
        assert_eq!(topic.try_publish(()).removed(), 1);
        assert_eq!(stream.count().await, backlog);
    }
}

#[cfg_attr(not(actors_long), expect(dead_code, reason = "scripts/limits runs these"))]
mod long {
    use super::*;

    #[cfg_attr(actors_long, tokio::test(start_paused = true))]
    async fn the_largest_pool_keeps_every_worker_busy() {
        let pool = Recorder::pool(65_536, Recorder::default).spawn();
        for n in 0..65_537 {
            pool.push_after(ms(1000), n).tell().await.unwrap();
        }
        settle().await;
        assert_eq!(counts(&pool), (1, 0, 0));
        pool.stop().await;
        assert_eq!(counts(&pool), (0, 65_537, 0));
    }
}
