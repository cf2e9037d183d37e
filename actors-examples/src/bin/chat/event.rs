//! What the server sends to a client: one JSON object in each frame.

use axum::extract::ws::Message;
use serde::Serialize;

#[derive(Clone, Serialize)]
pub(crate) struct Line {
    pub(crate) from: String,
    pub(crate) text: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    /// The first, with who was there before.
    Welcome {
        members: Vec<String>,
        lines: Vec<Line>,
    },
    Joined {
        name: String,
    },
    Left {
        name: String,
    },
    Line(Line),
    /// The next word of the bot's answer.
    Word {
        text: String,
    },
    Answered,
    Notice {
        text: String,
    },
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::text(serde_json::json!(event).to_string())
    }
}
