//! xtra: a bounded mailbox, `send(..).detach()` to tell and `send` to ask.

use xtra::{Actor, Address, Context, Handler, Mailbox};

use super::{Framework, MAILBOX};
use crate::behavior::{AsyncBehavior, Behavior};

pub(crate) struct Xtra;

pub(crate) struct Host<B>(B);

impl<B: Behavior> Actor for Host<B> {
    type Stop = ();

    async fn stopped(self) {}
}

impl<B: Behavior> Handler<B::Message> for Host<B> {
    type Return = u64;

    async fn handle(&mut self, message: B::Message, _: &mut Context<Self>) -> u64 {
        self.0.handle(message)
    }
}

pub(crate) struct AsyncHost<B>(B);

impl<B: AsyncBehavior> Actor for AsyncHost<B> {
    type Stop = ();

    async fn stopped(self) {}
}

impl<B: AsyncBehavior> Handler<B::Message> for AsyncHost<B> {
    type Return = u64;

    async fn handle(&mut self, message: B::Message, _: &mut Context<Self>) -> u64 {
        self.0.handle(message).await
    }
}

impl Framework for Xtra {
    const NAME: &str = "xtra";

    type Handle<B: Behavior> = Address<Host<B>>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        xtra::spawn_tokio(Host(behavior), Mailbox::bounded(MAILBOX))
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        drop(actor.send(message).detach().await.expect("the actor is running"));
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        actor.send(message).await.expect("the actor replies")
    }

    type AsyncHandle<B: AsyncBehavior> = Address<AsyncHost<B>>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        xtra::spawn_tokio(AsyncHost(behavior), Mailbox::bounded(MAILBOX))
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        drop(actor.send(message).detach().await.expect("the actor is running"));
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        actor.send(message).await.expect("the actor replies")
    }
}
