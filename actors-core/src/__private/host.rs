//! What a crate needs in order to host actors, as `actors-grains` does.
//!
//! - To stand behind a handle, implement [`Route`].
//! - To run an actor, make it with [`new_hosted`] and direct its incarnations.
//! - To hold replies back and act between turns, implement [`ActorHost`] and [`TurnHooks`].

pub use crate::{
    actor::spawn::{Address, new_hosted},
    call::has_started,
    cell::{
        ActorCell, ActorHost, StateSeen, TurnStart,
        current::CurrentWork,
        current_host, hashed_id,
        reply_channel::{ReplyReceiver, ReplyTo, channel},
        sum_stats,
    },
    config::CallTimeout,
    dispatch::{CellRef, Envelope, PendingSend, Route, SendClaim, actor_ref, host_of, reminder},
    error::{BoxError, CallError, start_error},
    mailbox::{IncomingAsk, Overloaded, Position, QueueState, SendMode, Shedder},
    runtime::{HostedActor, InFlight, OverlapLimit, TurnHooks},
    sys::sync::Mutex,
    telemetry::CallChain,
};
