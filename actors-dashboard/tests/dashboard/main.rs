//! The dashboard over HTTP, and in headless Chromium.

mod api;
mod browser;
mod changes;
mod pages;
mod rig;
