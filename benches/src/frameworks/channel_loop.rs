//! No framework: a task that loops over a bounded Tokio `mpsc` and replies through a `oneshot`.

use std::time::Duration;

use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{Framework, MAILBOX};
use crate::behavior::{AsyncBehavior, Behavior};

/// The same as our default deadline.
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) struct Loop;

impl Framework for Loop {
    const NAME: &str = "loop";

    type Handle<B: Behavior> = mpsc::Sender<(B::Message, Option<oneshot::Sender<u64>>)>;

    async fn spawn<B: Behavior>(mut behavior: B) -> Self::Handle<B> {
        let (actor, mut mailbox): (Self::Handle<B>, _) = mpsc::channel(MAILBOX);
        tokio::spawn(async move {
            while let Some((message, asker)) = mailbox.recv().await {
                let reply = behavior.handle(message);
                if let Some(asker) = asker {
                    _ = asker.send(reply);
                }
            }
        });
        actor
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        actor.send((message, None)).await.expect("the loop is running");
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        let (asker, reply) = oneshot::channel();
        actor.send((message, Some(asker))).await.expect("the loop is running");
        reply.await.expect("the loop replies")
    }

    type AsyncHandle<B: AsyncBehavior> = mpsc::Sender<(B::Message, Option<oneshot::Sender<u64>>)>;

    async fn spawn_async<B: AsyncBehavior>(mut behavior: B) -> Self::AsyncHandle<B> {
        let (actor, mut mailbox): (Self::AsyncHandle<B>, _) = mpsc::channel(MAILBOX);
        tokio::spawn(async move {
            while let Some((message, asker)) = mailbox.recv().await {
                let reply = behavior.handle(message).await;
                if let Some(asker) = asker {
                    _ = asker.send(reply);
                }
            }
        });
        actor
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        actor.send((message, None)).await.expect("the loop is running");
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        let (asker, reply) = oneshot::channel();
        actor.send((message, Some(asker))).await.expect("the loop is running");
        reply.await.expect("the loop replies")
    }
}

/// The same loop, with one `tokio::time::timeout` around each whole call.
pub(crate) struct LoopWithTimeout;

impl Framework for LoopWithTimeout {
    const NAME: &str = "loop-timeout";

    type Handle<B: Behavior> = <Loop as Framework>::Handle<B>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        Loop::spawn(behavior).await
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        timeout(DEADLINE, Loop::tell::<B>(actor, message)).await.expect("room comes in time");
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        timeout(DEADLINE, Loop::ask::<B>(actor, message)).await.expect("the reply comes in time")
    }

    type AsyncHandle<B: AsyncBehavior> = <Loop as Framework>::AsyncHandle<B>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        Loop::spawn_async(behavior).await
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        timeout(DEADLINE, Loop::tell_async::<B>(actor, message)).await.expect("room comes in time");
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        let reply = timeout(DEADLINE, Loop::ask_async::<B>(actor, message)).await;
        reply.expect("the reply comes in time")
    }
}
