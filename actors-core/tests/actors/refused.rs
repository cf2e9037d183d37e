//! Calls that come back with their arguments.

use actors_core::{Refused, prelude::*};
use tokio::time::{Instant, sleep};

use crate::support::*;

/// It cannot be cloned or shared.
#[derive(Debug, PartialEq)]
struct Socket(std::cell::Cell<u32>);

fn socket() -> Socket {
    Socket(7.into())
}

#[derive(Actor, Default)]
struct Worker(Vec<Reply<()>>);

#[handlers]
impl Worker {
    fn serve(&mut self, socket: Socket) -> u32 {
        socket.0.get()
    }

    fn hold(&mut self, _socket: Socket, reply: Reply<()>) {
        self.0.push(reply);
    }

    async fn nap(&mut self, millis: u64) {
        sleep(ms(millis)).await;
    }

    async fn ask_itself(&mut self, cx: &Context<Self>) -> Refused<Self, u32> {
        cx.handle().serve(socket()).ask_or_return().await.unwrap_err()
    }
}

/// Busy for a second, with one place in its mailbox, which `is_full` or not.
async fn busy(overflow: Overflow, is_full: bool) -> WorkerHandle {
    let worker = Worker::default().spawn_with(Options::new().mailbox(1).overflow(overflow));
    worker.nap(1000).try_tell().unwrap();
    settle().await;
    if is_full {
        worker.nap(0).try_tell().unwrap();
    }
    worker
}

async fn assert_returned<T: std::fmt::Debug>(
    outcome: Result<T, Refused<Worker, u32>>,
    kind: ErrorKind,
) {
    let refused = outcome.unwrap_err();
    assert_eq!(refused.error().kind(), kind);
    assert_eq!(refused.into_call().unwrap().redirect(&Worker::default().spawn()).await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_mailbox_refuses_comes_back() {
    let (full, stopped) = (busy(Overflow::Reject, true).await, Worker::default().spawn());
    let waiting = busy(Overflow::Wait, true).await;
    stopped.stop().await;
    for (worker, kind) in
        [(&full, ErrorKind::Full), (&stopped, ErrorKind::Stopped), (&waiting, ErrorKind::Timeout)]
    {
        assert_returned(worker.serve(socket()).timeout(ms(5)).ask_or_return().await, kind).await;
        assert_returned(worker.serve(socket()).timeout(ms(5)).tell_or_return().await, kind).await;
    }
    assert_returned(waiting.serve(socket()).try_tell_or_return(), ErrorKind::Full).await;
    assert_returned(stopped.serve(socket()).try_tell_or_return(), ErrorKind::Stopped).await;
}

#[tokio::test(start_paused = true)]
async fn so_does_one_that_waits_for_room_or_is_queued_when_its_actor_ends() {
    let worker = busy(Overflow::Wait, false).await;
    let queued = tokio::spawn(worker.serve(socket()).ask_or_return());
    let waiting_ask = tokio::spawn(worker.serve(socket()).ask_or_return());
    let waiting_tell = tokio::spawn(worker.serve(socket()).tell_or_return());
    settle().await;
    worker.kill().await;
    assert_returned(queued.await.unwrap(), ErrorKind::Stopped).await;
    assert_returned(waiting_ask.await.unwrap(), ErrorKind::Stopped).await;
    assert_returned(waiting_tell.await.unwrap(), ErrorKind::Stopped).await;
}

#[tokio::test(start_paused = true)]
async fn so_does_an_ask_that_is_pushed_out_or_would_deadlock_or_finds_no_room_for_its_reply() {
    let worker = busy(Overflow::DropOldest, false).await;
    let (oldest, _) =
        tokio::join!(biased; worker.serve(socket()).ask_or_return(), worker.nap(0).tell());
    assert_returned(oldest, ErrorKind::Dropped).await;
    sleep(ms(2000)).await;
    assert_returned(Err::<(), _>(worker.ask_itself().await.unwrap()), ErrorKind::Deadlock).await;

    let worker = Worker::default().spawn_with(Options::new().max_in_flight(1));
    let _open = tokio::spawn(worker.hold(socket()));
    settle().await;
    let call = worker.hold(socket()).ask_or_return().await.unwrap_err().into_call().unwrap();
    assert!(matches!(call.into_message(), WorkerMessage::Hold { _socket } if _socket == socket()));
}

#[tokio::test(start_paused = true)]
async fn so_does_an_ask_that_is_shed() {
    let worker = Worker::default().spawn();
    let mut asks = Vec::new();
    for _ in 0..1000 {
        tokio::spawn(worker.nap(10).timeout(ms(100)));
        asks.push(tokio::spawn(worker.serve(socket()).timeout(ms(100)).ask_or_return()));
        settle().await;
    }
    let mut outcomes = futures::future::try_join_all(asks).await.unwrap().into_iter();
    let is_shed = |refused: &Refused<_, _>| refused.to_string().contains("overloaded");
    let shed = outcomes.find(|outcome| outcome.as_ref().is_err_and(is_shed));
    assert_returned(shed.unwrap(), ErrorKind::Full).await;
}

#[tokio::test(start_paused = true)]
async fn it_keeps_its_timeout_and_one_that_may_run_does_not_come_back() {
    let worker = busy(Overflow::Wait, true).await;
    let refused = worker.serve(socket()).timeout(ms(100)).try_tell_or_return().unwrap_err();
    let (began, call) = (Instant::now(), refused.into_call().unwrap());
    let call = call.ask_or_return().await.unwrap_err().into_call().unwrap();
    assert!((ms(100)..ms(105)).contains(&began.elapsed()));
    assert_eq!(call.no_timeout().ask_or_return().await.unwrap(), 7);

    let worker = busy(Overflow::Wait, false).await;
    let queued = worker.serve(socket()).timeout(ms(5)).ask_or_return().await.unwrap_err();
    let boxed: Box<dyn std::error::Error + Send + Sync> = queued.into();
    assert!(boxed.to_string().ends_with("(the handler may have run)"));
    let queued = boxed.downcast::<Refused<Worker, u32>>().unwrap();
    assert_eq!(fault(queued.into_call()), (ErrorKind::Timeout, true));
}

#[tokio::test(start_paused = true)]
async fn a_tell_that_waited_for_room_runs_once() {
    let (actor, log, gate) = full().await;
    let tell = tokio::spawn(actor.push(1).tell_or_return());
    settle().await;
    gate.cancel();
    tell.await.unwrap().unwrap();
    settle().await;
    actor.push(2).try_tell_or_return().unwrap();
    actor.stop().await;
    assert_eq!(log.all(), [0, 1, 2]);
}
