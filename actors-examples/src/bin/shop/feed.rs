//! Changes of stock, as server-sent events.

use std::convert::Infallible;

use actors_core::prelude::*;
use actors_examples::inventory::Level;
use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use futures::{StreamExt, stream};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

/// A reader that falls further behind is disconnected, so it never shows a stale level unawares.
const BACKLOG: usize = 1024;

#[derive(Clone)]
pub(crate) struct Feed {
    levels: broadcast::Sender<Level>,
    closing: CancellationToken,
}

impl Feed {
    /// Its responses end at `closing`. A graceful shutdown would otherwise wait for them for ever.
    pub(crate) fn of(changes: &Topic<Level>, closing: CancellationToken) -> Self {
        let levels = broadcast::Sender::new(BACKLOG);
        let sender = levels.clone();
        changes.subscribe(Tell::from_fn(move |level| _ = sender.send(level)));
        Self { levels, closing }
    }

    pub(crate) fn follow(self) -> Response {
        let events = stream::unfold(self.levels.subscribe(), |mut levels| async {
            let (sku, level) = levels.recv().await.ok()?;
            Some((Ok::<_, Infallible>(Event::default().data(format!("{sku} {level}"))), levels))
        });
        let events = events.take_until(self.closing.cancelled_owned());
        Sse::new(events).keep_alive(KeepAlive::default()).into_response()
    }
}
