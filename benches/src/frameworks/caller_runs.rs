//! This project with `#[actor(caller_runs)]`. It takes the place of [`Ours`], only in rows that say so.

use actors_core::prelude::*;

use super::{Framework, Ours};
use crate::behavior::{AsyncBehavior, Behavior};

pub(crate) struct CallerRuns;

#[derive(Actor)]
#[actor(caller_runs)]
pub(crate) struct Host<B: Behavior>(B);

#[handlers]
impl<B: Behavior> Host<B> {
    fn deliver(&mut self, message: B::Message) -> u64 {
        self.0.handle(message)
    }
}

impl Framework for CallerRuns {
    const NAME: &str = Ours::NAME;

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

    // A caller never runs an async handler.
    type AsyncHandle<B: AsyncBehavior> = <Ours as Framework>::AsyncHandle<B>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        Ours::spawn_async(behavior).await
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        Ours::tell_async::<B>(actor, message).await;
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        Ours::ask_async::<B>(actor, message).await
    }
}
