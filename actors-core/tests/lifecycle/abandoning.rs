//! Waiting for a reply's caller to go.

use actors_core::prelude::*;
use futures::FutureExt;
use tokio::time::sleep;

use crate::support::*;

#[derive(Actor)]
struct Holder(Vec<Reply<u8>>, Log<()>);

#[handlers]
impl Holder {
    /// Two tasks that outlive the actor log when nobody waits any more.
    fn hold(&mut self, reply: Reply<u8>) {
        for log in [self.1.clone(), self.1.clone()] {
            tokio::spawn(reply.abandoned().map(move |()| log.push(())));
        }
        self.0.push(reply);
    }

    fn answer(&mut self) {
        self.0.drain(..).for_each(|reply| reply.send(7));
    }
}

fn holder() -> (HolderHandle, Log<()>) {
    let log = Log::default();
    (Holder(Vec::new(), log.clone()).spawn(), log)
}

#[tokio::test(start_paused = true)]
async fn it_resolves_whenever_the_wait_ends_and_no_sooner() {
    for ending in ["timeout", "drop", "answer", "kill"] {
        let (holder, log) = holder();
        let limit = if ending == "timeout" { ms(100) } else { ms(9000) };
        let call = tokio::spawn(holder.hold().timeout(limit));
        sleep(ms(99)).await;
        assert!(log.all().is_empty());
        match ending {
            "drop" => call.abort(),
            "answer" => holder.answer().await.unwrap(),
            "kill" => holder.kill().await,
            _ => {}
        }
        sleep(ms(5)).await;
        assert_eq!(log.all().len(), 2, "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_ready_at_once_for_a_tell_and_works_without_an_actor() {
    let (holder, log) = holder();
    holder.hold().tell().await.unwrap();
    settle().await;
    assert_eq!(log.all().len(), 2);

    let (reply, outcome) = Reply::<u8>::detached();
    let mut abandoned = Box::pin(reply.abandoned());
    assert!((&mut abandoned).now_or_never().is_none());
    drop(outcome);
    assert!(abandoned.now_or_never().is_some() && reply.abandoned().now_or_never().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_stopping_actor_hears_that_the_caller_has_gone_too() {
    let (holder, log) = holder();
    let call = tokio::spawn(holder.hold());
    settle().await;
    let stopping = holder.stop();
    sleep(ms(100)).await;
    call.abort();
    within(5, stopping).await;
    settle().await;
    assert_eq!(log.all().len(), 2);
}
