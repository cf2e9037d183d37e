//! The actors that are raced. They write what happens to them on a board that outlasts them.

use std::sync::{Arc, Mutex};

use actors_grains::prelude::*;
use fastrand::Rng;
use tokio::task::{coop::unconstrained, yield_now};

use crate::verdict::blow_up;

/// Tells a call from every other in its lane.
pub(super) type CallId = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Event {
    Built,
    Ran(CallId),
    /// A turn that ends the state, by a panic or by `cx.stop()`.
    Quit,
    Dropped,
}

#[derive(Clone, Default)]
pub(super) struct Board(Arc<Mutex<Vec<Event>>>);

impl Board {
    fn note(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    pub(super) fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// A state's line to the board.
struct Witness(Board);

impl Witness {
    fn new(board: &Board) -> Self {
        board.note(Event::Built);
        Self(board.clone())
    }

    fn ran(&self, id: CallId) -> CallId {
        self.0.note(Event::Ran(id));
        id
    }

    fn quit<A: Actor>(&self, panics: bool, cx: &Context<A>) {
        self.0.note(Event::Quit);
        if panics { blow_up() } else { cx.stop() }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.note(Event::Dropped);
    }
}

pub(super) trait Subject: Actor {
    fn new(board: &Board) -> Self;
    /// A call to any handler that answers with `id`.
    fn any_call(handle: &Self::Handle, id: CallId, rng: &mut Rng) -> Call<Self, CallId>;
    fn quit_call(handle: &Self::Handle, panics: bool) -> Call<Self, ()>;
}

/// An actor whose handlers are all sync has a turn loop of its own.
#[derive(Actor)]
pub(super) struct Sprinter(Witness);

#[handlers]
impl Sprinter {
    fn run(&mut self, id: CallId) -> CallId {
        self.0.ran(id)
    }

    fn quit(&mut self, panics: bool, cx: &Context<Self>) {
        self.0.quit(panics, cx);
    }
}

impl Subject for Sprinter {
    fn new(board: &Board) -> Self {
        Self(Witness::new(board))
    }

    fn any_call(handle: &SprinterHandle, id: CallId, _: &mut Rng) -> Call<Self, CallId> {
        handle.run(id)
    }

    fn quit_call(handle: &SprinterHandle, panics: bool) -> Call<Self, ()> {
        handle.quit(panics)
    }
}

/// Has a handler of each kind, and is run both as an actor and as a grain.
#[derive(Actor, Grain)]
#[actor(mailbox = 2)]
#[grain(key = usize)]
pub(super) struct Racer {
    #[state]
    ran: Stored<Vec<CallId>>,
    witness: Witness,
}

impl Racer {
    pub(super) fn with(ran: Stored<Vec<CallId>>, board: &Board) -> Self {
        Self { ran, witness: Witness::new(board) }
    }
}

#[handlers]
impl Racer {
    fn run(&mut self, id: CallId) -> CallId {
        self.ran.push(id);
        self.witness.ran(id)
    }

    async fn run_async(&mut self, id: CallId) -> CallId {
        self.run(id);
        yield_now().await;
        id
    }

    #[blocking]
    fn run_blocking(&mut self, id: CallId) -> CallId {
        self.run(id)
    }

    #[reentrant]
    async fn run_reentrant(this: &This<Self>, id: CallId) -> CallId {
        // A spent budget would suspend the turn here, where a restart may drop it with no trace.
        unconstrained(this.with(|me| me.run(id))).await;
        yield_now().await;
        id
    }

    fn run_by_reply(&mut self, id: CallId, reply: Reply<CallId>) {
        self.run(id);
        tokio::spawn(async move { reply.send(id) });
    }

    fn quit(&mut self, panics: bool, cx: &Context<Self>) {
        self.witness.quit(panics, cx);
    }

    pub(super) fn ping(&self) {}

    pub(super) fn forget(&mut self) {
        self.ran.clear();
    }
}

impl Subject for Racer {
    fn new(board: &Board) -> Self {
        Self::with(Stored::new(Vec::new()), board)
    }

    fn any_call(handle: &RacerHandle, id: CallId, rng: &mut Rng) -> Call<Self, CallId> {
        match rng.u8(..16) {
            0 => handle.run_blocking(id),
            1..4 => handle.run_reentrant(id),
            4..7 => handle.run_by_reply(id),
            7..11 => handle.run_async(id),
            _ => handle.run(id),
        }
    }

    fn quit_call(handle: &RacerHandle, panics: bool) -> Call<Self, ()> {
        handle.quit(panics)
    }
}
