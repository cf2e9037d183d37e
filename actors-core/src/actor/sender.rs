//! How a call hands its message to a route, without asking its poller to prove `A: Actor`.
//!
//! To prove a future `Send`, the compiler forgets the lifetimes in what it holds, `'static` too.
//! `Cache<&'static str>: Actor` then no longer holds. So neither a call's fields nor its `Future`
//! impl may depend on that bound, or on `R: 'static`. They are proved when the call is made.

use std::marker::PhantomData;

use super::Actor;
use crate::{
    ActorRef,
    config::CallTimeout,
    dispatch::{Header, SendResult},
    mailbox::SendMode,
};

type Function<A, M> = fn(&ActorRef<A>, M, Header, SendMode<'_>, &CallTimeout) -> SendResult;

#[inline(always)]
pub(crate) fn send_through_route<A: Actor>(
    actor: &ActorRef<A>,
    message: A::Message,
    header: Header,
    send_mode: SendMode<'_>,
    limit: &CallTimeout,
) -> SendResult {
    actor.route().send_parts(message, header, send_mode, limit)
}

/// The last parameter of a call's type, which `#[derive(Actor)]` picks.
pub trait Sender<A> {
    /// The actor's message enum.
    type Message;
    /// What a call keeps in order to send.
    type Function: Copy + Send + Sync;

    /// What to keep of `send`.
    fn keep(send: Function<A, Self::Message>) -> Self::Function;

    /// The function that sends, from what was kept.
    fn restore(kept: Self::Function) -> Function<A, Self::Message>;
}

/// For an actor without generic parameters, which has no lifetime to forget. It costs nothing.
#[derive(Debug)]
pub enum Direct {}

impl<A: Actor> Sender<A> for Direct {
    type Message = A::Message;
    type Function = ();

    #[inline]
    fn keep(_: Function<A, A::Message>) {}

    #[inline(always)]
    fn restore((): ()) -> Function<A, A::Message> {
        send_through_route
    }
}

/// For a generic actor, whose message enum is `M`. It sends through a function pointer.
#[derive(Debug)]
pub struct Indirect<M>(PhantomData<fn() -> M>);

impl<A, M> Sender<A> for Indirect<M> {
    type Message = M;
    type Function = Function<A, M>;

    #[inline]
    fn keep(send: Function<A, M>) -> Self::Function {
        send
    }

    #[inline(always)]
    fn restore(kept: Self::Function) -> Function<A, M> {
        kept
    }
}
