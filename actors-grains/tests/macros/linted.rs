//! A grain with names of its own, under forbidden lints.

#![forbid(dead_code, deprecated, unreachable_pub, unused_qualifications, clippy::all)]

use actors_grains::prelude::*;
use std::error::Error;

#[derive(Actor, Grain)]
#[actor(message = ChatCall, handle = ChatClient)]
#[grain(key = u8, idle_timeout = "1m")]
struct Chat(
    #[state(version = 2, migrate = upgrade, write_version = 1, downgrade = to_v1)] Stored<String>,
);

type ChatMessage = String;

fn upgrade(old: OldRecord<'_>) -> Result<String, Box<dyn Error + Send + Sync>> {
    old.decode()
}

fn to_v1(text: &str) -> Option<&str> {
    Some(text)
}

#[handlers]
impl Chat {
    fn post(&mut self, message: ChatMessage) -> usize {
        self.0.push_str(&message);
        self.0.len()
    }

    #[deprecated]
    fn clear(&mut self) {
        self.0.clear();
    }
}

#[test]
fn a_grain_can_rename_its_types() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let builder = Silo::builder().store(MemoryStore::new());
        let silo = builder.grain(|state, _| Chat(state)).start().await.unwrap();
        let chat: ChatClient = silo.grain::<Chat>(1);
        assert_eq!(chat.post("hello".into()).await.unwrap(), 5);
    });
}
