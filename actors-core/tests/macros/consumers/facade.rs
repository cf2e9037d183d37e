//! Re-exports `actors-core`.

pub use actors_core as actors;
