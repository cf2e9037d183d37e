//! A live dashboard of a program's actors, which mounts in its own web server.
//!
//! It shows rates, latencies and mailboxes over time, the supervision tree, who waits for whom, and recent
//! failures. With the feature `grains` it also shows the grains and silos of a whole cluster.
//!
//! ```
//! use actors_dashboard::Dashboard;
//!
//! let app: axum::Router = axum::Router::new().nest_service("/dashboard", Dashboard::new());
//! ```
//!
//! It has no login of its own, so put it behind yours. In [the manual](actors_core#the-manual), see the pages
//! `dashboard` and `on_call`.

// Each layer imports only from those before it: cache, histogram, history, incidents, recorder, survey,
// reply, origin, page, grains, dashboard.
mod cache;
mod dashboard;
#[cfg(feature = "grains")]
mod grains;
mod histogram;
mod history;
mod incidents;
#[cfg(feature = "grains")]
mod origin;
mod page;
mod recorder;
mod reply;
mod survey;

pub use crate::dashboard::Dashboard;
