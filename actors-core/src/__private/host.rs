//! What a crate needs in order to host actors, as `actors-grains` does.
//!
//! - To stand behind a handle, implement [`Route`].
//! - To run an actor, make it with [`new_hosted`] and [`launch`] a [`Lifecycle`] for it.
//! - To hold replies back and act between turns, implement [`ActorHost`] and [`TurnHooks`].
//! - To stop with a supervisor's other children, implement [`Service`].

pub use crate::{
    __opaque_debug as opaque_debug,
    actor::spawn::new_hosted,
    call::{await_host, has_started, into_parts},
    cell::{
        ActorCell, ActorHost, HostLock, StateSeen, TurnStart,
        current::CurrentWork,
        current_host, hashed_id,
        reply_channel::{ReplyReceiver, ReplyTo, channel},
        stateless_turn, sum_stats,
    },
    config::CallTimeout,
    dispatch::{
        CellRef, Envelope, Header, LocalRoute, PendingSend, Route, SendClaim, SendResult,
        actor_ref, host_of, reminder, route_of,
    },
    error::{BoxError, CallError, TRANSACTION, start_error},
    mailbox::{IncomingAsk, Overloaded, Position, QueueState, SendMode, Shedder},
    runtime::{Exit, InFlight, Lifecycle, NextStep, OverlapLimit, Runner, TurnHooks, launch},
    supervision::{Service, ServiceEnd, adopt_service},
    sys::sync::Mutex,
    telemetry::CallChain,
};
