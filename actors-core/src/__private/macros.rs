//! What the code that `#[derive(Actor)]` and `#[handlers]` generate refers to.

pub use actors_core_macros::__Handlers;

pub use crate::{
    __answer as answer, __default_names as default_names,
    actor::{Built, Direct, Indirect, Sender},
    call::{
        AskMock, TellMock, call,
        checks::{Movable, Sendable, Shareable, call_claimed},
    },
    config::{Handler, Mode, Settings},
    dispatch::{
        Carries, CarriesNth, Codec, Finish, Handlers, HookResult, Interleaver, Overlapping,
        Reminder, Turn, Wire, context_of, does_not_travel, finish, open_reply, probe, wrong_mode,
    },
    error::BoxError,
};

/// Not reached through [`Settings`], so that tests can give the macros a crate path with other defaults.
pub const DEFAULT_SETTINGS: Settings = Settings::DEFAULT;
