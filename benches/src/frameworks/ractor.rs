//! ractor: `cast` to tell and `call` to ask. Its mailbox is always unbounded, so a tell never waits.

use std::marker::PhantomData;

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

use super::Framework;
use crate::behavior::{AsyncBehavior, Behavior};

pub(crate) struct Ractor;

struct Host<B>(PhantomData<fn() -> B>);

pub(crate) enum Deliver<M> {
    Tell(M),
    Ask(M, RpcReplyPort<u64>),
}

impl<B: Behavior> Actor for Host<B> {
    type Msg = Deliver<B::Message>;
    type State = B;
    type Arguments = B;

    async fn pre_start(&self, _: ActorRef<Self::Msg>, state: B) -> Result<B, ActorProcessingErr> {
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut B,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Deliver::Tell(message) => _ = state.handle(message),
            Deliver::Ask(message, reply) => _ = reply.send(state.handle(message)),
        }
        Ok(())
    }
}

struct AsyncHost<B>(PhantomData<fn() -> B>);

impl<B: AsyncBehavior> Actor for AsyncHost<B> {
    type Msg = Deliver<B::Message>;
    type State = B;
    type Arguments = B;

    async fn pre_start(&self, _: ActorRef<Self::Msg>, state: B) -> Result<B, ActorProcessingErr> {
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut B,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Deliver::Tell(message) => _ = state.handle(message).await,
            Deliver::Ask(message, reply) => _ = reply.send(state.handle(message).await),
        }
        Ok(())
    }
}

impl Framework for Ractor {
    const NAME: &str = "ractor";

    type Handle<B: Behavior> = ActorRef<Deliver<B::Message>>;

    async fn spawn<B: Behavior>(behavior: B) -> Self::Handle<B> {
        let spawned = Actor::spawn(None, Host::<B>(PhantomData), behavior).await;
        spawned.expect("the actor starts").0
    }

    async fn tell<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) {
        actor.cast(Deliver::Tell(message)).expect("the actor is running");
    }

    async fn ask<B: Behavior>(actor: &Self::Handle<B>, message: B::Message) -> u64 {
        let outcome = actor.call(|reply| Deliver::Ask(message, reply), None).await;
        outcome.expect("the actor is running").expect("the actor replies")
    }

    /// A ractor actor outlives its handles.
    fn retire<B: Behavior>(actor: Self::Handle<B>) {
        actor.drain().expect("the actor is running");
    }

    type AsyncHandle<B: AsyncBehavior> = ActorRef<Deliver<B::Message>>;

    async fn spawn_async<B: AsyncBehavior>(behavior: B) -> Self::AsyncHandle<B> {
        let spawned = Actor::spawn(None, AsyncHost::<B>(PhantomData), behavior).await;
        spawned.expect("the actor starts").0
    }

    async fn tell_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) {
        actor.cast(Deliver::Tell(message)).expect("the actor is running");
    }

    async fn ask_async<B: AsyncBehavior>(actor: &Self::AsyncHandle<B>, message: B::Message) -> u64 {
        let outcome = actor.call(|reply| Deliver::Ask(message, reply), None).await;
        outcome.expect("the actor is running").expect("the actor replies")
    }
}
