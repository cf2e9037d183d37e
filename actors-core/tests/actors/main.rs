//! The promises of the runtime, tested through the public API.

mod calls;
mod deadlines;
mod drops;
mod erased;
mod errors;
mod events;
mod failing;
mod fairness;
mod handles;
mod hosted;
mod limits;
mod mailbox;
mod model;
mod open_loop;
mod overload;
mod own_task;
mod own_thread;
mod races;
mod refused;
mod runtimes;
mod saturation;
#[cfg(feature = "tower")]
mod service;
mod starting;
mod stopping;
mod support;
