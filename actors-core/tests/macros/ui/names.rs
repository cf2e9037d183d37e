use actors_core::prelude::*;

mod protocol {
    pub struct ChatMessage;
}

use protocol::*;

#[derive(Actor)]
struct Chat;

#[handlers]
impl Chat {
    fn post(&self, _message: ChatMessage) {}
}

#[derive(Actor)]
#[actor(message = "Quoted", handle = some::Path)]
struct Room;

#[handlers(message = RoomCall)]
impl Room {}

fn main() {
    let _ = Chat.spawn().post(ChatMessage);
}
