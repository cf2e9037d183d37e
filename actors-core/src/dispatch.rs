//! How a message gets from a handle to a handler, and what the handler is given.

mod cell_ref;
mod context;
mod envelope;
mod handle;
mod handlers;
mod header;
mod join;
mod local;
mod pending_send;
mod reminder;
mod reply;
mod route;
mod send_claim;
mod this;
mod turn;
mod typed_cell;
mod wire;

pub use self::{
    cell_ref::CellRef,
    context::{Context, host_of},
    envelope::Envelope,
    handle::{ActorRef, Stopping, WeakHandle, actor_ref, route_of},
    handlers::{Finish, Handlers, HookResult, Interleaver, Overlapping, finish, wrong_mode},
    header::Header,
    local::LocalRoute,
    pending_send::{PendingSend, SendResult},
    reminder::{Reminder, reminder},
    reply::{Reply, open_reply},
    route::Route,
    send_claim::SendClaim,
    this::{This, context_of},
    turn::{Turn, probe},
    wire::{Carries, CarriesNth, Codec, Wire, does_not_travel},
};
pub(crate) use self::{
    envelope::ReturnSlot,
    local::{CellRoute, Destination},
    route::RunsOnCaller,
    this::StateSlot,
    typed_cell::{ActorInbox, OwnMailbox, TypedCell},
};
