//! This project, with no option set: the bounded mailbox, the deadline and the guard are all on.

use actors_core::prelude::*;

use super::Framework;
use crate::behavior::Behavior;

pub(crate) struct Ours;

#[derive(Actor)]
pub(crate) struct Host<B: Behavior>(B);

#[handlers]
impl<B: Behavior> Host<B> {
    fn deliver(&mut self, message: B::Message) -> u64 {
        self.0.handle(message)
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
}
