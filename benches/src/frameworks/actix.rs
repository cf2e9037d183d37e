//! actix: `do_send` to tell and `send` to ask. See [`Stage::Actix`] for its threads.
//!
//! `do_send` ignores the mailbox's bound, so a tell never waits. actix has no call that waits for
//! room without also waiting for the reply.
//!
//! An async handler returns an `AtomicResponse`, which is how actix keeps turns from overlapping.
//!
//! The lock file holds 0.13.5, the last release for Rust 1.88, which keeps its thread until its
//! mailbox is empty. 0.13.6 gives the thread back after 256 messages.

use actix::{Actor, ActorFutureExt, Addr, AtomicResponse, Context, Handler, Message, WrapFuture};

use super::{Framework, MAILBOX};
use crate::{
    behavior::{AsyncBehavior, Behavior},
    stage::Stage,
};

pub(crate) struct Actix;

pub(crate) struct Host<B>(B);

struct Deliver<M>(M);

impl<M> Message for Deliver<M> {
    type Result = u64;
}

impl<B: Behavior> Actor for Host<B> {
    type Context = Context<Self>;
}

impl<B: Behavior> Handler<Deliver<B::Message>> for Host<B> {
    type Result = u64;

    fn handle(&mut self, message: Deliver<B::Message>, _: &mut Context<Self>) -> u64 {
        self.0.handle(message.0)
    }
}

/// Empty during a turn, because the handler's future cannot borrow from the actor.
pub(crate) struct AsyncHost<B>(Option<B>);

impl<B: AsyncBehavior> Actor for AsyncHost<B> {
    type Context = Context<Self>;
}

impl<B: AsyncBehavior> Handler<Deliver<B::Message>> for AsyncHost<B> {
    type Result = AtomicResponse<Self, u64>;

    fn handle(&mut self, message: Deliver<B::Message>, _: &mut Context<Self>) -> Self::Result {
        let mut behavior = self.0.take().expect("turns do not overlap");
        let turn = async move { (behavior.handle(message.0).await, behavior) };
        AtomicResponse::new(Box::pin(turn.into_actor(self).map(|(reply, behavior), host, _| {
            host.0 = Some(behavior);
            reply
        })))
    }
}

impl Framework for Actix {
    const NAME: &str = "actix";
    const STAGE: Stage = Stage::Actix;

    type Handle<B: Behavior> = Addr<Host<B>>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        Host::create(|context| {
            context.set_mailbox_capacity(MAILBOX);
            Host(behavior)
        })
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        actor.do_send(Deliver(message));
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        actor.send(Deliver(message)).await.expect("the actor replies")
    }

    type AsyncHandle<B: AsyncBehavior> = Addr<AsyncHost<B>>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        AsyncHost::create(|context| {
            context.set_mailbox_capacity(MAILBOX);
            AsyncHost(Some(behavior))
        })
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        actor.do_send(Deliver(message));
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        actor.send(Deliver(message)).await.expect("the actor replies")
    }
}
