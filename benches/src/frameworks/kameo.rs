//! kameo: a bounded mailbox, `tell(..).send()` and `ask(..).send()`.
//!
//! Calling `send` spares kameo the boxed future that awaiting the request itself would cost.

use kameo::{
    Actor,
    actor::{ActorRef, Spawn},
    error::Infallible,
    mailbox,
    message::{Context, Message},
};

use super::{Framework, MAILBOX};
use crate::behavior::{AsyncBehavior, Behavior};

pub(crate) struct Kameo;

pub(crate) struct Host<B>(B);

impl<B: Behavior> Actor for Host<B> {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(host: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(host)
    }
}

impl<B: Behavior> Message<B::Message> for Host<B> {
    type Reply = u64;

    async fn handle(&mut self, message: B::Message, _: &mut Context<Self, u64>) -> u64 {
        self.0.handle(message)
    }
}

pub(crate) struct AsyncHost<B>(B);

impl<B: AsyncBehavior> Actor for AsyncHost<B> {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(host: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(host)
    }
}

impl<B: AsyncBehavior> Message<B::Message> for AsyncHost<B> {
    type Reply = u64;

    async fn handle(&mut self, message: B::Message, _: &mut Context<Self, u64>) -> u64 {
        self.0.handle(message).await
    }
}

impl Framework for Kameo {
    const NAME: &str = "kameo";

    type Handle<B: Behavior> = ActorRef<Host<B>>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        Host::spawn_with_mailbox(Host(behavior), mailbox::bounded(MAILBOX))
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        actor.tell(message).send().await.expect("the actor is running");
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        actor.ask(message).send().await.expect("the actor replies")
    }

    type AsyncHandle<B: AsyncBehavior> = ActorRef<AsyncHost<B>>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        AsyncHost::spawn_with_mailbox(AsyncHost(behavior), mailbox::bounded(MAILBOX))
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        actor.tell(message).send().await.expect("the actor is running");
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        actor.ask(message).send().await.expect("the actor replies")
    }
}
