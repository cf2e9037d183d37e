//! Changes of stock, as server-sent events.

use std::convert::Infallible;

use actors_examples::inventory::Level;
use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use futures::StreamExt;
use tokio_util::sync::CancellationToken;

/// A reader that falls further behind is disconnected, so it never shows a stale level unawares.
const BACKLOG: usize = 1024;

#[derive(Clone)]
pub(crate) struct Feed {
    pub(crate) changes: actors_core::Topic<Level>,
    /// Ends the responses. A graceful shutdown would otherwise wait for them for ever.
    pub(crate) closing: CancellationToken,
}

impl Feed {
    pub(crate) fn follow(self) -> Response {
        let event =
            |(sku, level)| Ok::<_, Infallible>(Event::default().data(format!("{sku} {level}")));
        let events = self.changes.stream(BACKLOG).map(event);
        let events = events.take_until(self.closing.cancelled_owned());
        Sse::new(events).keep_alive(KeepAlive::default()).into_response()
    }
}
