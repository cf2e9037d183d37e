//! One client. Its frames come as turns, and a spawned future writes to it, so no turn waits for the socket.

use std::time::Duration;

use actors_core::{Group, TopicStream, prelude::*};
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use futures::{SinkExt, StreamExt, stream::SplitSink};
use tokio::{sync::mpsc, time::timeout};

use crate::{
    bot::BotHandle,
    event::{Event, Line},
    room::{BoxError, RoomHandle},
};

const LINES_PER_SECOND: u32 = 10;
/// A client that takes nothing for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Actor)]
pub(crate) struct Connection {
    name: String,
    room: RoomHandle,
    bot: BotHandle,
    /// For the events that only this client gets.
    outbox: mpsc::Sender<Event>,
    /// How many more lines it may send in this second.
    allowance: u32,
    answer: Option<Task>,
}

/// Serves a client until it goes, or the server stops.
pub(crate) async fn serve(
    socket: WebSocket,
    name: String,
    room: RoomHandle,
    bot: BotHandle,
    connections: Group<Connection>,
) {
    let (outbox, own_events) = mpsc::channel(16);
    let state = Connection { name, room, bot, outbox, allowance: LINES_PER_SECOND, answer: None };
    let connection = connections.adopt(state.spawn());
    if connection.open(socket, own_events).await.is_ok() {
        connection.stopped().await;
    }
}

#[handlers]
impl Connection {
    async fn open(
        &mut self,
        socket: WebSocket,
        own_events: mpsc::Receiver<Event>,
        cx: &Context<Self>,
    ) {
        let (sink, frames) = socket.split();
        let joined = self.room.join(self.name.clone(), cx.handle()).await;
        let (welcome, events) = match joined.unwrap_or_else(|error| Err(error.into())) {
            Ok(joined) => joined,
            Err(error) => {
                eprintln!("a client could not join: {error}");
                cx.spawn(say_goodbye(sink, "the room is not available"), |me, _| me.close());
                return;
            }
        };
        cx.attach(frames, |me, frame| me.receive(frame.and_then(Result::ok)));
        cx.spawn(write(sink, welcome, events, own_events), |me, _| me.close());
        cx.every(Duration::from_secs(1), |me| me.refill());
    }

    /// `None` if the socket has closed or failed.
    async fn receive(&mut self, frame: Option<Message>, cx: &Context<Self>) {
        let text = match frame {
            Some(Message::Text(text)) => text,
            Some(_) => return,
            None => return cx.stop(),
        };
        if self.allowance == 0 {
            return self.notify(format!("not sent: at most {LINES_PER_SECOND} lines a second"));
        }
        self.allowance -= 1;
        match text.split_once(' ').unwrap_or((&text, "")) {
            ("/bot", question) => self.ask_bot(question.into(), cx),
            _ => {
                match self.room.say(Line { from: self.name.clone(), text: text.to_string() }).await
                {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => self.notify(format!("not sent: {error}")),
                    Err(error) => self.notify(error.to_string()),
                }
            }
        }
    }

    fn refill(&mut self) {
        self.allowance = LINES_PER_SECOND;
    }

    fn answered(&mut self, outcome: Result<(), AskError>) {
        if let Err(error) = outcome {
            self.notify(format!("the bot did not answer: {}", error.kind()));
        }
    }

    fn close(&mut self, cx: &Context<Self>) {
        cx.stop();
    }
}

impl Connection {
    /// Cancelling the task drops the ask, which the bot sees. The end of this actor does the same.
    fn ask_bot(&mut self, question: String, cx: &Context<Self>) {
        if let Some(earlier) = self.answer.take() {
            earlier.cancel();
        }
        let ask = self.bot.answer(question, self.outbox.clone()).no_timeout();
        self.answer = Some(cx.spawn(ask, |me, outcome| me.answered(outcome)));
    }

    fn notify(&self, text: String) {
        let _is_not_reading = self.outbox.try_send(Event::Notice { text });
    }
}

/// Writes until the socket fails, or the room's events end.
async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    welcome: Event,
    mut events: TopicStream<Message>,
    mut own_events: mpsc::Receiver<Event>,
) -> Result<(), BoxError> {
    let mut next = Some(welcome.into());
    while let Some(message) = next {
        timeout(WRITE_TIMEOUT, sink.send(message)).await??;
        next = tokio::select! {
            event = events.next() => event,
            Some(event) = own_events.recv() => Some(event.into()),
        };
    }
    let reason =
        if events.has_lagged() { "you fell too far behind" } else { "the room has closed" };
    say_goodbye(sink, reason).await
}

async fn say_goodbye(
    mut sink: SplitSink<WebSocket, Message>,
    reason: &str,
) -> Result<(), BoxError> {
    let close = CloseFrame { code: close_code::AGAIN, reason: reason.into() };
    Ok(timeout(WRITE_TIMEOUT, sink.send(Message::Close(Some(close)))).await??)
}
