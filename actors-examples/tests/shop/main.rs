//! Runs the `shop` program, and talks to it over HTTP.
#![cfg(unix)]

mod orders;
mod rig;
mod scraping;
#[path = "../server/mod.rs"]
mod server;
mod shutdown;
