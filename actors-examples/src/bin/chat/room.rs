//! A room, which exists while somebody is in it.
//!
//! It is a grain, so a name has one room however joins and leaves race. It never waits for a client.

use std::{collections::BTreeMap, error::Error, time::Duration};

use actors_core::{ActorId, TopicStream};
use actors_grains::prelude::*;
use axum::extract::ws::Message;

use crate::{
    connection::ConnectionHandle,
    event::{Event, Line},
    history::HistoryHandle,
};

/// A client that falls this many events behind is cut off.
const BACKLOG: usize = 256;

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Actor, Grain)]
#[grain(local, idle_timeout = "1m")]
pub(crate) struct Room {
    history: HistoryHandle,
    members: BTreeMap<ActorId, String>,
    events: Topic<Message>,
}

impl Room {
    pub(crate) fn new(history: HistoryHandle) -> Self {
        Self { history, members: BTreeMap::new(), events: Topic::new() }
    }
}

#[handlers]
impl Room {
    /// Gives the welcome, and every event that follows it.
    pub(crate) async fn join(
        &mut self,
        name: String,
        connection: ConnectionHandle,
        cx: &Context<Self>,
    ) -> Result<(Event, TopicStream<Message>), BoxError> {
        let lines = self.history.recent(cx.key().clone()).await??;
        let welcome = Event::Welcome { members: self.members.values().cloned().collect(), lines };
        let (id, events) = (connection.id(), self.events.stream(BACKLOG));

        self.members.insert(id, name.clone());
        self.events.try_publish(Event::Joined { name }.into());
        cx.watch(&connection, move |me, _| me.leave(id));
        cx.keep_active(Duration::MAX);
        Ok((welcome, events))
    }

    fn leave(&mut self, connection: ActorId, cx: &Context<Self>) {
        if let Some(name) = self.members.remove(&connection) {
            self.events.try_publish(Event::Left { name }.into());
        }
        if self.members.is_empty() {
            // A join that is queued behind this starts the room again.
            cx.stop();
        }
    }

    /// Nobody sees a line before the history has accepted it.
    pub(crate) async fn say(&mut self, line: Line, cx: &Context<Self>) -> Result<(), BoxError> {
        self.history.append(cx.key().clone(), line.clone()).await??;
        self.events.try_publish(Event::Line(line).into());
        Ok(())
    }
}
