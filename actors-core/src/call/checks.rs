//! Traits by which generated code reports a missing `Send` or `Sync` once, at the user's token.
//!
//! `#[handlers]` implements one of these for a user's type, and has the rest of its code rely on
//! that impl. If the type lacks the supertrait, that impl is the only error. `Site` is a type of
//! the user's crate, for the orphan rule, and `N` keeps apart two spellings of one type.

use super::{Call, call};
use crate::{Actor, ActorRef};

/// Claims that an argument or a reply can go to another thread.
pub trait Sendable<Site, const N: usize>: Send + 'static {}

/// Claims that an actor can change threads. As for [`Shareable`], the error quotes the comment.
pub trait Movable: Send {} // write `Arc` for `Rc`, `dyn T + Send` for `dyn T`, or see `ThreadBound` and `own_thread`

/// Claims that an actor can lend `&self` to a future that changes threads.
///
/// The error for a false claim cannot be reworded, but it quotes the line below, comment and all.
pub trait Shareable<Site>: Sync {} // for an async method with `&self`; write `&mut self` instead

/// `call`, for a reply that is claimed to be `Send`.
#[inline]
pub fn call_claimed<A: Actor, R: Sendable<Site, N>, Site, const N: usize>(
    actor: &ActorRef<A>,
    message: A::Message,
) -> Call<A, R> {
    call(actor, message)
}
