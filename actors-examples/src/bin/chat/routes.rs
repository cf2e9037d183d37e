//! The page, the websocket, a status line and the dashboard.

use actors_core::Group;
use actors_dashboard::Dashboard;
use actors_grains::Silo;
use axum::{
    Json, Router,
    extract::{Path, State, WebSocketUpgrade},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};

use crate::{
    bot::BotHandle,
    connection::{Connection, serve},
    room::Room,
};

const LONGEST_NAME: usize = 40;
/// In bytes. A longer one ends the connection.
const LONGEST_LINE: usize = 4096;

#[derive(Clone)]
pub(crate) struct Chat {
    pub(crate) rooms: Silo,
    pub(crate) bot: BotHandle,
    pub(crate) connections: Group<Connection>,
}

pub(crate) fn router(chat: Chat) -> Router {
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/rooms/{room}/{name}", get(join))
        .route("/status", get(status))
        .nest_service("/dashboard", Dashboard::new().admin(chat.rooms.admin()))
        .with_state(chat)
}

async fn join(
    State(Chat { rooms, bot, connections }): State<Chat>,
    Path((room, name)): Path<(String, String)>,
    upgrade: WebSocketUpgrade,
) -> Response {
    if [&room, &name].iter().any(|name| name.chars().count() > LONGEST_NAME) {
        let text = format!("the name of a room or a member has at most {LONGEST_NAME} characters");
        return (StatusCode::BAD_REQUEST, text).into_response();
    }
    let upgrade = upgrade.max_message_size(LONGEST_LINE).max_frame_size(LONGEST_LINE);
    // The default buffer has 128 KiB, for each connection.
    let upgrade = upgrade.read_buffer_size(LONGEST_LINE);
    upgrade
        .on_upgrade(move |socket| serve(socket, name, rooms.grain::<Room>(room), bot, connections))
}

async fn status(State(chat): State<Chat>) -> Result<Json<Value>, StatusCode> {
    let answers = chat.bot.answers_under_way().await.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    let rooms = chat.rooms.active::<Room>().len();
    Ok(Json(json!({ "connections": chat.connections.len(), "rooms": rooms, "answers": answers })))
}
