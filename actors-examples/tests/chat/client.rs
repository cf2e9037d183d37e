//! A websocket client of the chat.

use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::{
    net::{TcpSocket, TcpStream},
    time::timeout,
};
use tokio_tungstenite::{WebSocketStream, client_async, tungstenite::Message};

use crate::server::PATIENCE;

pub(crate) struct Client {
    socket: WebSocketStream<TcpStream>,
    pub(crate) name: String,
    pub(crate) welcome: Value,
    /// The text of each line that it has read.
    pub(crate) lines: Vec<String>,
    /// What the server said when it closed.
    pub(crate) farewell: Option<String>,
}

impl Client {
    pub(crate) async fn join(address: &str, room: &str, name: &str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        // So that a client that does not read is soon felt.
        socket.set_recv_buffer_size(32 * 1024).unwrap();
        socket.set_nodelay(true).unwrap();
        let stream = socket.connect(address.parse().unwrap()).await.unwrap();
        let url = format!("ws://{address}/rooms/{room}/{name}");
        let (socket, _) = client_async(url, stream).await.unwrap();
        let (name, welcome, lines, farewell) = (name.to_owned(), Value::Null, Vec::new(), None);
        let mut client = Self { socket, name, welcome, lines, farewell };
        client.welcome = client.next_of("welcome").await;
        client
    }

    /// False if the connection has ended.
    pub(crate) async fn send(&mut self, text: &str) -> bool {
        self.socket.send(Message::text(text)).await.is_ok()
    }

    /// `None` at the connection's end.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        let frame = timeout(PATIENCE, self.socket.next()).await.expect("the room has stalled");
        match frame?.ok()? {
            Message::Text(text) => {
                let event: Value = serde_json::from_str(&text).unwrap();
                if event["type"] == "line" {
                    self.lines.push(event["text"].as_str().unwrap().to_owned());
                }
                Some(event)
            }
            Message::Close(frame) => {
                self.farewell = frame.map(|frame| frame.reason.to_string());
                None
            }
            other => panic!("{other:?}"),
        }
    }

    /// Skips the events of other types.
    pub(crate) async fn next_of(&mut self, kind: &str) -> Value {
        loop {
            let event = self.next().await.expect("the connection is open");
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// Sends a line until it is within the rate limit, and reads up to its echo. `None` at the connection's end.
    pub(crate) async fn say(&mut self, text: &str) -> Option<()> {
        self.send(text).await.then_some(())?;
        loop {
            let event = self.next().await?;
            if event["type"] == "notice" {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                self.send(text).await.then_some(())?;
            } else if event["from"] == self.name && event["text"] == text {
                return Some(());
            }
        }
    }
}
