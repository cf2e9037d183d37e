//! Typed actors for Tokio.
