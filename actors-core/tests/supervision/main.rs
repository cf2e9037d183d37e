//! Restarts, supervisors and the children of actors, tested through the public API.

mod children;
mod entanglement;
mod first_starts;
mod groups;
mod limits;
mod nesting;
mod node;
mod restarts;
mod shutdown;
mod spawning;
mod strategies;
mod stress;
#[expect(dead_code, unused_imports, unused_macros, reason = "shared with another test binary")]
#[path = "../actors"]
mod shared {
    pub(crate) mod support;
}
