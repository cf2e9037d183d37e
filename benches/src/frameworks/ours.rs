//! This project, with no option set: the bounded mailbox, the deadline and the guard are all on.

use actors_core::prelude::*;

use super::Framework;
use crate::behavior::{AsyncBehavior, Behavior};

pub(crate) struct Ours;

#[derive(Actor)]
pub(crate) struct Host<B: Behavior>(B);

#[handlers]
impl<B: Behavior> Host<B> {
    fn deliver(&mut self, message: B::Message) -> u64 {
        self.0.handle(message)
    }
}

#[derive(Actor)]
pub(crate) struct AsyncHost<B: AsyncBehavior>(B);

#[handlers]
impl<B: AsyncBehavior> AsyncHost<B> {
    async fn deliver(&mut self, message: B::Message) -> u64 {
        self.0.handle(message).await
    }
}

impl Framework for Ours {
    const NAME: &str = "ours";

    type Handle<B: Behavior> = HostHandle<B>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        Host(behavior).spawn()
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        actor.deliver(message).tell().await.expect("the actor is running");
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        actor.deliver(message).await.expect("the actor replies")
    }

    type AsyncHandle<B: AsyncBehavior> = AsyncHostHandle<B>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        AsyncHost(behavior).spawn()
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        actor.deliver(message).tell().await.expect("the actor is running");
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        actor.deliver(message).await.expect("the actor replies")
    }
}
