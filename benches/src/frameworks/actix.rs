//! actix: `do_send` to tell and `send` to ask. See [`Stage::Actix`] for its threads.
//!
//! `do_send` ignores the mailbox's bound, so a tell never waits. actix has no call that waits for
//! room without also waiting for the reply.
//!
//! The lock file holds 0.13.5, the last release for Rust 1.88, which keeps its thread until its
//! mailbox is empty. 0.13.6 gives the thread back after 256 messages.

use actix::{Actor, Addr, Context, Handler, Message};

use super::{Framework, MAILBOX};
use crate::{behavior::Behavior, stage::Stage};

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
}
