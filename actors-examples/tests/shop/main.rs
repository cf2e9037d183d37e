//! Runs the `shop` program, and talks to it over HTTP.
#![cfg(unix)]

mod orders;
mod rig;
mod scraping;
mod shutdown;
